"""The WeritasSegment panel, a file for each section."""
