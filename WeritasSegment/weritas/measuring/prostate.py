"""Finding the gland and its zones among masks that another program wrote."""

import re
from dataclasses import replace

import numpy as np

from weritas.core.anatomy import PERIPHERAL_ZONE, PROSTATE, TRANSITION_ZONE, words_of
from weritas.core.labels import Labels, Structure, ancestors, with_names
from weritas.wording import listed

_ZONE_SHARES = (0.15, 0.98)  # of the gland: a transition zone is larger than a lesion, and leaves a rim
_TOWARDS_THE_TRANSITION_ZONE = np.array([0, 0.9, 0.45])  # RAS: forwards, and towards the base
# Parts of the gland that other programs outline, and that no model of ours does.
_CENTRAL_GLAND = r"central ?gland|cg"
_OTHER_PARTS = (
    _CENTRAL_GLAND + r"|central ?zone|cz|(anterior )?fibromuscular stroma|afm?s|(distal )?prostatic urethra"
)


def with_whole_gland(labels: Labels) -> tuple[Labels, tuple[str, ...]]:
    """With the whole gland first, made from its zones if need be; and notes on what that took."""
    structures = labels.structures
    glands = [index for index, own in enumerate(structures) if own.anatomy == PROSTATE]
    zones = [own for own in structures if own.anatomy in (PERIPHERAL_ZONE, TRANSITION_ZONE)]
    parts = zones + [own for own in structures if _is_named(own, _OTHER_PARTS)]
    if not glands and _are_the_whole(parts):
        gland = Structure(PROSTATE, max(own.label for own in structures) + 1)
        masks = np.concatenate([np.zeros((1, *labels.grid.shape), bool), labels.masks])
        whole = _nested(replace(labels, masks=masks, structures=(gland, *structures)), parts)
        return whole, (f"The whole gland is taken to be {listed([own.name for own in parts])} together.",)
    if len(glands) != 1:
        return labels, ()
    if glands != [0]:
        order = glands + [index for index in range(len(structures)) if index not in glands]
        labels = replace(labels, masks=labels.masks[order], structures=tuple(structures[n] for n in order))
    # A label image has one value in a voxel, so a zone leaves a hole in the value that is called the gland.
    left_out = [
        own
        for index, (own, mask) in enumerate(zip(labels.structures, labels.masks, strict=True))
        if own in zones and 0 not in ancestors(labels.structures, index)
        if np.count_nonzero(mask & ~labels.masks[0]) > np.count_nonzero(mask) / 2
    ]
    if not left_out:
        return labels, ()
    note = f"The whole gland is taken to include {listed([own.name for own in left_out])}."
    return _nested(labels, left_out), (note,)


def _is_named(structure: Structure, pattern: str) -> bool:
    words = " ".join(words_of(structure.name))
    return bool(re.fullmatch(rf"(prostate )?({pattern})( of( the)? prostate)?", words))


def _are_the_whole(parts: list[Structure]) -> bool:
    """Whether there is a peripheral zone, and the middle of the gland under any of its names."""
    middles = (own.anatomy == TRANSITION_ZONE or _is_named(own, _CENTRAL_GLAND) for own in parts)
    return any(own.anatomy == PERIPHERAL_ZONE for own in parts) and any(middles)


def _nested(labels: Labels, parts: list[Structure]) -> Labels:
    """With `parts` inside the first structure."""
    gland = labels.structures[0].name
    structures = tuple(replace(own, inside=gland) if own in parts else own for own in labels.structures)
    return replace(labels, structures=structures).with_whole_parents()


def named_as_prostate(labels: Labels) -> Labels | None:
    """Unnamed masks of a prostate, named: one is the gland, and two that lie as its zones do are those.

    Programs number the zones both ways round, so only their places count. None if they lie otherwise.
    """
    masks, grid = labels.masks, labels.grid
    if len(masks) == 1:
        return replace(labels, structures=with_names(labels.structures, [PROSTATE]))
    if (
        len(masks) != 2
        or grid.dimensions == 2
        or not masks.any(axis=(1, 2, 3)).all()
        or masks.all(axis=0).any()
    ):
        return None
    points = [grid.to_ras(np.argwhere(mask)) for mask in masks]
    front = int(np.argmax([own.mean(axis=0) @ _TOWARDS_THE_TRANSITION_ZONE for own in points]))
    inner, rim = points[front], points[1 - front]
    radius = (3 / 4 / np.pi * (len(inner) + len(rim)) * grid.voxel_volume) ** (1 / 3)
    offset = inner.mean(axis=0) - rim.mean(axis=0)
    ahead = offset[1] > 0 and offset @ _TOWARDS_THE_TRANSITION_ZONE > max(abs(offset[0]), 0.1 * radius)
    wraps_round = rim[:, 0].std() > 0.8 * inner[:, 0].std() and np.linalg.norm(offset) < 1.1 * radius
    share = len(inner) / (len(inner) + len(rim))
    if not (ahead and wraps_round and _ZONE_SHARES[0] < share < _ZONE_SHARES[1]):
        return None
    names = [TRANSITION_ZONE if index == front else PERIPHERAL_ZONE for index in range(2)]
    return replace(labels, structures=with_names(labels.structures, names))
