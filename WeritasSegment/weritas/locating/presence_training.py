"""Teaching the test for whether the organ is there."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Floats
from weritas.features.patches import PatchSource, terms
from weritas.geometry.boxes import size_of
from weritas.geometry.mirror import Mirror
from weritas.locating.locator import OUTPUT_GAIN
from weritas.locating.presence import FIELD, PIXEL, Presence, agreement, grain, patch_offsets, patch_size
from weritas.nn.losses import LaplaceLoss
from weritas.nn.training import train_mlp
from weritas.parallel import Tick
from weritas.training_data.augmentation import (
    CASES_PER_DRAW,
    Appearance,
    field_of_view,
    mirror_signs,
    some_cases,
    turns,
    with_softened,
)
from weritas.training_data.examples import PreparedExample

_EXAMPLES = {2: 300_000, 3: 700_000}
_PER_CASE = 192
_HIDDEN = (128, 64)
_SHARE_OF_USUAL = 0.3
_LEAST_SPREAD = 0.07
_ENOUGH_GRAINS = 80  # cases


def train_presence(
    examples: Sequence[PreparedExample],
    mirror: Mirror | None,
    effort: float,
    seed: int,
    earlier: Presence | None,
    tick: Tick,
) -> Presence:
    """Learn where each patch in and round the organ comes from, and how well that usually works."""
    random = np.random.default_rng([seed, 3])
    dimensions = examples[0].box.shape[1]
    size = float(np.median([size_of(np.ptp(example.box, axis=0)) for example in examples]))
    size, start = (earlier.size, earlier.network) if earlier else (size, None)
    sources, grains = [], []
    for number, example in enumerate(examples):
        around = example.box + np.ptp(example.box, axis=0).max() * np.array([[-1], [1]])
        images = with_softened(example.image.raster, size)
        sources.append([PatchSource.of(image, size * PIXEL, around) for image in images])
        if number % (len(examples) // _ENOUGH_GRAINS + 1) == 0:
            grains += [grain(image, example.box, size) for image in images]
    offsets = patch_offsets(dimensions)
    basis, appearance = terms(offsets), Appearance(random, offsets)
    shape = (CASES_PER_DRAW * _PER_CASE, dimensions)
    boxes = np.array([example.box for example in examples])

    def draw(_: object) -> tuple[Floats, Floats]:
        chosen = some_cases(random, len(examples))
        box = boxes[np.repeat(chosen, _PER_CASE)]
        places, sides = random.uniform(-1.15 * FIELD, 1.15 * FIELD, shape), np.ptp(box, axis=1)
        signs = mirror_signs(random, *shape, mirror)
        stretch = patch_size(sides, size)[:, None] * np.exp(
            random.normal(0, 0.2, (shape[0], 1)) + random.normal(0, 0.1, shape)
        )
        axes = (stretch * signs)[:, :, None] * turns(random, *shape, 10)
        maps = np.concatenate([(box.mean(axis=1) + places * sides)[:, None], axes], axis=1)
        patches = [
            appearance.vary(
                sources[index][random.integers(2)].read(own, basis, field_of_view(random, boxes[index]))
            )
            for index, own in zip(chosen, np.split(maps, CASES_PER_DRAW), strict=True)
        ]
        return np.concatenate(patches), OUTPUT_GAIN * places * signs

    rows = int(_EXAMPLES[dimensions] * effort)
    network = train_mlp(draw, LaplaceLoss(), (*_HIDDEN, 2 * dimensions), rows, random, tick, start)
    usual = np.median(
        [agreement(network, size, e.image.raster, e.box) for e in examples[:: len(examples) // 30 + 1]]
    )
    # The fewer the patients, the more of the usual agreement is mere memory, and the less of grain is known.
    patients = len({example.patient for example in examples})
    covariance = np.cov(np.transpose(grains)) + _LEAST_SPREAD**2 * (1 + 8 / patients) * np.eye(len(grains[0]))
    return Presence(
        network,
        size,
        max(float(usual), 0.1),
        _SHARE_OF_USUAL * patients / (patients + 6),
        0.5 - 10 / max(patients, 5),
        np.mean(grains, axis=0),
        np.linalg.inv(np.linalg.cholesky(covariance)),
    )
