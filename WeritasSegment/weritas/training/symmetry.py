"""Whether mirrored scans are valid training examples."""

from collections.abc import Sequence

import numpy as np

from weritas.fitting.presence import likeness, surroundings
from weritas.geometry.mirror import Mirror
from weritas.training.examples import PreparedExample

_LEAST_FOR_MASKS = 0.85
_LEAST_FOR_IMAGES = 0.7


def find_mirror(examples: Sequence[PreparedExample], wanted: bool | None) -> Mirror | None:
    """The left-right mirror, if the average masks and the average surroundings are both symmetric.

    A structure may become another, as the left ventricle becomes the right. An organ of one side has
    lopsided surroundings, so it is never taught to look for its twin. `wanted` overrides the test.
    """
    axis = examples[0].image.view.left_right_axis
    if axis is None or wanted is False:
        return None
    masks = np.mean([[surroundings(mask, e.box) for mask in e.masks] for e in examples], axis=0)
    agreement = np.array([[likeness(np.flip(a, axis) + 1, b) for b in masks] for a in masks])
    partners = agreement.argmax(axis=1)
    if not np.array_equal(partners[partners], np.arange(len(masks))):
        return None
    image = np.mean([surroundings(e.image.raster, e.box) for e in examples], axis=0)
    symmetric = (
        agreement.max(axis=1).min() > _LEAST_FOR_MASKS
        and likeness(np.flip(image, axis), image) > _LEAST_FOR_IMAGES
    )
    return Mirror(axis, tuple(map(int, partners))) if wanted or symmetric else None
