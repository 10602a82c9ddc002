"""Outlining files, alone or by the folder, and reviewing the results."""

from weritas.public import lazy_names

__getattr__ = lazy_names(__name__, __file__)
