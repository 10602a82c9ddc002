"""What the whole engine speaks of: scans, structures, labels, cases and a model's card."""

from weritas.public import lazy_names

__getattr__ = lazy_names(__name__, __file__)
