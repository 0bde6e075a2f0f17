"""Checking a recorded run of the gas against the definition of its step and the chapter's statements."""
