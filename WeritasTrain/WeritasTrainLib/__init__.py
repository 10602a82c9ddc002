"""The WeritasTrain module: annotate cases, train in a child process, and show what was learned."""

STRUCTURE_ATTRIBUTE = "Weritas.Structure"
"""A curve of landmarks has this attribute, which names what it outlines."""
