"""A case report on one A4 page. matplotlib shapes the text, also of joined and right-to-left scripts."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D
from PIL import Image

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.reporting import text as words
from weritas.reporting.case_report import CaseReport
from weritas.reporting.drawing import structure_colour
from weritas.reporting.fonts import Fonts
from weritas.reporting.key_images import key_images, slice_images

# In points. The margins leave room for US Letter too.
_WIDTH, _HEIGHT, _MARGIN, _GAP = 595, 842, 42, 4
_INNER = _WIDTH - 2 * _MARGIN
_BOTTOM = _HEIGHT - _MARGIN - 36
_LEADING = 1.45
_SIZES = (9.5, 8.5, 7.5, 6.5)
_MOST_REMARK_LINES = 7
_PICTURES = ((2, 2), (3, 2), (3, 1))  # how many key images, and rows of pictures
_SLICES, _BELOW_PICTURES = 6, 10
_INK, _GREY, _WARNING = "#111111", "#555555", "#a32000"
_NO_FONT = "No font on this computer has some of the letters, so they are printed as codes."
_NO_ROOM = "Not every structure fits on the page. The text report has them all."


def write_pdf(report: CaseReport, labels: Labels, scan: Scan | None, path: Path) -> tuple[str, ...]:
    """Write the page, and give notes on what could not be printed."""
    if matplotlib.__version_info__ < (3, 11):
        raise WeritasError(f"{path} was not written, because it needs matplotlib 3.11 or later.")
    source = report.provenance.source
    patient = [("Patient", source.patient_name), ("Patient ID", source.patient_id)] if source else []
    facts = [(heading, text) for heading, text in patient + words.scan_lines(report) if text]
    # The user's own settings, such as LaTeX or a dark style, must not reach the page.
    with style.context(["default", {"text.parse_math": False}]):
        fonts = Fonts.covering(
            words.one_line(f"{words.report_text(report)} {' '.join(dict(facts).values())} …")
        )
        page, notes = _Page(fonts), [_NO_FONT] * bool(fonts.lacking)
        top = _remarks(page, report, notes, _heading(page, facts))
        # The pictures give way to the numbers: first the two large ones, then the row of slices.
        across, rows = next(
            (own for own in _PICTURES if _columns(page, report, _SIZES[1], _BOTTOM - top - _height(*own))[1]),
            _PICTURES[-1],
        )
        page.pictures(key_images(labels, scan, report.calipers, 1020 // across, across), top, across)
        slices = slice_images(labels, scan, _SLICES, 220) if rows > 1 else []
        page.pictures(slices, top + _height(across, 1) - _BELOW_PICTURES, _SLICES)
        top += _height(across, 1 + bool(slices))
        notes += [] if _numbers(page, report, top) else [_NO_ROOM]
        page.rule(_BOTTOM + 14)
        page.paragraph(words.origin(report), _MARGIN, _BOTTOM + 18, _INNER, 8, 2, _GREY)
        with atomic_path(path) as temporary:
            page.figure.savefig(temporary, format="pdf", metadata={"Title": "Weritas report"})
    return tuple(notes)


class _Page:
    """Places things in points from the top left corner."""

    def __init__(self, fonts: Fonts) -> None:
        self.fonts, self.figure = fonts, Figure((_WIDTH / 72, _HEIGHT / 72))
        self._place = Affine2D().scale(1 / _WIDTH, -1 / _HEIGHT).translate(0, 1) + self.figure.transFigure

    def text(
        self,
        text: str,
        x: float,
        top: float,
        size: float,
        colour: str = _INK,
        bold: bool = False,
        ha: str = "left",
    ) -> None:
        font = self.fonts.properties(text, size, bold)
        self.figure.text(x, top + size, text, fontproperties=font, color=colour, ha=ha, transform=self._place)

    def wrapped(self, text: str, width: float, size: float, most: int, bold: bool = False) -> list[str]:
        """At most `most` lines, broken at spaces where there are any. An ellipsis marks a cut."""
        rest = self.fonts.printable(words.one_line(text))
        lines: list[str] = []
        while rest and len(lines) < most:
            count = len(rest)
            if count > width or self.fonts.width(rest, size, bold) > width:
                ends = range(1, min(count, int(width)))
                fitting = bisect_right(
                    ends, width - size, key=lambda n: self.fonts.width(rest[:n], size, bold)
                )
                count = space if (space := rest.rfind(" ", 0, fitting + 1)) > fitting / 2 else fitting
            lines.append(rest[:count])
            rest = rest[count:].lstrip()
        return [*lines[:-1], lines[-1] + "..."] if rest else lines

    def paragraph(
        self, text: str, x: float, top: float, width: float, size: float, most: int, colour: str = _INK
    ) -> float:
        """Gives its lower edge."""
        for line in self.wrapped(text, width, size, most):
            self.text(line, x, top, size, colour)
            top += size * _LEADING
        return top

    def rule(
        self, y: float, x: float = _MARGIN, length: float = _INNER, colour: str = _GREY, width: float = 0.5
    ) -> None:
        line = Line2D([x, x + length], [y, y], color=colour, lw=width, solid_capstyle="butt")
        self.figure.add_artist(line).set_transform(self._place)

    def pictures(self, pictures: Sequence[Image.Image], top: float, across: int) -> None:
        """A row of squares, with room for `across` of them."""
        side = (_INNER + _GAP) / across - _GAP
        for index, picture in enumerate(pictures):
            left = _MARGIN + index * (side + _GAP)
            box = (left / _WIDTH, 1 - (top + side) / _HEIGHT, side / _WIDTH, side / _HEIGHT)
            axes = self.figure.add_axes(box)
            axes.set_axis_off()
            axes.imshow(np.asarray(picture), interpolation="none")


@dataclass(frozen=True)
class _Row:
    """A line of the numbers: a structure's title if it has the structure's `index`, or else one value."""

    heading: str
    value: str = ""
    index: int | None = None


def _height(across: int, rows: int) -> float:
    """Of the key images, and of the slices if there are two `rows`."""
    return (_INNER + _GAP) * (1 / across + (rows - 1) / _SLICES) + _BELOW_PICTURES


def _heading(page: _Page, facts: list[tuple[str, str]]) -> float:
    page.text("Weritas report", _MARGIN, _MARGIN, 16, bold=True)
    page.text(words.RESEARCH_USE.rstrip("."), _WIDTH - _MARGIN, _MARGIN + 6, 10, _WARNING, True, "right")
    page.rule(_MARGIN + 24)
    top = _MARGIN + 30.0
    for heading, text in facts:
        page.text(heading, _MARGIN, top, _SIZES[0], _GREY)
        top = page.paragraph(text, _MARGIN + 70, top, _INNER - 70, _SIZES[0], 3)
    return top + 4


def _remarks(page: _Page, report: CaseReport, notes: list[str], top: float) -> float:
    """Doubts first, and above the numbers, so that they are read."""
    check = [f"Check first: {report.places}."] * bool(report.slices_to_check)
    groups = [
        ("Doubts", words.doubts(report), _WARNING),
        ("Edits", words.edits(report), _INK),
        ("Notes", [*notes, *words.remarks(report), *check], _GREY),
    ]
    for heading, sentences, colour in groups:
        if sentences:
            page.text(heading, _MARGIN, top, _SIZES[1], colour, bold=True)
            top = (
                page.paragraph(
                    " ".join(sentences), _MARGIN + 70, top, _INNER - 70, _SIZES[1], _MOST_REMARK_LINES, colour
                )
                + 2
            )
    return top + 4


def _columns(page: _Page, report: CaseReport, size: float, height: float) -> tuple[list[list[_Row]], bool]:
    """Two columns of whole structures, as even as they come, and whether those are all of them."""
    blocks = []
    for index, sizes in enumerate(report.measurements):
        titles = page.wrapped(words.structure_title(sizes), _INNER / 2 - 30, size, 2, bold=True)
        values = [_Row(*line) for line in words.value_lines(sizes, report.psa)]
        blocks.append([*(_Row(title, index=index) for title in titles), *values, _Row("")])
    room = int(height / size / _LEADING) + 1
    ends = np.cumsum([0, *map(len, blocks)])
    first = min(int(np.maximum(ends, ends[-1] - ends + 0.5).argmin()), bisect_right(ends, room) - 1)
    last = bisect_right(ends, ends[max(first, 0)] + room) - 1
    parts = blocks[:first], blocks[first:last]
    return [[row for block in part for row in block] for part in parts], last == len(blocks)


def _numbers(page: _Page, report: CaseReport, top: float) -> bool:
    """In the largest size that fits. Gives whether all structures did."""
    width = _INNER / 2 - 10
    for size in _SIZES:
        columns, whole = _columns(page, report, size, _BOTTOM - top)
        values = (f"{row.heading}  {row.value}" for rows in columns for row in rows if row.value)
        if whole and all(page.fonts.width(line, size) < width for line in values):
            break
    if not whole:
        page.text(_NO_ROOM, _MARGIN, _BOTTOM, _SIZES[1], _WARNING)
    for left, rows in zip((_MARGIN, _WIDTH - _MARGIN - width), columns, strict=True):
        for number, row in enumerate(rows):
            y = top + number * size * _LEADING
            if row.index is None:
                page.text(row.heading, left, y, size, _GREY)
                page.text(row.value, left + width, y, size, ha="right")
            else:
                page.rule(y + 0.65 * size, left, 12, "#" + bytes(structure_colour(row.index)).hex(), size / 2)
                page.text(row.heading, left + 17, y, size, bold=True)
    return whole
