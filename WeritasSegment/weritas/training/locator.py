"""Teaching the locator."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from weritas.arrays import Floats
from weritas.features.patches import PatchSource, terms
from weritas.fitting.locator import NEAR, OUTPUT_GAIN, PIXEL, Locator, patch_offsets, size_of
from weritas.fitting.presence import Presence, likeness, surroundings
from weritas.geometry.mirror import Mirror
from weritas.training.augmentation import CASES_PER_DRAW, Appearance, field_of_view, mirror_signs, turns
from weritas.training.descent import laplace_gradient, train_network
from weritas.training.examples import PreparedExample
from weritas.training.parallel import Tick

EXAMPLES = {2: 250_000, 3: 500_000}
_PER_CASE = 128
_HIDDEN = (128, 96, 64)


def train_finder(
    examples: Sequence[PreparedExample], mirror: Mirror | None, effort: float, seed: int, tick: Tick
) -> tuple[Locator, Presence]:
    """What finds the organ, and what says whether it is there at all."""
    locator = train_locator(examples, mirror, effort, seed, tick)
    pictures = np.array([surroundings(example.image.raster, example.box) for example in examples])
    total = pictures.sum(axis=0)
    unseen = [likeness(picture, total - picture) for picture in pictures]
    return locator, Presence(total / len(pictures), 0.4 * float(np.median(unseen)))


def train_locator(
    examples: Sequence[PreparedExample], mirror: Mirror | None, effort: float, seed: int, tick: Tick
) -> Locator:
    """Learn from patches near the organ, elsewhere in the scans, and turned the wrong way up."""
    random = np.random.default_rng([seed, 1])
    extent = np.exp(np.mean([np.log(np.ptp(example.box, axis=0)) for example in examples], axis=0))
    size, dimensions = float(size_of(extent)), len(extent)
    sources = [PatchSource.of(example.image.raster, size * PIXEL) for example in examples]
    offsets = patch_offsets(dimensions)
    basis, appearance = terms(offsets, bending=True), Appearance(random, offsets)

    def patches_of(index: int) -> tuple[Floats, Floats]:
        box, shape = examples[index].box, (_PER_CASE, dimensions)
        sides = np.ptp(box, axis=0)
        # The search starts at the typical size, and goes on at the size that it has found.
        sizes = np.where(random.random((_PER_CASE, 1)) < 0.35, size, size_of(sides))
        stretch = sizes * np.exp(random.normal(0, 0.16, (_PER_CASE, 1)) + random.normal(0, 0.09, shape))
        signs = mirror_signs(random, _PER_CASE, dimensions, mirror)
        axes = (stretch * signs)[:, :, None] * turns(random, _PER_CASE, dimensions, 8)
        spread = random.choice([0.1, 0.2, 0.45], (_PER_CASE, 1))
        places = box.mean(axis=0) + random.normal(0, 1, shape) * spread * sizes
        anywhere = random.random(_PER_CASE) < 0.25
        places[anywhere] = random.uniform(*examples[index].image.raster.bounds, (anywhere.sum(), dimensions))
        to_centre = np.einsum("md,mde->me", box.mean(axis=0) - places, np.linalg.inv(axes))
        distance = np.linalg.norm(to_centre, axis=1)
        targets = np.column_stack(
            [distance < NEAR, OUTPUT_GAIN * to_centre, OUTPUT_GAIN * np.log(sides / stretch * size / extent)]
        )
        # Upside down, on its side or in negative, the same anatomy stands in for other parts of the body.
        decoy = random.choice(4, _PER_CASE, p=[0.88, 0.04, 0.04, 0.04])
        axes[decoy == 1, -2] *= -1
        axes[decoy == 2] = np.roll(axes[decoy == 2], 1, axis=1)
        targets[decoy > 0, 0] = 0
        targets[(decoy > 0) | (distance > 2 * NEAR), 1:] = np.nan
        bends = random.normal(0, 0.05 * size, (_PER_CASE, len(basis) - dimensions - 1, dimensions))
        maps = np.concatenate([places[:, None], axes, bends], axis=1)
        patches = appearance.vary(sources[index].read(maps, basis, field_of_view(random, box)))
        patches[decoy == 3] *= -1
        return patches, targets

    def draw() -> tuple[Floats, Floats]:
        chosen = np.resize(random.permutation(len(examples)), CASES_PER_DRAW)
        inputs, targets = zip(*map(patches_of, chosen), strict=True)
        return np.concatenate(inputs), np.concatenate(targets)

    def gradient(outputs: Floats, targets: Floats) -> Floats:
        nearness = 3 * (expit(outputs[:, :1]) - targets[:, :1])
        return np.hstack([nearness, laplace_gradient(outputs[:, 1:], targets[:, 1:])])

    widths = (*_HIDDEN, 1 + 4 * dimensions)
    return Locator(
        train_network(draw, gradient, widths, int(EXAMPLES[dimensions] * effort), random, tick), extent
    )
