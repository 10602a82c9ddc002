"""Training the locator."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from weritas.arrays import Floats
from weritas.features.patches import PatchLayout
from weritas.geometry.boxes import size_of
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster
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
_EXAMPLES = {2: 500_000, 3: 1_000_000}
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

    def scattered(image: Raster, count: int) -> Floats:
        return random.uniform(image.bounds[0], image.bounds[1], (count, dimensions))

    def patches_of(index: int) -> tuple[Floats, Floats]:
        box, shape = examples[index].box, (_PER_CASE, dimensions)
        sides = np.ptp(box, axis=0)
        # The search starts at the typical size, and goes on at the size that it has found.
        sizes = np.where(random.random((_PER_CASE, 1)) < 0.35, size, size_of(sides))
        stretch = sizes * np.exp(
            random.laplace(0, 0.17, (_PER_CASE, 1)).clip(-0.7, 0.7) + random.normal(0, 0.09, shape)
        )
        signs = mirror_signs(random, _PER_CASE, dimensions, mirror)
        axes = (stretch * signs)[:, :, None] * turns(random, _PER_CASE, dimensions, 8)
        spread = random.choice([0.1, 0.2, 0.45], (_PER_CASE, 1))
        places = box.mean(axis=0) + random.normal(0, 1, shape) * spread * sizes
        anywhere = random.random(_PER_CASE) < 0.25
        places[anywhere] = scattered(examples[index].image.raster, int(anywhere.sum()))
        to_centre = np.einsum("md,mde->me", box.mean(axis=0) - places, np.linalg.inv(axes))
        targets = task.targets(to_centre, np.log(sides / stretch * size / extent))
        # Flipped, transposed or inverted, the same anatomy gives negatives like other parts of the body.
        wrong = random.choice(4, _PER_CASE, p=[0.88, 0.04, 0.04, 0.04])
        axes[wrong == 1, -2] *= -1
        axes[wrong == 2] = np.roll(axes[wrong == 2], 1, axis=1)
        targets[wrong > 0, 0] = 0
        targets[wrong > 0, 1:] = np.nan
        bends = random.normal(0, 0.05 * size, (_PER_CASE, dimensions * (dimensions + 1) // 2, dimensions))
        visible = field_of_view(random, box)
        if random.random() < 0.06:
            visible, targets[:, 0], targets[:, 1:] = field_beside(random, box), 0, np.nan
        warped = other_surroundings(random, patch.offsets)
        patches = appearance.vary(patch.read(sources[index], places, axes, bends, visible, warped))
        patches[wrong == 3] *= -1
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
        places = scattered(decoys[index].raster, fresh) / size
        spots = np.vstack([known, np.column_stack([places, random.normal(0, 0.25, fresh)])])
        spots = spots + random.normal(0, 0.1, spots.shape)
        spots[:, -1] = spots[:, -1].clip(-0.6, 0.6)
        axes = size * np.exp(spots[:, -1:, None]) * np.eye(dimensions)
        plain = patch.read(decoys[index], size * spots[:, :-1], axes)
        hardest[index] = spots[np.argsort(-network(plain)[:, 0])[: _PER_CASE // 6]]
        return appearance.vary(plain), np.tile([0] + [np.nan] * 2 * dimensions, (_PER_CASE, 1))

    def sample(network: Predict) -> tuple[Floats, Floats]:
        parts = [patches_of(index) for index in some_cases(random, len(examples))]
        parts += [decoy_patches(index, network) for index in random.permutation(count)[: CASES_PER_DRAW // 5]]
        inputs, targets = zip(*parts, strict=True)
        return np.concatenate(inputs), np.concatenate(targets)

    widths = (*_HIDDEN, 1 + 4 * dimensions)
    return Locator(train_mlp(sample, LocatorLoss(), widths, rows, random, tick, start), extent, task)
