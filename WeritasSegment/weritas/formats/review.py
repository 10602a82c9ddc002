"""A documented import, whose code is in `weritas.batch.review`."""

from weritas.batch.review import Review

__all__ = ["Review"]
