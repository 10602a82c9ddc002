"""A structure's colour and SNOMED CT codes, from its name."""

import re
from dataclasses import dataclass

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Code:
    """A SNOMED CT concept."""

    value: str
    meaning: str


_ANATOMY = Code("123037004", "Anatomical Structure")
_ALTERED = Code("49755003", "Morphologically Altered Structure")
_TISSUE = Code("85756007", "Tissue")
_SIDES = {"left": Code("7771000", "Left"), "right": Code("24028007", "Right")}

# A pattern for the whole name, less its side; then category, type, colour, and whether it has two sides.
_KNOWN: tuple[tuple[str, Code, Code, Colour, bool], ...] = (
    (r"(whole )?prostate( gland)?", _ANATOMY, Code("41216001", "Prostate"), (230, 158, 140), False),
    (r"(whole )?breasts?", _ANATOMY, Code("76752008", "Breast"), (222, 154, 190), True),
    (r"lateral ventricles?", _ANATOMY, Code("66720007", "Lateral ventricle"), (88, 106, 215), True),
    (r"hippocamp(us|i)", _ANATOMY, Code("5366008", "Hippocampus"), (250, 210, 139), True),
    (r"lungs?", _ANATOMY, Code("39607008", "Lung"), (197, 165, 145), True),
    (r"kidneys?", _ANATOMY, Code("64033007", "Kidney"), (185, 102, 83), True),
    (r"liver", _ANATOMY, Code("10200004", "Liver"), (221, 130, 101), False),
    (r"spleen", _ANATOMY, Code("78961009", "Spleen"), (157, 108, 162), False),
    (r"heart", _ANATOMY, Code("80891009", "Heart"), (206, 110, 84), False),
    (r"(urinary )?bladder", _ANATOMY, Code("89837001", "Bladder"), (222, 154, 132), False),
    (r"(.* )?(mass|tumou?r|lesion)", _ALTERED, Code("4147007", "Mass"), (144, 238, 144), False),
)
_PALETTE: tuple[Colour, ...] = (
    (128, 174, 128),
    (241, 214, 145),
    (111, 184, 210),
    (216, 101, 79),
    (183, 156, 220),
    (177, 122, 101),
)


@dataclass(frozen=True)
class Terminology:
    """How a structure is coded and shown. `colour` is red, green and blue from 0 to 255."""

    category: Code
    type: Code
    side: Code | None
    colour: Colour

    @property
    def slicer_entry(self) -> str:
        """For `vtkSegment.SetTerminology`, and the `TerminologyEntry` tag of a `.seg.nrrd`."""
        codes = [f"SCT^{c.value}^{c.meaning}" if c else "^^" for c in (self.category, self.type, self.side)]
        lists = "Segmentation category and type - DICOM master list", "Anatomic codes - DICOM master list"
        return "~".join([lists[0], *codes, lists[1], "^^", "^^"])


def terminology(name: str, index: int = 0) -> Terminology:
    """The codes for a name such as "prostate" or "Left_lung"; plain tissue for a name we do not know.

    `index` is the structure's place among its fellows, and picks the colour of an unknown one.
    """
    words = re.findall(r"[^\W_]+", name.lower())
    sides = [word for word in words if word in _SIDES]
    rest = " ".join(word for word in words if word not in _SIDES)
    for pattern, category, kind, (red, green, blue), paired in _KNOWN:
        if re.fullmatch(pattern, rest):
            side = _SIDES[sides[0]] if paired and len(sides) == 1 else None
            colour = (blue, red, green) if side == _SIDES["left"] else (red, green, blue)
            return Terminology(category, kind, side, colour)
    return Terminology(_TISSUE, _TISSUE, None, _PALETTE[index % len(_PALETTE)])
