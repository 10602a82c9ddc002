"""Contours and surfaces, and the statistics of their variation. Nothing here reads intensities."""

from weritas.public import lazy_names

__getattr__ = lazy_names(__name__, __file__)
