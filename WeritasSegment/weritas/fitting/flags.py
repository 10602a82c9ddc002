"""The reasons to doubt a result. A result is doubtful if, and only if, it has a flag."""

from dataclasses import dataclass
from typing import Literal

FlagKind = Literal[
    "refusal_overridden",
    "voxel_size",
    "signal_void",
    "unusual_scan",
    "few_cases",
    "low_confidence",
    "cut_off",
    "missing",
    "sparse",
    "rejected",
    "enhancement",
]
LOW_CONFIDENCE = 0.88  # the least implied Dice, for a model whose error was never measured


@dataclass(frozen=True)
class Flag:
    """One reason for doubt.

    Attributes:
        text: a sentence for the user.
        structure: the name of the structure that it concerns; empty if it concerns the whole result.
    """

    kind: FlagKind
    text: str
    structure: str = ""

    @classmethod
    def cut_off(cls, structure: str) -> "Flag":
        return cls("cut_off", f"Cut off by the edge of the scan: {structure}.", structure)

    @classmethod
    def missing(cls, structure: str) -> "Flag":
        return cls("missing", f"No {structure} was found.", structure)

    @classmethod
    def low_confidence(cls, structure: str = "") -> "Flag":
        which = f" for the {structure}" if structure else ""
        return cls("low_confidence", f"The confidence is low{which}: check the outline.", structure)


class Flagged:
    """What follows from flags, for a result and for its report."""

    flags: tuple[Flag, ...]

    @property
    def doubtful(self) -> bool:
        return bool(self.flags)

    @property
    def cut_off(self) -> tuple[str, ...]:
        """The names of the structures that reach the edge of the scan."""
        return tuple(flag.structure for flag in self.flags if flag.kind == "cut_off")
