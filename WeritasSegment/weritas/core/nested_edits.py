"""Make the masks of a structure and of those inside it agree again, after one of them was changed."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.labels import Structure, ancestors
from weritas.core.nesting import give_to_nearest
from weritas.geometry.boxes import bounding_box
from weritas.geometry.view import View

_IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def agreeing(
    before: Bools, now: Bools, structures: Sequence[Structure], view: View, painted: int | None = None
) -> Bools:
    """`now`, with nothing outside its parent, and no gap between zones that filled theirs `before`.

    Masks are `[structure, k, j, i]`. `painted` is the index of the one that the user worked on. By default,
    Segment Editor takes what it adds to that one from all others, so the masks alone do not tell.
    """
    masks = now.copy()
    chains = [ancestors(structures, index) for index in range(len(structures))]
    worked_inside = [] if painted is None else chains[painted]
    for parent in worked_inside:
        masks[parent] |= now[painted]
    for parent in sorted({chain[0] for chain in chains if chain}, key=lambda index: len(chains[index])):
        children = [index for index, chain in enumerate(chains) if chain[:1] == [parent]]
        box = bounding_box(before[parent] | masks[parent] | masks[children].any(axis=0), 1)
        if box is None:
            continue
        was_whole, *were = (_upright(before[index][box], view) for index in (parent, *children))
        whole, *parts = (_upright(masks[index][box], view) for index in (parent, *children))
        for was, part in zip(were, parts, strict=True):
            if painted == parent or (painted is not None and painted in chains[parent]):
                part |= was
            part &= whole | (was & ~was_whole)  # A model of the first release lets it stick out.
        if len(children) > 1 and np.array_equal(np.sum(were, axis=0, dtype=np.uint8), was_whole):
            _share_out(whole, parts, were, np.append(1.0, view.spacing)[-3:], parent in worked_inside)
    return masks


def _upright(mask: Bools, view: View) -> Bools:
    """The same memory, with the slices along the first of three axes."""
    return np.moveaxis(mask, view.order[0], 0)


def _share_out(
    whole: Bools, zones: Sequence[Bools], were: Sequence[Bools], spacing: Floats, may_shrink: bool
) -> None:
    """Give each voxel of `whole` to one zone, in place.

    What was erased from a zone goes to the nearest other one. If `may_shrink`, a piece that lies at the wall
    and touches no other zone leaves `whole` instead.
    """
    taken = np.zeros_like(whole)
    for won in (True, False):  # What a zone has just gained goes before what another had.
        for zone, was in zip(zones, were, strict=True):
            own = zone & (was != won)
            zone &= ~(own & taken)
            taken |= own
    gaps = whole & ~taken
    for index, was in enumerate(were):
        if not (erased := gaps & was).any():
            continue
        others = [zone for number, zone in enumerate(zones) if number != index]
        if may_shrink:
            leaving = _touching(erased, ~whole) & ~_touching(erased, np.logical_or.reduce(others))
            whole &= ~leaving
        give_to_nearest(erased & whole, others, spacing)
    give_to_nearest(whole & ~np.logical_or.reduce(zones), zones, spacing)


def _touching(mask: Bools, other: Bools) -> Bools:
    """The pieces of `mask` that lie beside `other` within their slice."""
    return ndimage.binary_propagation(mask & ndimage.binary_dilation(other, _IN_SLICE), _IN_SLICE, mask)
