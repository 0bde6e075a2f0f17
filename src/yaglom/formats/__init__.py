"""Reading and writing files."""

lazy from yaglom.formats.files import load, save

__all__ = ["load", "save"]
