"""The release. Saved files record it."""

__version__ = "0.5.0"
