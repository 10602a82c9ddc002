"""Cases whose masks were drawn on only some slices, and the whole masks that training makes of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeVar

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from weritas.arrays import Bools, Floats
from weritas.core.cases import Example
from weritas.core.labels import Labels, Slices, all_of, ancestors, on_any_of
from weritas.core.nesting import DRAWN_INSIDE
from weritas.geometry.boxes import bounding_box
from weritas.geometry.overlap import dice
from weritas.geometry.raster import Raster
from weritas.shapes.drawn_slices import with_drawn_slices
from weritas.training_data.filling import filled_depth

T = TypeVar("T")
_SLIVER = 0.1  # of the smaller of two structures that were drawn side by side


def filled_in(example: Example, flat_ends: bool = False) -> Example:
    """With each mask that was drawn on only some slices made whole. Any other case comes back as it is.

    Its labels then name the `annotated_slices`, on which nothing changes, and `as_drawn` keeps the original.
    With `flat_ends`, a structure ends on its outermost slices.
    """
    if example.as_drawn is not None:
        return example
    labels = with_drawn_slices(example.labels)
    # The slices between landmarks were filled on reading.
    names = labels.annotated_slices.keys() - {
        outline.structure
        for outline in example.outlines
        if outline.structure in example.labels.annotated_slices
    }
    sparse = {
        index: labels.annotated_slices[own.name]
        for index, own in enumerate(labels.structures)
        if own.name in names and (labels.masks[index] & labels.known(index)).any()
    }
    if not sparse:
        return example
    masks = _Filling(labels, example.scan.voxels, sparse, flat_ends).whole_masks()
    return replace(example, labels=replace(labels, masks=masks), as_drawn=example.labels)


def linked_groups(items: Sequence[T], linked: Callable[[T, T], bool]) -> list[list[T]]:
    """The items in groups, of those that a chain of `linked` pairs joins. All keep their order."""
    links = np.zeros((len(items), len(items)), bool)
    for first, second in combinations(range(len(items)), 2):
        links[first, second] = linked(items[first], items[second])
    count, groups = connected_components(links)
    return [[items[place] for place in np.flatnonzero(groups == group).tolist()] for group in range(count)]


@dataclass(frozen=True, eq=False)
class KeptFilling:
    """Loads a case with the filling that was made of it once. It is compressed, as cases may be many."""

    load: Callable[[], Example]
    slices: Mapping[str, Slices]
    packed: bytes

    def __call__(self) -> Example:
        example = self.load()
        labels = replace(example.labels.with_packed(self.packed), annotated_slices=self.slices)
        return replace(example, labels=labels, as_drawn=example.as_drawn or example.labels)


class _Filling:
    """The structures of one case, in a box round them. `sparse` has the drawn slices by structure index."""

    def __init__(self, labels: Labels, voxels: Floats, sparse: Mapping[int, Slices], flat_ends: bool) -> None:
        self._labels, self._flat_ends, spacing = labels, flat_ends, labels.grid.spacing
        anything = np.logical_or.reduce(labels.masks)
        reach = ([side.stop - side.start for side in bounding_box(anything) or ()] * spacing).max()
        self._box = box = bounding_box(anything, np.ceil(0.6 * reach / spacing).astype(int) + 1) or ()
        self._image = Raster(voxels[box], np.zeros(3), spacing)
        self._known = np.ones((len(labels.masks), *self._image.values.shape), bool)
        for index, slices in sparse.items():
            self._known[index] = on_any_of(slices, anything.shape)[box]
        self._drawn = labels.masks[(slice(None), *box)] & self._known
        self._slices = {
            index: tuple(
                (axis, n - box[axis].start) for axis, n in slices if labels.masks[index].take(n, axis).any()
            )
            for index, slices in sparse.items()
            if self._drawn[index].any()
        }

    def whole_masks(self) -> Bools:
        """`[structure, k, j, i]`, on the whole grid."""
        masks, depths = self._drawn.copy(), {}
        # Structures that lie back to back are filled as one and then divided, which leaves no gap.
        for group in linked_groups(list(self._slices), self._abut):
            union = np.logical_or.reduce(self._drawn[group])
            slices = all_of(self._slices[index] for index in group)
            depth = self._depth(union, slices)
            free = (depth > 0) & ~self._known[group].any(axis=0)
            deepest = np.argmax([self._part(n, union, slices) for n in group], axis=0) if group[1:] else 0
            for place, index in enumerate(group):
                masks[index] |= free & (deepest == place)
                depths[index] = depth
        for index in depths:
            pieces, _ = ndimage.label(masks[index])
            masks[index] &= np.isin(pieces, pieces[self._drawn[index]])
        for pair in combinations(np.argsort([np.count_nonzero(mask) for mask in masks]).tolist(), 2):
            if depths.keys() & pair:
                self._reconcile(masks, depths, *pair)
        whole = np.zeros_like(self._labels.masks)
        whole[(slice(None), *self._box)] = masks
        return whole

    def _depth(self, mask: Bools, slices: Slices, whole: Bools | None = None) -> Floats:
        return filled_depth(replace(self._image, values=mask), slices, self._image, self._flat_ends, whole)

    def _part(self, index: int, whole: Bools, slices: Slices) -> Floats:
        """The depth of one part of a whole. It ends before any of the whole's `slices` that lacks it."""
        depth = self._depth(self._drawn[index], self._slices[index], whole)
        for axis, number in set(slices) - set(self._slices[index]):
            if own := [n for along, n in self._slices[index] if along == axis]:
                np.moveaxis(depth, axis, 0)[np.s_[number:] if number > own[0] else np.s_[:number]] = -np.inf
        return depth

    def _abut(self, first: int, second: int) -> bool:
        """Whether two were drawn together, side by side on some slices or one after the other."""
        a, b = self._drawn[[first, second]]
        if np.count_nonzero(a & b) > _SLIVER * min(np.count_nonzero(a), np.count_nonzero(b)):
            return False
        follow = False
        for axis in range(3):
            own, other = (sorted(n for along, n in self._slices[i] if along == axis) for i in (first, second))
            if own and other:
                low, high = max(own[0], other[0]), min(own[-1], other[-1])
                if any(low <= n <= high for n in set(own) ^ set(other)):
                    return False
                ends = (own[-1], other[0]) if own[0] < other[0] else (own[0], other[-1])
                steps = np.diff(own).tolist() + np.diff(other).tolist()
                close = 0 < low - high <= 1.5 * max(steps, default=0)
                follow |= close and dice(a.take(ends[0], axis), b.take(ends[1], axis)) > 0.3
        return follow or bool((ndimage.binary_dilation(a) & b).any())

    def _reconcile(self, masks: Bools, depths: Mapping[int, Floats], small: int, large: int) -> None:
        """Make two fillings nest, or keep apart, as the drawn slices do. In place."""
        drawn, known = self._drawn, self._known
        shared = np.count_nonzero(drawn[small] & drawn[large])
        common = np.count_nonzero(drawn[small] & known[large])
        filled = masks[small] & ~known[small]
        covered = np.count_nonzero(filled & masks[large]) > 0.5 * np.count_nonzero(filled)
        declared = large in ancestors(self._labels.structures, small)
        if declared or (shared > DRAWN_INSIDE * common if shared else covered):
            painted_over = common and not shared and not declared  # as in one label image
            masks[large] |= drawn[small] & (declared | ~known[large])
            masks[small] &= masks[large] | known[small]
            if painted_over:
                masks[large] &= ~masks[small]
        elif shared <= _SLIVER * common:
            own, other = (np.where(known[n], np.inf, depths.get(n, 0)) for n in (small, large))
            both = masks[small] & masks[large]
            masks[small] &= ~(both & (own < other))
            masks[large] &= ~(both & (own >= other) & ~known[large])
