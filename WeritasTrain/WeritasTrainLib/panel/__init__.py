"""The panel, one file for each part of it."""
