"""Where to check an outline, in a radiologist's words."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from weritas.core.anatomy import PERIPHERAL_ZONE, PROSTATE, TRANSITION_ZONE
from weritas.core.labels import Labels
from weritas.geometry.view import Plane, View
from weritas.wording import listed

_GLAND = {PROSTATE, PERIPHERAL_ZONE, TRANSITION_ZONE}
_THIRDS = ("the apex", "the mid-gland", "the base")  # from foot to head


def slices_in_words(indices: Sequence[int], labels: Labels, plane: Plane) -> str:
    """Such as "the base (slices 12 to 15) and the apex (2)", or "slices 2 and 12 to 15" for other organs.

    `indices` are array indices along the slice axis, the most doubtful first; so are the parts named.
    """
    if not indices:
        return ""
    view = View.of(labels.grid, plane)
    named = plane == "axial" and all(structure.anatomy in _GLAND for structure in labels.structures)
    filled = np.flatnonzero(np.any([view.upright(mask).any(axis=(1, 2)) for mask in labels.masks], axis=0))
    if not (named and len(filled)):
        return numbered(indices)
    parts: dict[str, list[int]] = {}
    for index in indices:
        height = (view.stored_slice(index) - filled[0] + 0.5) / (filled[-1] - filled[0] + 1)
        parts.setdefault(_THIRDS[int(np.clip(3 * height, 0, 2))], []).append(index)
    return listed(
        [f"{name} ({_runs(own) if n else numbered(own)})" for n, (name, own) in enumerate(parts.items())]
    )


def numbered(indices: Sequence[int]) -> str:
    """Such as "slice 2" or "slices 2 and 12 to 15"."""
    return f"slice{'s' * (len(indices) > 1)} {_runs(indices)}"


def _runs(indices: Sequence[int]) -> str:
    """Such as "2, 3 and 12 to 15"."""
    words: list[str] = []
    for _, pairs in groupby(enumerate(sorted(indices)), lambda pair: pair[1] - pair[0]):
        run = [str(index) for _, index in pairs]
        words += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return listed(words)
