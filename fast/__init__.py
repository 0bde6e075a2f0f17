"""The compiled mirror of the oracle."""
