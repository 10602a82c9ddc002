"""Training the locator."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from weritas.arrays import Floats
from weritas.features.patches import PatchLayout
from weritas.geometry.boxes import size_of
from weritas.geometry.mirror import Mirror
from weritas.locating.decoys import decoy
from weritas.locating.locator import BoxTask, Locator
from weritas.nn.losses import LaplaceLoss, cross_entropy
from weritas.nn.training import Predict, train_mlp
from weritas.parallel import Tick
from weritas.training_data.augmentation import (
    CASES_PER_DRAW,
    Appearance,
    field_beside,
    field_of_view,
    mirror_signs,
    other_surroundings,
    some_cases,
    turns,
)
from weritas.training_data.examples import PreparedExample, typical_extent
from weritas.training_data.rota import training_length

# About twice as wide as the organ.
PATCHES = {
    2: PatchLayout((19, 19), (0.11, 0.11), 1 / 10),
    3: PatchLayout((9, 13, 13), (0.18, 0.15, 0.15), 1 / 10, (0.8245, 0.97, 0.97)),
}
_EXAMPLES = {2: 750_000, 3: 1_000_000}
_PER_CASE = 128
_DECOYS = 12
_HIDDEN = (128, 96, 64)
_NEAR_WEIGHT = 3


class LocatorLoss:
    """Cross-entropy on the first column, whether the organ is near, and a Laplace loss on the rest."""

    def value(self, outputs: Floats, targets: Floats) -> float:
        near = _NEAR_WEIGHT * float(cross_entropy(outputs[:, 0], targets[:, 0]).sum())
        return near + LaplaceLoss().value(outputs[:, 1:], targets[:, 1:])

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        near = _NEAR_WEIGHT * (expit(outputs[:, :1]) - targets[:, :1])
        return np.hstack([near, LaplaceLoss().gradient(outputs[:, 1:], targets[:, 1:])])


def train_locator(
    examples: Sequence[PreparedExample],
    mirror: Mirror | None,
    effort: float,
    seed: int,
    earlier: Locator | None,
    tick: Tick,
) -> Locator:
    """Learn from patches near the organ, elsewhere in the scans, and turned the wrong way up."""
    random = np.random.default_rng([seed, 1])
    extent = earlier.extent if earlier else typical_extent(examples)
    size, dimensions = float(size_of(extent)), len(extent)
    task = earlier.task if earlier else BoxTask(PATCHES[dimensions])
    patch, appearance = task.patch, Appearance(random, task.patch.offsets)
    sources = [patch.source(example.image.raster, size) for example in examples]

    boxes = np.array([example.box for example in examples])
    bounds = np.array([example.image.raster.bounds for example in examples])

    def scan_patches() -> tuple[Floats, Floats]:
        chosen, rows = some_cases(random, len(examples)), CASES_PER_DRAW * _PER_CASE
        cases, shape = np.repeat(chosen, _PER_CASE), (rows, dimensions)
        centres, sides = boxes.mean(axis=1)[cases], np.ptp(boxes, axis=1)[cases]
        # The search starts at the typical size, and goes on at the size that it has found.
        sizes = np.where(random.random(rows) < 0.35, size, size_of(sides))[:, None]
        stretch = sizes * np.exp(
            random.laplace(0, 0.17, (rows, 1)).clip(-0.7, 0.7) + random.normal(0, 0.09, shape)
        )
        signs, rotations = mirror_signs(random, *shape, mirror), turns(random, *shape, 8)
        axes = (stretch * signs)[:, :, None] * rotations
        places = centres + random.normal(0, 1, shape) * random.choice([0.1, 0.2, 0.45], (rows, 1)) * sizes
        anywhere = random.random(rows) < 0.25
        places[anywhere] = random.uniform(bounds[cases[anywhere], 0], bounds[cases[anywhere], 1])
        to_centre = np.einsum("md,med->me", centres - places, rotations) / (stretch * signs)
        targets = task.targets(to_centre, np.log(sides / stretch * size / extent))
        # Flipped, transposed or inverted, the same anatomy gives negatives like other parts of the body.
        wrong = random.choice(4, rows, p=[0.88, 0.04, 0.04, 0.04])
        axes[wrong == 1, -2] *= -1
        axes[wrong == 2] = np.roll(axes[wrong == 2], 1, axis=1)
        bends = random.normal(0, 0.05 * size, (rows, dimensions * (dimensions + 1) // 2, dimensions))
        patches, absent = np.empty((rows, len(patch.offsets)), np.float32), wrong > 0
        for number, case in enumerate(chosen):
            own = slice(number * _PER_CASE, (number + 1) * _PER_CASE)
            visible = field_of_view(random, boxes[case])
            if random.random() < 0.06:
                visible, absent[own] = field_beside(random, boxes[case]), True
            warped = other_surroundings(random, patch.offsets)
            read = patch.read(sources[case], places[own], axes[own], bends[own], visible, warped)
            patches[own] = appearance.vary(read)
        patches[wrong == 3] *= -1
        targets[absent, 0], targets[absent, 1:] = 0, np.nan
        return patches, targets

    rows = int(_EXAMPLES[dimensions] * effort * training_length(examples))
    start = earlier.network if earlier else None
    count = min(_DECOYS, 4 + rows // 10_000)
    decoys = [patch.source(decoy(random, dimensions, size), size) for _ in range(count)]
    hardest = [np.zeros((0, dimensions + 1)) for _ in decoys]

    def decoy_patches(index: int, network: Predict) -> tuple[Floats, Floats]:
        """Hard negative mining: sample again near the places and sizes that scored highest last time."""
        known = np.repeat(hardest[index], 3, axis=0)
        fresh = _PER_CASE - len(known)
        low, high = decoys[index].raster.bounds
        places = random.uniform(low, high, (fresh, dimensions)) / size
        spots = np.vstack([known, np.column_stack([places, random.normal(0, 0.25, fresh)])])
        spots = spots + random.normal(0, 0.1, spots.shape)
        spots[:, -1] = spots[:, -1].clip(-0.6, 0.6)
        axes = size * np.exp(spots[:, -1:, None]) * np.eye(dimensions)
        plain = patch.read(decoys[index], size * spots[:, :-1], axes)
        hardest[index] = spots[np.argsort(-network(plain)[:, 0])[: _PER_CASE // 6]]
        return appearance.vary(plain), np.tile([0] + [np.nan] * 2 * dimensions, (_PER_CASE, 1))

    def sample(network: Predict) -> tuple[Floats, Floats]:
        parts = [scan_patches()]
        parts += [decoy_patches(index, network) for index in random.permutation(count)[: CASES_PER_DRAW // 5]]
        inputs, targets = zip(*parts, strict=True)
        return np.concatenate(inputs), np.concatenate(targets)

    widths = (*_HIDDEN, 1 + 4 * dimensions)
    return Locator(train_mlp(sample, LocatorLoss(), widths, rows, random, tick, start), extent, task)
