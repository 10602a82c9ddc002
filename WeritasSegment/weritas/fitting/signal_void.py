"""Finding where a hip implant has taken the signal away. The pelvis is alike on both sides; that is not."""

import numpy as np
from scipy.ndimage import uniform_filter

from weritas.arrays import Floats
from weritas.core.scan import Scan
from weritas.features.patches import centred, lattice
from weritas.features.prepared import PreparedImage

_STEP = 3.0  # mm, between samples
_SAMPLES = (7, 21, 49)  # along slices, rows and columns
_BLOCK = 7  # samples along each side of the cubes that are compared
_DARK = 0.15


def has_void(scan: Scan, image: PreparedImage, centre: Floats) -> bool:
    """Whether any cube near `centre` `(3,)` has next to none of the signal of its mirror image.

    `centre` is in view coordinates, mm, of an axial volume. Cubes that leave the scan do not count.
    """
    places = centre + lattice(*(centred(count, _STEP) for count in _SAMPLES))
    indices = np.rint(places / image.view.spacing).astype(int)
    first, stop = image.content
    seen = ((indices >= first) & (indices < stop))[:, 1:].all(axis=1).reshape(_SAMPLES)
    values = image.view.upright(scan.voxels)[tuple(indices.clip(first, stop - 1).T)].astype(float)
    values = np.nan_to_num(values, posinf=0, neginf=0).reshape(_SAMPLES)
    values -= values.min()
    means = uniform_filter(values.mean(axis=0), _BLOCK) + 1e-3 * values.mean() + 1e-12
    whole = uniform_filter(seen[0].astype(float), _BLOCK) > 0.99
    return bool((whole & whole[:, ::-1] & (means < _DARK * means[:, ::-1])).any())
