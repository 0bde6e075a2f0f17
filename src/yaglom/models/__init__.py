"""What a user describes, the checks on it, and the results that come back."""
