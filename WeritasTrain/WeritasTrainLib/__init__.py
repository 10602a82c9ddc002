"""The WeritasTrain module: annotate cases, train in a child process, and show what was learned."""

DRAFT_ATTRIBUTE = "Weritas.Draft"
"""The node of a case that is being made has this attribute, and so have the segments made for it."""
