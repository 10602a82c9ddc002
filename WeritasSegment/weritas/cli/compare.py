"""The work of `weritas compare`."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from weritas.cli.terminal import note, progress_bar, say_json, say_table
from weritas.errors import WeritasError
from weritas.evaluation.mask_files import Comparison, FolderComparison, compare_files, compare_folders
from weritas.evaluation.metrics import DICE, METRICS, PAPER_METRICS, Scores
from weritas.formats.images import read_image
from weritas.formats.masks import Selection, check_selection
from weritas.formats.names import files_under, is_dicom
from weritas.measuring.measurements import voxel_size
from weritas.wording import counted, listed


def run(result: Path, truth: Path, *, labels: Selection | None, image: Path | None, as_json: bool) -> int:
    """The exit status is 1 if a file in the folders could not be used."""
    if result.is_dir() and truth.is_dir():
        if image and not image.is_dir():
            raise WeritasError(
                f"With two folders, --image is the folder of their scans, and {image} is none."
            )
        with progress_bar() as progress:
            folders = compare_folders(result, truth, labels, image, progress)
        _say_folders(folders, as_json)
        return int(folders.unreadable)
    folder, other = (result, truth) if result.is_dir() else (truth, result)
    # A folder with DICOM in it may stand for its one SEG or RTSTRUCT, as archives deliver them.
    if folder.is_dir() and other.exists() and not any(map(is_dicom, files_under(folder))):
        raise WeritasError(f"Give two masks or two folders of masks, not one of each: {result} and {truth}.")
    if labels:
        check_selection(labels, (truth, result))
    comparison = compare_files(result, truth, labels, read_image(image, usual_phase=0) if image else None)
    note(*comparison.notes)
    if as_json:
        say_json(_as_json(comparison))
    else:
        _say_pair(comparison)
    return 0


def _means(scores: Iterable[Scores]) -> Scores:
    scores = list(scores)
    values = {m.column: [own[m.column] for own in scores if m.column in own] for m in METRICS}
    return {column: float(np.mean(own)) for column, own in values.items() if own}


def _units(comparison: Comparison) -> dict[str, str]:
    return {"length_unit": comparison.grid.unit, "volume_unit": voxel_size(comparison.grid)[1]}


def _as_json(comparison: Comparison) -> dict[str, object]:
    structures = [{"structure": name, **own} for name, own in comparison.scores.items()]
    return {**_means(comparison.scores.values()), **_units(comparison), "structures": structures}


def _say_pair(comparison: Comparison) -> None:
    scores = comparison.scores.values()
    unit, volume_unit = _units(comparison).values()
    metrics = [metric for metric in METRICS if any(metric.column in own for own in scores)]
    rows = [["", *comparison.titles]]
    rows += [[m.heading(unit), *(m.text(own.get(m.column)) for own in scores)] for m in metrics]
    for heading, column in (("Size", "volume"), ("True size", "true_volume")):
        rows.append(
            [
                f"{heading} ({volume_unit})",
                *(f"{own[column]:.2f}" if column in own else "-" for own in scores),
            ]
        )
    say_table(rows)


def _say_folders(folders: FolderComparison, as_json: bool) -> None:
    cases = folders.cases
    for name, case in cases.items():
        note(*case.notes, *([f"Case {name} counts with Dice 0: {case.failure}"] if case.failure else []))
    note(*(f"{path} is not scored: {reason}" for path, reason in folders.unscored.items()))
    if folders.passed_over:
        note(f"Passed over, as they are no masks: {listed([str(path) for path in folders.passed_over])}.")
    if not cases:
        raise WeritasError("No pair of masks could be compared.")
    means = _means(own for case in cases.values() for own in case.scores.values())
    units = _units(next(iter(cases.values())))
    if as_json:
        each = [{"case": name, **_as_json(case), "failure": case.failure} for name, case in cases.items()]
        unscored = [{"file": str(path), "reason": reason} for path, reason in folders.unscored.items()]
        passed_over = [str(path) for path in folders.passed_over]
        say_json({**means, **units, "cases": each, "unscored": unscored, "passed_over": passed_over})
        return
    rows = [
        (name, title, own)
        for name, case in cases.items()
        for title, own in zip(case.titles, case.scores.values(), strict=True)
    ]
    rows.append((f"Mean of {counted(len(cases), 'case')}", "", means))
    if 0 < len(made := [case for case in cases.values() if not case.failure]) < len(cases):
        rows.append(
            (f"Mean of {len(made)} with a result", "", _means(s for c in made for s in c.scores.values()))
        )
    metrics = (DICE, *PAPER_METRICS)
    headings = ["Case", "Structure", *(metric.heading(units["length_unit"]) for metric in metrics)]
    say_table([headings, *([*names, *(m.text(own.get(m.column)) for m in metrics)] for *names, own in rows)])
