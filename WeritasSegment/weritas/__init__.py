"""Teach a shape model an organ from a few scans, then outline new ones."""

from weritas.public import lazy_names

__version__ = "0.2.0"
__getattr__ = lazy_names(__name__, __file__)
