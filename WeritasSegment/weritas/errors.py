"""Errors that a user can act on."""


class WeritasError(Exception):
    """A fault in the input. Its text is one or two plain sentences, fit to show as they are."""


class OrganNotFound(WeritasError):
    """The scan does not seem to hold what the model learned. A centre or a correction overrides it."""

    _ADVICE = " If it is there, give its centre or a point on its boundary."

    @classmethod
    def because(cls, reason: str) -> "OrganNotFound":
        """The error for `reason`, with advice after it."""
        return cls(reason + cls._ADVICE)

    @property
    def reason(self) -> str:
        """Why, without the advice."""
        return str(self).removesuffix(self._ADVICE)
