"""The ways of finding a boundary, one to a folder."""
