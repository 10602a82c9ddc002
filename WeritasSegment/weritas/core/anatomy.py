"""What a structure's name means: its coded anatomy and its side. Names are parsed here and nowhere else."""

import re
from dataclasses import dataclass
from typing import Literal

Colour = tuple[int, int, int]
Side = Literal["", "left", "right"]


@dataclass(frozen=True)
class Code:
    """A concept of SNOMED CT, or of another coding `scheme`."""

    value: str
    meaning: str
    scheme: str = "SCT"


_ANATOMICAL = Code("123037004", "Anatomical Structure")
_ALTERED = Code("49755003", "Morphologically Altered Structure")
_TISSUE = Code("85756007", "Tissue")
SIDE_CODES: dict[Side, Code] = {"left": Code("7771000", "Left"), "right": Code("24028007", "Right")}
_SIDE_WORDS: dict[str, Side] = {
    **{"left": "left", "l": "left", "lt": "left"},
    **{"right": "right", "r": "right", "rt": "right"},
}
PALETTE: tuple[Colour, ...] = (
    (128, 174, 128),
    (241, 214, 145),
    (111, 184, 210),
    (216, 101, 79),
    (183, 156, 220),
    (177, 122, 101),
)


@dataclass(frozen=True)
class Anatomy:
    """A kind of structure that Weritas can code.

    Attributes:
        pattern: matches the whole name in lower-case words, without its side and its digits.
        colour: red, green and blue from 0 to 255.
        paired: whether there is a left and a right one.
    """

    pattern: str
    code: Code
    colour: Colour
    paired: bool = False
    category: Code = _ANATOMICAL


PROSTATE, PERIPHERAL_ZONE, TRANSITION_ZONE = "prostate", "peripheral zone", "transition zone"
BREAST, FIBROGLANDULAR = "breast", "fibroglandular tissue"
# Model files and batch records store these keys.
ANATOMIES = {
    PROSTATE: Anatomy(
        r"(whole|total| )*(pr[oó]stat[ea]|gland|wg)(pr[oó]stat[ea]|gland|wg|whole|total| )*",
        Code("41216001", "Prostate"),
        (230, 158, 140),
    ),
    PERIPHERAL_ZONE: Anatomy(
        r"(prostate )?(peripheral ?zone|pz)( of( the)? prostate)?",
        Code("279706003", "Peripheral zone of the prostate"),
        (111, 184, 210),
    ),
    TRANSITION_ZONE: Anatomy(
        r"(prostate )?(transition(al)? ?zone|tz)( of( the)? prostate)?",
        Code("399384005", "Transition zone of the prostate"),
        (241, 214, 145),
    ),
    BREAST: Anatomy(r"(whole )?breasts?", Code("76752008", "Breast"), (222, 154, 190), True),
    FIBROGLANDULAR: Anatomy(
        r"(mammary |breast )?(fibro ?glandular( tissue)?|fgt)",
        Code("C114467", "Mammary Fibroglandular Tissue", "NCIt"),
        (250, 225, 90),
        True,
        _TISSUE,
    ),
    "lateral ventricle": Anatomy(
        r"lateral ventricles?", Code("66720007", "Lateral ventricle"), (88, 106, 215), True
    ),
    "hippocampus": Anatomy(r"hippocamp(us|i)", Code("5366008", "Hippocampus"), (250, 210, 139), True),
    "lung": Anatomy(r"lungs?", Code("39607008", "Lung"), (197, 165, 145), True),
    "kidney": Anatomy(r"kidneys?", Code("64033007", "Kidney"), (185, 102, 83), True),
    "liver": Anatomy(r"liver", Code("10200004", "Liver"), (221, 130, 101)),
    "spleen": Anatomy(r"spleen", Code("78961009", "Spleen"), (157, 108, 162)),
    "heart": Anatomy(r"heart", Code("80891009", "Heart"), (206, 110, 84)),
    "bladder": Anatomy(r"(urinary )?bladder", Code("89837001", "Bladder"), (222, 154, 132)),
    "mass": Anatomy(
        r"(.* )?(mass|tumou?r|lesion)", Code("4147007", "Mass"), (144, 238, 144), False, _ALTERED
    ),
}


def words_of(name: str) -> list[str]:
    """The lower-case words of a name such as "Left_lung 2" or "leftLung". Digits are left out."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def parse_name(name: str) -> tuple[str, Side]:
    """The key in `ANATOMIES` and the side that a name states. Each is empty if it states none."""
    words = words_of(name)
    sides = {_SIDE_WORDS[word] for word in words if word in _SIDE_WORDS}
    side: Side = next(iter(sides)) if len(sides) == 1 else ""
    rest = " ".join(word for word in words if word not in _SIDE_WORDS)
    key = next((key for key, known in ANATOMIES.items() if re.fullmatch(known.pattern, rest)), "")
    # "Left prostate" is a part of the gland, and must not be measured as the whole.
    part_of_one = key and sides and not ANATOMIES[key].paired and ANATOMIES[key].category == _ANATOMICAL
    return "" if part_of_one else key, side


@dataclass(frozen=True)
class Terminology:
    """How a structure is coded and shown. `colour` is red, green and blue from 0 to 255."""

    category: Code
    type: Code
    side: Code | None
    colour: Colour

    @classmethod
    def of(cls, anatomy: str, side: Side, index: int = 0) -> "Terminology":
        """Plain tissue for an unknown `anatomy`, in the colour that `index`, its place in a list, picks."""
        if (known := ANATOMIES.get(anatomy)) is None:
            return cls(_TISSUE, _TISSUE, None, PALETTE[index % len(PALETTE)])
        side = side if known.paired else ""
        red, green, blue = known.colour
        colour = (blue, red, green) if side == "left" else known.colour
        return cls(known.category, known.code, SIDE_CODES.get(side), colour)

    @property
    def slicer_entry(self) -> str:
        """For `vtkSegment.SetTerminology`, and the `TerminologyEntry` tag of a `.seg.nrrd`."""
        codes = [
            f"{c.scheme}^{c.value}^{c.meaning}" if c else "^^" for c in (self.category, self.type, self.side)
        ]
        lists = "Segmentation category and type - DICOM master list", "Anatomic codes - DICOM master list"
        return "~".join([lists[0], *codes, lists[1], "^^", "^^"])
