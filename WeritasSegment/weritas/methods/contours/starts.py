"""Moved to `weritas.locating.paper_start`."""

from weritas.locating.paper_start import PaperStart

__all__ = ["PaperStart"]
