"""From a scan and a model to a result: locate, search, correct, measure."""

from weritas.public import lazy_names

__getattr__ = lazy_names(__name__, __file__)
