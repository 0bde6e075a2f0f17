"""Models on continuous spaces, answered through finer and finer chains."""
