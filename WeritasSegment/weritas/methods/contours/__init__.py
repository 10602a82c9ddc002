"""The papers' methods, which fit contours slice by slice."""
