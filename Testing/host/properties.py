"""Qt properties for the imitated C++ classes."""

import itertools

from PySide6.QtCore import Property

_numbers = itertools.count()


def stored(kind, default, changed=None):
    """A property that keeps its value, and then calls the method named `changed`."""
    key = f"_stored{next(_numbers)}"

    def write(self, value):
        vars(self)[key] = value
        if changed:
            getattr(self, changed)()

    return Property(kind, lambda self: vars(self).get(key, default), write)
