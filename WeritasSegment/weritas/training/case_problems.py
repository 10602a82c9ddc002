"""What is wrong with one case by itself."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools
from weritas.core.anatomy import PERIPHERAL_ZONE
from weritas.core.cases import Example
from weritas.core.labels import all_of
from weritas.geometry.boxes import bounding_box
from weritas.geometry.view import Plane, View, acquired_plane
from weritas.shapes.anchors import Placed
from weritas.shapes.crossings import crossing_points
from weritas.shapes.drawn_slices import areas_along
from weritas.shapes.shape import Shape
from weritas.training.partial_outlines import guessed_share, is_scattered, is_slanted_sheet, open_ends
from weritas.training_data.masks import without_specks
from weritas.training_data.sparse import linked_groups
from weritas.wording import listed

FLAT_ENDS = "flat_ends"
"""The column of `cases.csv` that says that a case's masks are cut off on purpose."""
Problem = tuple[str, bool]
"""A sentence about a case, and whether it stops training."""
_NEAR_THE_ENDS = (
    f"Outline a slice near each end; if it is cut off on purpose, put yes under {FLAT_ENDS} in cases.csv."
)
_MORE_SLICES = "Outline about five, spread from one end of it to the other."
_MUCH_GUESSED, _TOO_MUCH_GUESSED = 0.28, 0.45  # of a filled mask


def called(name: str) -> str:
    """A structure in a sentence."""
    return f"label {name}" if name.isdecimal() else f"'{name}'"


def mask_problems(mask: Bools, view: View, what: str, has_shape: bool = True) -> Iterator[Problem]:
    """Of one structure's upright mask, which is not empty. A class of voxels may have any form."""
    learned = without_specks(mask)
    if has_shape and np.count_nonzero(learned) < 2**mask.ndim:
        yield f"The mask of {what} is only a speck, too small to have a shape.", True
        return
    for axis in range(3) if has_shape and view.dimensions == 3 else ():
        if np.count_nonzero(areas_along(learned, axis)) == 1:
            yield f"In this volume, {what} is outlined on one slice only. {_MORE_SLICES}", True
            return
        if is_slanted_sheet(learned, axis):
            advice = "Draw on the scan's own slices: in Slicer, press Rotate to volume plane."
            yield f"The mask of {what} is one voxel thick, as if drawn on slanted slices. {advice}", True
            return
    if not has_shape:
        return
    if ndimage.label(learned, np.ones((3,) * mask.ndim))[1] > 1:
        yield (
            f"The mask of {what} is in pieces. Its shape is one closed outline, which joins them or keeps "
            "the largest. To learn a piece by itself, give it a label of its own.",
            False,
        )
    if (mask != learned).any():
        yield f"The mask of {what} has stray specks, which are left out.", False
    if ndimage.label(~np.pad(mask, 1))[1] > 1:
        yield f"The mask of {what} has holes, which are filled in its shape.", False


def sparse_problems(example: Example) -> Iterator[Problem]:
    """Of a case that was filled in. Structures that touch are judged as one."""
    labels = example.labels
    masks = {own.name: mask for own, mask in zip(labels.structures, labels.masks, strict=True)}
    for names in _touching({name: masks[name] for name in masks if masks[name].any()}):
        if not labels.annotated_slices.keys() >= set(names):
            continue
        slices = all_of(labels.annotated_slices[name] for name in names)
        what = listed([called(name) for name in names])
        whole = np.any([masks[name] for name in names], axis=0)
        share = guessed_share(whole, slices)
        if len(slices) == 1:
            yield f"In this volume, {what} is outlined on one slice only. {_MORE_SLICES}", True
        elif is_scattered(whole, slices):
            yield (
                f"The slices drawn of {what} do not line up, so they cannot be joined. Draw some between.",
                True,
            )
        elif share > _MUCH_GUESSED:
            text = f"The structure goes on far beyond the slices drawn of {what}, so its ends are a guess."
            yield f"{text} {_NEAR_THE_ENDS}", share > _TOO_MUCH_GUESSED


def _touching(masks: Mapping[str, Bools]) -> list[list[str]]:
    """The names in groups, of those whose masks touch."""
    anything = np.any(list(masks.values()), axis=0)
    box = bounding_box(anything) or ()
    pieces, _ = ndimage.label(anything[box], np.ones((3, 3, 3)))
    held = {name: set(np.unique(pieces[mask[box]]).tolist()) for name, mask in masks.items()}
    return linked_groups([name for name in held if held[name]], lambda a, b: bool(held[a] & held[b]))


def end_problems(example: Example, view: View) -> Iterator[Problem]:
    """Of a volume. Structures that touch are judged as one, since a zone may end flat against the next."""
    labels = example.labels
    box = bounding_box(view.upright(np.logical_or.reduce(labels.masks)), 10)
    if not box:
        return
    voxels = view.upright(example.scan.voxels)[box]
    masks = {
        structure.name: without_specks(view.upright(mask)[box])
        for structure, mask in zip(labels.structures, labels.masks, strict=True)
    }
    anatomies = {structure.name: structure.anatomy for structure in labels.structures}
    cubes = acquired_plane(view.grid) is None
    planes = {View.of(view.grid, plane).order[0]: plane for plane in get_args(Plane)}
    for names in _touching(masks):
        if example.as_drawn is not None and labels.annotated_slices.keys() >= set(names):
            continue
        whole = np.any([masks[name] for name in names], axis=0)
        known = {anatomies[name] for name in names}
        # A breast is closed flat by convention, and a peripheral zone by itself ends against the other zones.
        if "breast" in known or known == {PERIPHERAL_ZONE}:
            continue
        for axis in range(3):
            order = [axis, *(other for other in range(3) if other != axis)]
            if ends := open_ends(whole.transpose(order), voxels.transpose(order), view.spacing[order], cubes):
                # Across the scan's own slices, a flat side is as likely the border to an unlabelled part.
                cuts = sum(end.cut for end in ends)
                cut = cubes and cuts == 2 if axis else cuts > 0
                places = [box[axis].start + end.index for end in ends]
                stored = sorted(view.shape[axis] - 1 - n if view.flipped[axis] else n for n in places)
                plane = planes.get(view.order[axis], "") if axis else ""
                yield _open_end_text(names, plane, stored, bool(example.outlines), cut), cut


def _open_end_text(
    names: Sequence[str], plane: str, slices: Sequence[int], landmarks: bool, cut: bool
) -> str:
    what = f"{'landmarks' if landmarks else 'mask'} of {listed([called(name) for name in names])}"
    where = f"{plane} slice{'s' * (len(slices) > 1)} {listed([str(index) for index in slices])}".lstrip()
    if not cut:
        return f"The {what} may stop short at {where}: the image shows much the same on the next."
    return f"The structure goes on beyond the {what}, past {where}. {_NEAR_THE_ENDS}"


def landmark_problems(example: Example, name: str, placed: list[Placed]) -> Iterator[Problem]:
    points = [outline.points for outline in example.outlines if outline.structure == name]
    if not points:
        return
    grid, what = example.scan.grid, called(name)
    axes = np.array(grid.shape) > 1
    indices = grid.to_index(np.concatenate(points))[:, axes]
    outside = np.any((indices < -1.5) | (indices > np.array(grid.shape)[axes] + 0.5), axis=1).mean()
    if outside > 0.5:
        yield (
            f"The landmarks of {what} lie off the image. "
            "They may belong to another scan, or have RAS and LPS mixed up.",
            True,
        )
    elif outside:
        yield f"Some landmarks of {what} lie outside the image.", False
    if len(placed) < len(points):
        yield (
            f"The landmarks of {what} were not placed on the scan's own slices, "
            "so only the mask that they enclose is learned.",
            False,
        )
    for outline in placed:
        crossings = crossing_points(Shape.from_contours([outline.points[:: len(outline.points) // 500 + 1]]))
        if crossings.mean() > 0.6:
            yield f"The landmarks of {what} are not in order round the structure.", True
        elif crossings.any():
            yield f"The outline of {what} crosses itself. Two landmarks may be out of order.", False
