"""The kinds of image that look so unlike each other that a model of one cannot outline another.

What a series is, and which series of a study suits a model, follow from a few plain facts of its header.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from weritas.geometry.view import Plane

Weighting = Literal["", "T1", "T2", "proton density", "diffusion", "ADC", "CT", "PET", "ultrasound"]

_MODALITIES: dict[str, Weighting] = {"CT": "CT", "PT": "PET", "US": "ultrasound"}
_RUN_TOGETHER = r"(?:[es]|ax|tra|sag|cor|[23]d)?"
_NAMES: dict[Weighting, str] = {
    "ADC": r"\w?adc(?:map)?|apparent diffusion",
    "diffusion": r"diff(?:usion)?|[cs]?dwi\d*|dw|dti|tracew|calc bval(?:ue)?",
    "T2": _RUN_TOGETHER + r"t2(?!\d)\w*",
    "T1": _RUN_TOGETHER + r"t1(?!\d)\w*|dce|vibe|lava|e?thrive|f?spgr|mp ?rage",
    "proton density": r"pdw?|proton density",
}
_NOT_ANATOMY = r"locali[sz]er|scout|survey|\bmip\b|projection|screen save"
# Echo and repetition times, ms.
_LONG_ECHO, _SHORT_ECHO, _DIFFUSION_ECHO = 60, 30, 45
_LONG_REPETITION, _SHORT_REPETITION, _FAST_REPETITION = 1200, 900, 50


@dataclass(frozen=True)
class SeriesFacts:
    """What a header says of one series. Text is empty, and numbers are 0, where it says nothing.

    Attributes:
        study: tells one patient's study from any other.
        slices: how many images it has.
        image_type, contrast, sequence, variant: ImageType, AcquisitionContrast, ScanningSequence and
            SequenceVariant, with any marks between their values.
        echo, repetition: the times, ms.
        b_value: of a diffusion image, s/mm².
    """

    description: str = ""
    plane: Plane | None = None
    slices: int = 0
    study: str = ""
    modality: str = ""
    image_type: str = ""
    contrast: str = ""
    sequence: str = ""
    variant: str = ""
    echo: float = 0
    repetition: float = 0
    b_value: float = 0

    @classmethod
    def of(cls, value: Callable[[str], object], plane: Plane | None, slices: int) -> "SeriesFacts":
        """`value` gives a DICOM attribute by its keyword, as text or parsed; None if it is absent."""

        def text(keyword: str) -> str:
            return str(value(keyword) or "").strip()

        def number(keyword: str) -> float:
            return (
                float(found[0]) if (found := re.search(r"\d*\.?\d+(e[+-]?\d+)?", text(keyword), re.I)) else 0
            )

        facts = cls(
            text("SeriesDescription") or text("ProtocolName"),
            plane,
            slices,
            f"{text('PatientID')} {text('StudyInstanceUID')}",
            text("Modality"),
            f"{text('ImageType')} {text('FrameType')}",
            text("AcquisitionContrast"),
            text("ScanningSequence") or {"SPIN": "SE", "GRADIENT": "GR"}.get(text("EchoPulseSequence"), ""),
            text("SequenceVariant"),
            number("EchoTime") or number("EffectiveEchoTime"),
            number("RepetitionTime"),
            number("DiffusionBValue"),
        )
        # Some makers name the whole exam there, as "Prostate DCE".
        of_exam = not text("SeriesDescription") and facts._timed() == "T2" != facts.weighting
        return replace(facts, description="") if of_exam else facts

    @property
    def weighting(self) -> Weighting:
        """By the scanner's marks of diffusion, else the description, else the timing. Empty if in doubt."""
        if self.modality in _MODALITIES:
            return _MODALITIES[self.modality]
        named, marked = _named(self.description), _named(f"{self.image_type} {self.contrast}")
        if "ADC" in marked:
            return "ADC"
        if "diffusion" in marked or self.b_value > 0:
            return "ADC" if "ADC" in named else "diffusion"
        timed = self._timed()
        if len(named) < 2:
            return named[0] if named else timed or (marked[0] if marked else "")
        # A description may mention another series too, as "T2 post T1" does.
        if timed in named and not (timed == "T2" and named[0] in ("diffusion", "ADC")):
            return timed
        return "" if "T2" in named[1:] and named[0] not in ("diffusion", "ADC") else named[0]

    def _timed(self) -> Weighting:
        sequence, echo, repetition = _words(self.sequence).split(), self.echo, self.repetition
        if "ep" in sequence:
            return "diffusion" if echo >= _DIFFUSION_ECHO else ""
        if echo >= _LONG_ECHO and repetition >= _LONG_REPETITION:
            return "T2"
        if not (0 < echo < _SHORT_ECHO and repetition > 0):
            return ""
        if sequence == ["se"] and repetition >= _LONG_REPETITION:
            return "proton density"
        # A steady-state gradient echo is timed like a spoiled one, but looks like T2.
        variant = _words(self.variant).split()
        spoiled = "gr" in sequence and "sp" in variant and not {"ss", "trss"} & {*variant}
        if (spoiled and repetition < _FAST_REPETITION) or (
            sequence == ["se"] and repetition < _SHORT_REPETITION
        ):
            return "T1"
        return ""


def weighting_named(text: str) -> Weighting:
    """The weighting that a model's scan kind names; empty if it names none, or several."""
    named = _named(text) or [kind for kind in _MODALITIES.values() if kind.casefold() in _words(text).split()]
    return named[0] if len(named) == 1 else ""


def suited_series(series: Sequence[SeriesFacts], plane: Plane | None, kind: str) -> list[int]:
    """The indices of those that suit a model of this plane and scan kind. Take one only if it is alone.

    Series of several studies are never chosen between, so then all are given.
    """
    everything = list(range(len(series)))
    if len(series) == 1 or len({facts.study for facts in series}) > 1:
        return everything

    def those(among: list[int], test: Callable[[SeriesFacts], object]) -> list[int]:
        return [index for index in among if test(series[index])]

    def is_called(facts: SeriesFacts) -> bool:
        return all(word in _said(facts) for word in _words(kind).split())

    suited = those(everything, lambda facts: not re.search(_NOT_ANATOMY, _said(facts)))
    suited = those(suited, lambda facts: facts.slices > 2) or suited
    if learned := weighting_named(kind):
        stated = those(suited, lambda facts: facts.weighting == learned)
        suited = stated or those(suited, lambda facts: not facts.weighting)
    else:
        suited = those(suited, lambda facts: facts.weighting not in ("diffusion", "ADC"))
        suited = those(suited, is_called) or those(suited, lambda facts: not _named(facts.description))
    suited = those(suited, lambda facts: plane in (None, facts.plane))
    return those(suited, lambda facts: "DERIVED" not in facts.image_type) or suited


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _said(facts: SeriesFacts) -> str:
    return _words(f"{facts.description} {facts.image_type} {facts.modality}")


def _named(text: str) -> list[Weighting]:
    """In the order in which the text names them. An ADC map's name often says diffusion too."""
    words = _words(text)
    places = {
        kind: found.start()
        for kind, name in _NAMES.items()
        if (found := re.search(rf"\b(?:{name})\b", words))
    }
    if "ADC" in places:
        places["ADC"] = min(places["ADC"], places.pop("diffusion", len(words)))
    return sorted(places, key=places.__getitem__)
