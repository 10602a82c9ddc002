"""From annotated scans to a model."""

from weritas.public import lazy_names

__getattr__ = lazy_names(__name__, __file__)
