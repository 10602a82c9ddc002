"""What the checks found, and how it is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from weritas.errors import WeritasError
from weritas.wording import named_cases


@dataclass(frozen=True)
class Finding:
    """Something that the user should know before training.

    Attributes:
        case: its name; empty for a finding about the whole set.
        text: one or two sentences, which do not repeat the name.
        stops: whether training cannot go on until it is mended, or the case is left out.
        same_as: the case whose patient this one turns out to share, if that is the finding.
        expected: whether it only tells how a case is used, and nothing is wrong with that.
    """

    case: str
    text: str
    stops: bool = False
    same_as: str = ""
    expected: bool = False

    def __str__(self) -> str:
        return f"Case {self.case}: {self.text}" if self.case else self.text


def sentences(findings: Sequence[Finding], most: int = 20) -> list[str]:
    """One line for each different finding, which names up to `most` of its cases."""
    cases: dict[str, list[str]] = {}
    for finding in findings:
        cases.setdefault(finding.text, []).append(finding.case)
    return [
        f"C{named_cases(names, most)[1:]}: {text}" if any(names) else text for text, names in cases.items()
    ]


def require_trainable(findings: Sequence[Finding]) -> None:
    """Raise the findings that stop training, one to a line."""
    if lines := sentences([finding for finding in findings if finding.stops]):
        more = ["There are more; weritas check lists them all."] if len(lines) > 10 else []
        raise WeritasError("\n".join(lines[:10] + more))
