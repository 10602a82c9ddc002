"""The kinds of MR image that look so unlike each other that a model of one cannot outline another."""

import re
from typing import Literal

Weighting = Literal["", "T1", "T2", "proton density", "diffusion", "ADC"]

# The first match counts: an ADC map's name often says diffusion too.
_PATTERNS: dict[Weighting, str] = {
    "ADC": r"[de]?adc",
    "diffusion": r"diff(usion)?|dwi?",
    "T2": r"t2w?i?",
    "T1": r"t1w?i?",
    "proton density": r"pdw?|proton density",
}


def weighting_named(text: str) -> Weighting:
    """The weighting that a model's scan kind or a series' description names; empty if it names none."""
    words = " ".join(re.findall(r"[^\W_]+", text.casefold()))
    return next((kind for kind, pattern in _PATTERNS.items() if re.search(rf"\b({pattern})\b", words)), "")
