"""Cases as every method learns from them: measured, normalised and augmented."""
