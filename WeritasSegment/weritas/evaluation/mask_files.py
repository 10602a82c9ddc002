"""Scoring mask files against each other, one pair or two folders of them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.datasets.layouts import child, images_by_name
from weritas.describe import structure_title
from weritas.errors import WeritasError
from weritas.evaluation.metrics import Scores, compare, counterparts
from weritas.formats.images import read_image
from weritas.formats.masks import Selection, check_same_patient, check_selection, read_labels
from weritas.formats.names import is_plain_image, stem, suffix
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid
from weritas.progress import Progress, silent
from weritas.reporting.filling import drawn_in_words
from weritas.shapes.drawn_slices import with_drawn_slices


@dataclass(frozen=True)
class Comparison:
    """One truth and its result.

    Attributes:
        scores: by the name of each structure of the truth.
        grid: that they were compared on.
        failure: why there is no result, which then scores Dice 0.
    """

    scores: dict[str, Scores]
    titles: tuple[str, ...]
    grid: Grid
    notes: tuple[str, ...]
    failure: str = ""


@dataclass(frozen=True)
class FolderComparison:
    """Every entry of both folders is in one of these.

    Attributes:
        cases: by the name of each truth that could be read.
        unscored: each mask that is in no case, and why.
        passed_over: the entries that are no masks.
        unreadable: whether a mask or a scan could not be used.
    """

    cases: dict[str, Comparison]
    unscored: dict[Path, str]
    passed_over: list[Path]
    unreadable: bool


def compare_files(
    result: Path | None, truth: Path, selection: Selection | None = None, scan: Scan | None = None
) -> Comparison:
    """In patient space, on the grid of `scan` or else on the truth's. No `result` counts as an empty one."""
    found, true, notes = _read(result, truth, selection, scan, legend=not selection)
    matched = counterparts(found.structures, true.structures)
    if found.structures and all(index is None for index in matched):
        # Two label images may give one value different names.
        found, true, notes = _read(result, truth, selection, scan, legend=False)
        matched = counterparts(found.structures, true.structures)
    for index, structure in enumerate(found.structures):
        if index not in matched:
            notes.append(f"{truth} has no {structure_title(structure)}, so that structure is not scored.")
    for structure, match in zip(true.structures, matched, strict=True):
        if result and match is None:
            notes.append(
                f"{result} has no {structure_title(structure)}. To join several values, use --label."
            )
    if (true := with_drawn_slices(true)).annotated_slices:
        notes.append(
            f"{truth} is drawn on only some slices, and only those are scored: {drawn_in_words(true)}."
        )
    titles = tuple(map(structure_title, true.structures))
    return Comparison(compare(found, true), titles, true.grid, tuple(notes))


def compare_folders(
    results: Path,
    truths: Path,
    selection: Selection | None = None,
    images: Path | None = None,
    progress: Progress = silent,
) -> FolderComparison:
    """Pair masks by name, as a dataset does. A dataset's own folder stands for its labels or images."""
    found, others = images_by_name(child(results, "labels", "labelsTr") or results, masks=True)
    true, more = images_by_name(child(truths, "labels", "labelsTr") or truths, masks=True)
    scans = images_by_name(child(images, "images", "imagesTr") or images, masks=False)[0] if images else {}
    if not found.keys() & true.keys():
        raise WeritasError(f"No mask in {results} has the name of one in {truths}.")
    if selection:
        check_selection(selection, [*true.values(), *found.values()])
    cases = {}
    unscored = {path: f"{truths} has no mask of that name." for key, path in found.items() if key not in true}
    unreadable = False
    for done, (key, truth) in enumerate(true.items()):
        progress(f"Comparing {stem(truth)}", done / len(true))
        try:
            if images and key not in scans:
                raise WeritasError(f"{images} has no scan of that name.")
            scan = read_image(scans[key], usual_phase=0) if images else None
            failure = "" if key in found else f"{results} has no mask of that name."
            try:
                comparison = compare_files(found.get(key), truth, selection, scan)
            except WeritasError as error:
                failure, unreadable = str(error), True
                comparison = compare_files(None, truth, selection, scan)
            cases[stem(truth)] = replace(comparison, failure=failure)
        except WeritasError as error:
            unreadable = True
            unscored |= {path: str(error) for path in (truth, found.get(key)) if path}
    if len({(own.grid.unit, own.grid.dimensions) for own in cases.values()}) > 1:
        raise WeritasError(
            f"{truths} mixes slices with volumes, or pixels with millimetres. Compare them apart."
        )
    return FolderComparison(cases, unscored, others + more, unreadable)


def _read(
    result: Path | None, truth: Path, selection: Selection | None, scan: Scan | None, legend: bool
) -> tuple[Labels, Labels, list[str]]:
    true, true_notes = read_labels(truth, scan, selection=selection, legend=legend)
    if not true.masks.any():
        raise WeritasError(f"{truth} is empty, so there is nothing to compare with.")
    notes = [f"{truth}: {text}" for text in true_notes]
    if result is None:
        return true.only(()), true, notes
    check_same_patient(result, truth)
    if scan is None and (suffix(truth) == ".seg.nrrd" or not is_plain_image(truth)):
        with suppress(WeritasError):  # Contours have no grid of their own; other faults show below.
            true = _padded(true, read_labels(result)[0])
    found, found_notes = read_labels(result, scan or true.grid, selection=selection, legend=legend)
    return found, true, notes + [f"{result}: {text}" for text in found_notes]


def _padded(labels: Labels, other: Labels) -> Labels:
    """With room for `other`. A segmentation cropped to its masks would hide false positives."""
    box, grid = bounding_box(np.logical_or.reduce(other.masks)), labels.grid
    if not box or "px" in (grid.unit, other.grid.unit) or grid.dimensions == 2:
        return labels
    corners = grid.to_index(other.grid.to_ras(list(product(*((side.start, side.stop - 1) for side in box)))))
    shape = np.array(grid.shape)
    reach = np.rint([-corners.min(axis=0), corners.max(axis=0) - shape + 1])
    before, after = np.clip(reach, 0, 2 * shape).astype(int)
    masks = np.pad(labels.masks, [(0, 0), *zip(before, after, strict=True)])
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, 3] = grid.to_ras(-before)
    return replace(labels, masks=masks, grid=replace(grid, shape=masks.shape[1:], ijk_to_ras=matrix))
