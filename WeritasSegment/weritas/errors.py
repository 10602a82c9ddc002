"""Errors that a user can act on."""


class WeritasError(Exception):
    """A fault in the input. Its text is one or two plain sentences, fit to show as they are."""


class OrganNotFound(WeritasError):
    """The scan does not seem to hold what the model learned. A start or a boundary point overrides it."""

    @property
    def reason(self) -> str:
        """Why, without the advice."""
        return str(self.args[0])

    def __str__(self) -> str:
        return f"{self.reason} If it is there, give a start or a point on its boundary."
