"""Reading and writing files."""

from yaglom.formats.files import load, save

__all__ = ["load", "save"]
