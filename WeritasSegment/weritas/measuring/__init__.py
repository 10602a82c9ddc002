"""Sizes of outlined structures."""
