"""Boundary scorers: they propose where each point should go, and know nothing of the shape model."""
