"""Whether mirrored scans are valid training examples."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster
from weritas.training_data.examples import PreparedExample

_LEAST_FOR_MASKS = 0.85
_LEAST_FOR_IMAGES = 0.7
_LOPSIDEDNESS = 0.15, 0.3  # of one patient's masks and image, which averages out over several
_SAMPLES = {2: 32, 3: 16}
_FIELD = 1.8  # in sides of the organ's box


def surroundings(image: Raster, box: Floats) -> Floats:
    """A coarse picture of the box `(2, d)` and what lies round it, the same size whatever the box's."""
    count = _SAMPLES[box.shape[1]]
    spacing = np.ptp(box, axis=0) * _FIELD / count
    return image.on_lattice(
        box.mean(axis=0) - spacing * (count - 1) / 2, spacing, (count,) * len(spacing)
    ).values


def likeness(picture: Floats, typical: Floats) -> float:
    """The correlation of two pictures of `surroundings`, where the first lies within its scan."""
    seen = picture != 0
    if seen.sum() < 2:
        return 0.0
    first, second = (values[seen] - values[seen].mean() for values in (picture, typical))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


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
    midline = all(e.box[0, axis] < e.image.raster.bounds[:, axis].mean() < e.box[1, axis] for e in examples)
    slack = np.array(_LOPSIDEDNESS) * midline / len(examples)
    symmetric = (
        agreement.max(axis=1).min() > _LEAST_FOR_MASKS - slack[0]
        and likeness(np.flip(image, axis), image) > _LEAST_FOR_IMAGES - slack[1]
    )
    return Mirror(axis, tuple(map(int, partners))) if wanted or symmetric else None
