"""Which starts a model of few patients tries, and how it judges their outlines."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StartChoice:
    """Each weight is in logits of the locator. The defaults are those of files that state none.

    Attributes:
        other_sizes: multiples of the typical size, which are tried at the usual place.
        agreement, confidence: the weights of `Agreement.score` and of the Dice that the fit expects.
        size: against the logarithm of the outline's size. The same error costs a larger outline less Dice,
            so confidence alone would favour one that has run into a neighbour.
        outside: against the fraction of the outline that lies beyond the scan.
    """

    other_sizes: tuple[float, ...] = ()
    agreement: float = 20.0
    confidence: float = 50.0
    size: float = 0.0
    outside: float = 0.0

    def __post_init__(self) -> None:
        if len(self.other_sizes) > 10 or not all(0.1 < size < 10 for size in self.other_sizes):
            raise ValueError("there are too many other sizes, or they are absurd")

    @classmethod
    def for_patients(cls, patients: int) -> "StartChoice":
        """Their locator can hardly judge size. With more of them it does so better, and needs less help."""
        return cls((0.62, 1.6), agreement=10.0, confidence=100.0, size=12.0 / patients**0.5, outside=24.0)
