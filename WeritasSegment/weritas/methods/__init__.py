"""The ways of finding a boundary, one to a folder."""

from weritas.public import lazy_names

__getattr__ = lazy_names(__name__, __file__)
