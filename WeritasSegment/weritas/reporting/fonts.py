"""Fonts for any script: matplotlib's DejaVu Sans, then Noto Sans CJK, then whatever the computer has."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

_FIRST = "DejaVu Sans"


@dataclass(frozen=True)
class Fonts:
    """The families that a text needs, in order, and the characters that no font has."""

    families: tuple[str, ...]
    lacking: frozenset[str]
    _widths: dict[tuple[str, bool], float] = field(default_factory=dict)

    @classmethod
    def covering(cls, text: str) -> "Fonts":
        # Joiners and direction marks have no glyphs.
        lacking = {character for character in text if unicodedata.category(character) != "Cf"}
        families = []
        for family in _families():
            with suppress(OSError, RuntimeError, ValueError):  # A font may be damaged, or gone.
                font = _font_of(family)
                if font.scalable and (found := {c for c in lacking if font.get_char_index(ord(c))}):
                    families.append(family)
                    lacking -= found
            if not lacking:
                break
        return cls(tuple(families), frozenset(lacking))

    def printable(self, text: str) -> str:
        """With a code in place of each character that would print as a box."""
        return "".join(f"[U+{ord(c):04X}]" if c in self.lacking else c for c in text)

    def properties(self, text: str, size: float, bold: bool = False) -> FontProperties:
        """Of `size` points. Only plain letters are sure to have a bold form."""
        if text.isascii():
            return FontProperties(family=[_FIRST], size=size, weight="bold" if bold else "normal")
        return FontProperties(family=list(self.families), size=size)

    def width(self, text: str, size: float, bold: bool = False) -> float:
        """In points."""
        if (text, bold) not in self._widths:
            font = self.properties(text, 1, bold)
            self._widths[text, bold] = text_to_path.get_text_width_height_descent(text, font, False)[0]
        return size * self._widths[text, bold]


def _font_of(family: str) -> FT2Font:
    return font_manager.get_font(
        font_manager.findfont(FontProperties(family=[family]), fallback_to_default=False)
    )


def _families() -> Iterator[str]:
    yield _FIRST
    manager = font_manager.fontManager
    with suppress(ImportError):
        from noto_cjk_sans_jp_regular import FONT_PATH

        if all(font.fname != str(FONT_PATH) for font in manager.ttflist):
            manager.addfont(str(FONT_PATH))
        yield "Noto Sans CJK JP"
    regular = {font.name for font in manager.ttflist if font.weight == 400 and font.style == "normal"}
    # A last-resort font claims every character, and draws a box for it.
    usable = (name for name in regular if "lastresort" not in name.replace(" ", "").lower())
    yield from sorted(usable, key=lambda name: ("Sans" not in name, name))
