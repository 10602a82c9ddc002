"""Contours and surfaces, and the statistics of their variation. Nothing here reads intensities."""
