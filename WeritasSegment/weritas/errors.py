"""Errors that a user can act on."""


class WeritasError(Exception):
    """A fault in the input. Its text is one or two plain sentences, fit to show as they are."""


class OrganNotFound(WeritasError):
    """The scan does not seem to hold what the model learned. A start or a boundary point overrides it."""
