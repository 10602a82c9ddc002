"""Breasts and their fibroglandular tissue, by U-Nets that read the whole scan."""
