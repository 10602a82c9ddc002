"""Other tissues on either side of a boundary, for a network that has seen it in very few patients."""

import numpy as np

from weritas.arrays import Floats

_EDGE_WIDTH = 1.5  # in steps
_SWAPPED = 0.4
_CONTRAST = 0.6
_CAPSULE = 0.8
_FAR_CLUTTER = 0.7
_NEAR, _FAR = 0.2, 0.65  # in radii of the organ: where that clutter begins, and where it is whole
_CURVE = 0.3


def with_other_tissues(
    random: np.random.Generator,
    patches: Floats,
    points: Floats,
    depths: Floats,
    radius: float,
    intensities: int,
    strength: float,
) -> Floats:
    """Changed copies of float32 `patches` `(n, m)`, with the boundary where it was. Lengths are in steps.

    Args:
        points: `(m, d)`, of a patch, along the outward normal first.
        depths: `(n,)`, of each patch's centre below the boundary.
        radius: of the organ, which counts as a ball.
        intensities: so many points come first and hold intensities. The rest hold roughness.
        strength: from 0 to 1.
    """
    count, is_intensity = len(patches), np.arange(len(points)) < intensities
    sideways = (points[:, 1:] ** 2).sum(axis=1) / (2 * radius)
    heights = (points[:, 0] + sideways).astype(np.float32) - depths[:, None].astype(np.float32)
    inside = np.clip(0.5 - heights / _EDGE_WIDTH, 0, 1)
    contrast, capsule, clutter, curve, phase = strength * random.standard_normal((5, count, 1), np.float32)

    # The patch that is next in depth has its boundary in about the same place, so it can lend its inside.
    order, lenders = np.argsort(depths), np.empty(count, int)
    lenders[order] = order[np.minimum(np.arange(count) ^ 1, count - 1)]
    swapped = random.random((count, 1)) < strength * _SWAPPED
    varied = patches + swapped * inside * (patches[lenders] - patches)

    varied += _CONTRAST * contrast * (inside - 0.5) * np.where(is_intensity, np.float32(1), np.float32(0.5))
    varied -= _CAPSULE * np.abs(capsule) * np.maximum(1 - np.abs(heights) / _EDGE_WIDTH, 0) * is_intensity
    far = np.clip((np.abs(heights) / radius - _NEAR) / (_FAR - _NEAR), 0, 1)
    varied += _FAR_CLUTTER * clutter * far * patches[::-1]
    varied += _CURVE * curve * np.sin(1.5 * varied + 3 / strength * phase)
    return varied * (patches != 0)
