"""`weritas check`: name the cases that look wrong, and draw a contact sheet."""

import math
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from PIL import Image, ImageOps

from weritas.cli.terminal import note, progress_bar, say
from weritas.core.cases import Case, Example
from weritas.datasets.dataset import read_dataset
from weritas.describe import structure_title
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.masks import Selection
from weritas.formats.names import suffix
from weritas.formats.results import check_output
from weritas.reporting.drawing import overlay, sheet
from weritas.reporting.filling import drawn_in_words, filling_tiles
from weritas.training.checks import run_checks
from weritas.training.findings import Finding, sentences
from weritas.wording import counted, listed

_TILE = 176
_FRAME = 3
_COLUMNS = 6
_SPARSE = "Sparse: drawn on only these slices. On the contact sheet, what was filled in is dotted."
_STOP_COLOUR, _NOTE_COLOUR = (230, 60, 50), (240, 228, 66)


def run(
    dataset: Path, *, labels: Selection | None, phase: int | None, output: Path | None, force: bool
) -> int:
    """The exit status is 1 if anything would stop training."""
    cases = read_dataset(dataset, labels=labels, phase=phase)
    output = output or _free_name(dataset, force)
    if suffix(output) not in (".png", ".jpg", ".jpeg"):
        raise WeritasError(f"The contact sheet is a picture. End the name {output} with .png or .jpg.")
    check_output(output, cases.files, force=force)
    tiles: dict[str, list[Image.Image]] = {}

    drawn: dict[str, str] = {}

    def draw(case: Case, example: Example) -> None:
        if example.labels.annotated_slices:
            tiles[case.name] = filling_tiles(example, _COLUMNS, _TILE)
            drawn[case.name] = drawn_in_words(example.labels)
        else:
            tiles[case.name] = [overlay(example.scan, example.labels, count=1, pixels=_TILE)]

    with progress_bar() as progress:
        checked = run_checks(cases, progress, draw)
    findings = checked.findings
    with atomic_path(output) as temporary:
        _contact_sheet(cases, tiles, findings).save(temporary)

    patients = counted(len({case.patient for case in checked}), "patient")
    structures = listed([structure_title(structure) for structure in cases.structures]) or "nothing"
    bound = "at most " if checked.without_patient and len(cases) > 1 else ""
    say(f"{counted(len(cases), 'case')} of {bound}{patients}, with {structures} outlined.")
    notes = [*cases.notes, *sentences([f for f in findings if not f.stops], len(cases))]
    stops = sentences([finding for finding in findings if finding.stops], len(cases))
    sparse = [f"Case {name}: {text}." for name, text in drawn.items()]
    for heading, lines in ((_SPARSE, sparse), ("Worth a look:", notes), ("To mend before training:", stops)):
        if lines:
            say("\n  ".join([f"\n{heading}", *lines]))
    say(
        f"\nThe contact sheet is {output}."
        if notes or stops
        else f"Nothing looks wrong. The contact sheet is {output}."
    )
    if stops:
        note(f"{dataset} cannot be trained on yet.")
    return int(bool(stops))


def _free_name(dataset: Path, force: bool) -> Path:
    """In the working folder, but never inside the dataset, where a picture could pass for a case."""
    dataset = dataset.resolve()
    folder = dataset.parent if Path.cwd().resolve().is_relative_to(dataset) else Path()
    names = (folder / f"{dataset.name}-check{f'-{n}' if n > 1 else ''}.png" for n in count(1))
    return next(name for name in names if force or not name.exists())


def _contact_sheet(
    cases: Sequence[Case], tiles: dict[str, list[Image.Image]], findings: Sequence[Finding]
) -> Image.Image:
    """The cases with findings come first, each in a frame. A sparse one has a row of pictures."""
    stops: dict[str, bool] = {}
    for finding in findings:
        if finding.case:
            stops.setdefault(finding.case, finding.stops)
    names = list(dict.fromkeys([*stops, *(case.name for case in cases)]))
    pictures: list[Image.Image] = []
    captions: list[str] = []
    columns = _COLUMNS * max(1, round(math.sqrt(sum(map(len, tiles.values()))) / _COLUMNS))
    blank = Image.new("RGB", (_TILE, _TILE))
    for name in names:
        first, *more = tiles.get(name, [blank])
        if name in stops:
            colour = _STOP_COLOUR if stops[name] else _NOTE_COLOUR
            first = ImageOps.expand(ImageOps.crop(first, _FRAME), _FRAME, colour)
        before, after = (-len(pictures) % _COLUMNS, _COLUMNS - 1 - len(more)) if more else (0, 0)
        pictures += [*[blank] * before, first, *more, *[blank] * after]
        caption = f"{'Mend' if stops[name] else 'Look'}: {name}" if name in stops else name
        captions += [*[""] * before, caption, *[""] * (len(more) + after)]
    return sheet(pictures, captions, columns=columns)
