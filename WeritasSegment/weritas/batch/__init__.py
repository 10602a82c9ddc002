"""Outlining files, alone or by the folder, and reviewing the results."""
