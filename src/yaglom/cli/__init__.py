"""The `yaglom` command."""
