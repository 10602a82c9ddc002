"""Reading masks: label images, `.seg.nrrd`, DICOM SEG and RTSTRUCT."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from weritas.arrays import Array
from weritas.core.labels import Labels, Structure, ancestors
from weritas.core.nesting import confine
from weritas.core.scan import Source
from weritas.errors import WeritasError
from weritas.formats.images import ScanLike, header_of, read_image, read_stored
from weritas.formats.label_images import label_values, structures_in_legend
from weritas.formats.limits import check_size, check_structure_count
from weritas.formats.names import PathLike, is_plain_image
from weritas.formats.seg_nrrd import listed_segments
from weritas.formats.segment_groups import Selection, absent_values, by_name, by_selection, by_structure
from weritas.formats.segments import MaskFile, MaskOnGrid, Segment, moved_to
from weritas.formats.stored import Stored, check_readable
from weritas.geometry.grid import Grid

_MOSTLY_OUTSIDE = 0.5
_PARTLY_OUTSIDE = 0.005
_RESAMPLED = "The mask is on another grid than its image, and was resampled in patient space."


def read_labels(
    path: PathLike,
    grid: Grid | ScanLike | None = None,
    *,
    selection: Selection | None = None,
    structures: Sequence[Structure] = (),
    legend: bool = True,
) -> tuple[Labels, tuple[str, ...]]:
    """The masks in a file, and notes on what was done to them. Each non-zero value or segment is a structure.

    Args:
        grid: to put the masks on, in place of the file's own. A DICOM mask of another frame of reference is
            refused. Give the scan itself, and so is one of another patient.
        selection: makes structures, numbered from 1. A value that the file lacks adds nothing, with a note.
        structures: those that the file was written from. It is read back as exactly these.
        legend: whether a label image that Weritas wrote gives its names and nesting, or only its values.
    """
    path = _mask_path(path)
    scan = None
    if not (grid is None or isinstance(grid, Grid)):
        scan = read_image(grid, usual_phase=0)
        grid = scan.grid
    file = _mask_file(path, grid, structures, legend)
    if scan and scan.source:
        check_patient(path, file.patient_id, scan.source.path, scan.source.patient_id)
    grid = grid or file.grid
    notes = list(file.notes)
    if structures:
        groups = by_structure(path, file.segments, structures)
    elif selection:
        groups = by_selection(path, file.segments, selection)
        notes += [
            f"The mask has no value {value}." for value in absent_values(path, file.segments, selection)
        ]
    else:
        groups = by_name(file.segments)
    check_structure_count(path, len(groups))
    check_size(path, grid.shape[::-1], len(groups))
    masks = np.zeros((len(groups), *grid.shape), bool)
    outside, moved = [], False
    for mask, members in zip(masks, groups.values(), strict=True):
        for segment in members:
            own = segment.on_grid(grid)
            mask |= own.mask
            moved |= own.resampled
            if own.outside or own.mask.any():
                outside.append(own.outside)
    # An image may be a few slices out of those that were outlined. Then its voxels are the mask's own.
    mostly_outside = moved and grid.dimensions == 3 and min(outside, default=0) > _MOSTLY_OUTSIDE
    if outside and (mostly_outside or (not masks.any() and min(outside) > 0)):
        raise WeritasError(
            f"The mask {path} lies off its image: {min(outside):.0%} of it is outside. "
            "It may belong to another scan, or have lost its position."
        )
    if moved and _RESAMPLED not in notes:
        notes.append(_RESAMPLED)
    if max(outside, default=0) > _PARTLY_OUTSIDE:
        notes.append(f"Up to {max(outside):.0%} of a structure lies outside the image, and was left out.")
    labels = Labels(masks, grid, tuple(groups))
    return labels if structures else _with_true_nesting(labels, moved), tuple(notes)


def check_selection(selection: Selection, paths: Iterable[PathLike]) -> None:
    """Refuse a value that none of these masks has. It reads only as many of them as it must."""
    absent: list[int] | None = None
    held: set[int] = set()
    for path in map(_mask_path, paths):
        try:
            segments = _mask_file(path).segments
            lacking = absent_values(path, segments, selection)
        except WeritasError:
            continue  # Reading its masks will say why.
        absent = [value for value in lacking if absent is None or value in absent]
        if not absent:
            return
        held |= {segment.structure.label for segment in segments}
    if absent:
        raise WeritasError(
            f"--label asks for the value {absent[0]}, which no mask has. "
            f"They hold: {', '.join(map(str, sorted(held))) or 'nothing'}."
        )


def check_same_patient(first: PathLike, second: PathLike) -> None:
    """Refuse two DICOM masks that name different patients."""
    paths = _mask_path(first), _mask_path(second)
    if not any(map(is_plain_image, paths)):
        # Contours that enclose nothing can only be opened on a grid, and any will do.
        ids = [_mask_file(path, Grid((1, 1, 1), np.eye(4))).patient_id for path in paths]
        check_patient(paths[0], ids[0], paths[1], ids[1])


def dicom_mask_file(path: PathLike) -> Path | None:
    """The SEG or RTSTRUCT that a mask's path stands for; None if it is of another format."""
    path = _mask_path(path)
    if is_plain_image(path):
        return None
    from weritas.formats.dicom.masks import mask_file_in

    return mask_file_in(path)


def mask_source(path: Path) -> Source:
    """With the patient and the study, if the mask is DICOM."""
    if (file := dicom_mask_file(path)) is None:
        return Source(path)
    from weritas.formats.dicom.files import read_file, reading
    from weritas.formats.dicom.scans import patient_and_study

    with reading(file):
        return patient_and_study(path, read_file(file))


def resampled(labels: Labels, grid: Grid) -> Labels:
    """The same masks on another grid, by way of patient space. A reordering of the axes loses nothing."""
    masks = [moved_to(grid, mask, labels.grid).mask for mask in labels.masks]
    return replace(
        labels, masks=np.array(masks, bool).reshape(-1, *grid.shape), grid=grid, annotated_slices={}
    )


def _mask_path(path: PathLike) -> Path:
    return header_of(Path(path)) or Path(path)


def _mask_file(
    path: Path, grid: Grid | None = None, structures: Sequence[Structure] = (), legend: bool = True
) -> MaskFile:
    check_readable(path)
    if not is_plain_image(path):
        from weritas.formats.dicom.masks import read_dicom_mask

        return read_dicom_mask(path, grid)
    stored = read_stored(path, palette_as_labels=True, on=grid)
    if grid is not None and "px" in (grid.unit, stored.grid.unit):
        stored = _pixel_for_pixel(path, stored, grid)
    if listed := listed_segments(path, stored):
        makers = [
            partial(_values_on_grid, stored.volumes[layer], [s.label], stored.grid) for s, layer in listed
        ]
        return MaskFile([Segment(s, make) for (s, _), make in zip(listed, makers, strict=True)], stored.grid)
    values, notes = label_values(path, stored)
    # Unlike a segmentation, a label image is not usually cropped or reordered.
    if grid is not None and not stored.grid.matches(grid):
        notes.append(_RESAMPLED)
    known = structures_in_legend(stored, values) if legend else ()
    if structures and {(s.name, s.label) for s in structures} != {(s.name, s.label) for s in known}:
        known = structures
    if not known:
        present = np.unique(values[values != 0])
        check_structure_count(path, len(present))
        known = [Structure(str(value), value) for value in present.tolist()]
    check_structure_count(path, len(known))
    wholes = [[structure.label] for structure in known]
    for index, structure in enumerate(known):
        for outer in ancestors(known, index):
            wholes[outer].append(structure.label)
    makers = [partial(_values_on_grid, values, whole, stored.grid) for whole in wholes]
    segments = list(map(Segment, known, makers))
    return MaskFile(segments, stored.grid, tuple(notes))


def check_patient(path: Path, patient_id: str, other: Path, other_id: str) -> None:
    """Refuse a mask and another file that both name a patient, but not the same."""
    if patient_id.strip() and other_id.strip() and patient_id.split() != other_id.split():
        raise WeritasError(f"The mask {path} is of another patient than {other}: their patient IDs differ.")


def _values_on_grid(values: Array, wanted: list[int], grid: Grid, target: Grid) -> MaskOnGrid:
    return moved_to(target, reduce(np.logical_or, (values == value for value in wanted)), grid)


def _pixel_for_pixel(path: Path, stored: Stored, grid: Grid) -> Stored:
    """A picture has no place in the patient, so it can only lie on an image of its own size."""
    if stored.grid.shape != grid.shape:
        sizes = [" x ".join(str(n) for n in g.shape[::-1] if n > 1) for g in (stored.grid, grid)]
        raise WeritasError(f"The mask {path} has {sizes[0]} pixels, but its image has {sizes[1]}.")
    return replace(stored, grid=grid)


def _with_true_nesting(labels: Labels, resampled: bool) -> Labels:
    """Without the nesting that a file states but, after an edit elsewhere, no longer has."""
    structures = list(labels.structures)
    if not any(structure.inside for structure in structures):
        return labels
    confined = labels.masks.copy()
    confine(confined, structures)
    for index, (structure, mask) in enumerate(zip(labels.structures, labels.masks, strict=True)):
        parents = ancestors(labels.structures, index)
        if parents and (mask & ~labels.masks[parents[0]]).any():
            structures[index] = replace(structure, inside="", remainder=False)
        elif not resampled and (mask != confined[index]).any():
            structures[index] = replace(structure, remainder=False)
    return replace(labels, structures=tuple(structures))
