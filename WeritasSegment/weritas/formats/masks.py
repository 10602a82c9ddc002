"""Reading masks: label images, `.seg.nrrd`, DICOM SEG and RTSTRUCT."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from weritas.arrays import Array
from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.formats.images import read_stored
from weritas.formats.limits import check_size, check_structure_count
from weritas.formats.names import PathLike, is_plain_image, suffix
from weritas.formats.seg_nrrd import listed_segments
from weritas.formats.segments import Drawn, Segment, drawn_on
from weritas.formats.stored import Stored, check_readable
from weritas.geometry.grid import Grid

Selection = Mapping[str, Sequence[int | str]]
"""For each structure's name, the label values or segment names that make it up."""

_MOSTLY_OUTSIDE = 0.5
_PARTLY_OUTSIDE = 0.005
_MOST_GREY_LABELS = 20
_RESAMPLED = "The mask is on another grid than its image, and was resampled in patient space."


def read_labels(
    path: PathLike, grid: Grid | None = None, *, selection: Selection | None = None
) -> tuple[Labels, tuple[str, ...]]:
    """The masks in a file, on `grid` or else on the file's own, and notes on what was done to them.

    Without `selection`, each non-zero value or segment is a structure, so an empty label image has none.
    With it, the structures are numbered from 1; a value that the file lacks gives an empty mask.
    """
    path = Path(path)
    check_readable(path)
    if is_plain_image(path):
        segments, own_grid, notes = _from_image(path, grid)
    else:
        from weritas.formats.dicom.masks import read_segments

        segments, own_grid = read_segments(path, grid)
        notes = []
    grid = grid or own_grid
    groups = _selected(path, segments, selection) if selection else _by_name(segments)
    check_structure_count(path, len(groups))
    check_size(path, grid.shape[::-1], len(groups))
    masks = np.zeros((len(groups), *grid.shape), bool)
    outside, moved = [], False
    for mask, members in zip(masks, groups.values(), strict=True):
        for segment in members:
            drawn = segment.draw(grid)
            mask |= drawn.mask
            moved |= drawn.resampled
            if drawn.outside or drawn.mask.any():
                outside.append(drawn.outside)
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
    return Labels(masks, grid, tuple(groups)), tuple(notes)


def resampled(labels: Labels, grid: Grid) -> Labels:
    """The same masks on another grid, by way of patient space. A reordering of the axes loses nothing."""
    masks = [drawn_on(grid, mask, labels.grid).mask for mask in labels.masks]
    return Labels(np.array(masks, bool).reshape(-1, *grid.shape), grid, labels.structures)


def _from_image(path: Path, grid: Grid | None) -> tuple[list[Segment], Grid, list[str]]:
    stored = read_stored(path, palette_as_labels=True)
    if grid is not None and "px" in (grid.unit, stored.grid.unit):
        stored = _pixel_for_pixel(path, stored, grid)
    notes: list[str] = []
    if listed := listed_segments(path, stored):
        layers = stored.volumes
    else:
        values, notes = _label_values(path, stored)
        layers = values[None]
        listed = [(str(value), 0, value) for value in map(int, np.unique(values[values != 0]))]
        check_structure_count(path, len(listed))
        # Unlike a segmentation, a label image is not usually cropped or reordered.
        if grid is not None and not stored.grid.matches(grid):
            notes.append(_RESAMPLED)
    segments = [
        Segment(name, value, partial(_draw_value, layers[layer], value, stored.grid))
        for name, layer, value in listed
    ]
    return segments, stored.grid, notes


def _draw_value(values: Array, value: int, grid: Grid, target: Grid) -> Drawn:
    return drawn_on(target, values == value, grid)


def _pixel_for_pixel(path: Path, stored: Stored, grid: Grid) -> Stored:
    """A picture has no place in the patient, so it can only lie on an image of its own size."""
    if stored.grid.shape != grid.shape:
        sizes = [" x ".join(str(n) for n in g.shape[::-1] if n > 1) for g in (stored.grid, grid)]
        raise WeritasError(f"The mask {path} has {sizes[0]} pixels, but its image has {sizes[1]}.")
    return replace(stored, grid=grid)


def _label_values(path: Path, stored: Stored) -> tuple[Array, list[str]]:
    """Whole numbers `[k, j, i]`, and what it took to get them."""
    volumes = stored.volumes
    if stored.colour and not (volumes[:3] == volumes[0]).all():
        red, green, blue = volumes[:3].astype(np.int32)
        return red << 16 | green << 8 | blue, ["Each colour of the mask was taken as a label."]
    if len(volumes) > 1 and not stored.colour:
        raise WeritasError(f"{path} holds {len(volumes)} volumes, but a label image has one.")
    values = volumes[0]
    if suffix(path) in (".jpg", ".jpeg") or _has_soft_edges(values):
        return (values > values.max() / 2) * np.uint8(255), ["The mask is blurred, and was cut at one half."]
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        whole = np.round(values)
        if np.abs(values - whole).max() < 0.01 and np.abs(whole).max() < 2**31:
            values = whole.astype(np.int32)
        elif values.min() > -0.01 and values.max() < 1.01:
            return (values >= 0.5).view(np.uint8), ["The mask holds fractions, and was cut at one half."]
    if values.dtype.kind not in "iu" or values.min() < 0:
        raise WeritasError(f"{path} does not look like a mask: its values are not whole numbers from 0 up.")
    return values, []


def _has_soft_edges(values: Array) -> bool:
    """Whether it is 0 and 255 with many greys between, as a painting program or resizing leaves it."""
    if values.dtype != np.uint8 or values.max() != 255:
        return False
    counts = np.bincount(values[values != 0])
    return bool(np.count_nonzero(counts) > _MOST_GREY_LABELS and counts[255] > counts.sum() / 4)


def _by_name(segments: list[Segment]) -> dict[Structure, list[Segment]]:
    """Segments of one name are one structure. It keeps its value, unless another layer has taken that."""
    named: dict[str, list[Segment]] = {}
    for segment in segments:
        named.setdefault(segment.name, []).append(segment)
    spare = max((segment.value for segment in segments), default=0)
    groups: dict[Structure, list[Segment]] = {}
    for name, members in named.items():
        label = members[0].value
        if label < 1 or any(label == taken.label for taken in groups):
            label = spare = spare + 1
        groups[Structure(name, label)] = members
    return groups


def _selected(path: Path, segments: list[Segment], selection: Selection) -> dict[Structure, list[Segment]]:
    return {
        Structure(name, label): [segment for key in keys for segment in _matching(path, segments, key)]
        for label, (name, keys) in enumerate(selection.items(), 1)
    }


def _matching(path: Path, segments: list[Segment], key: int | str) -> list[Segment]:
    text = str(key).strip().casefold()
    if named := [segment for segment in segments if segment.name.strip().casefold() == text]:
        return named
    if not text.isdecimal():
        names = ", ".join(dict.fromkeys(segment.name for segment in segments)) or "nothing"
        raise WeritasError(f"{path} has no segment named '{key}'. It holds: {names}.")
    valued = [segment for segment in segments if segment.value == int(text)]
    if len(valued) > 1:
        names = " and ".join(f"'{segment.name}'" for segment in valued)
        raise WeritasError(f"In {path}, {names} both have the value {key}. Choose by name instead.")
    return valued
