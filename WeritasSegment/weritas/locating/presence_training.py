"""Training the test of whether the organ is there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weritas.arrays import Floats
from weritas.features.patches import PatchLayout
from weritas.geometry.boxes import size_of
from weritas.geometry.mirror import Mirror
from weritas.locating.agreement import Agreement, PositionTask
from weritas.locating.presence import Presence
from weritas.locating.score_rule import ScoreRule
from weritas.locating.texture_statistics import TextureStatistics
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
from weritas.training_data.rota import MOST_HELD

# About half as wide as the organ.
PATCHES = {
    2: PatchLayout((15, 15), (0.035, 0.035), 1 / 30),
    3: PatchLayout((3, 11, 11), (0.09, 0.04, 0.04), 1 / 30),
}
_SAMPLES = {2: 15, 3: 8}
_EXAMPLES = {2: 300_000, 3: 700_000}
_PER_CASE = 192
_HIDDEN = (128, 64)
_MIN_TEXTURE_DEVIATION = 0.07
_MOST_TEXTURE_CASES = 80
# By the regression of `benchmarks/doubt.py weights`, on trials of other models than it now tests.
WEIGHTS, BIAS = (0.17, 3.31, -0.97, 0.0, 0.85, -0.38), 6.95
_DOUBT_BELOW = 4.5
_LENIENCY = 10.0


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
    patients = len({example.patient for example in examples})
    # More cases would cost much memory, and teach it little.
    examples = [examples[n] for n in np.unique(np.linspace(0, len(examples) - 1, MOST_HELD).astype(int))]
    dimensions = examples[0].box.shape[1]
    size = float(np.median([size_of(np.ptp(example.box, axis=0)) for example in examples]))
    task = earlier.agreement.task if earlier else PositionTask(PATCHES[dimensions], size)
    size, start = task.size, earlier.agreement.network if earlier else None
    texture, sources, statistics = TextureStatistics(), [], []
    for number, example in enumerate(examples):
        around = example.box + np.ptp(example.box, axis=0).max() * np.array([[-1], [1]])
        images = with_softened(example.image.raster, size)
        sources.append([task.patch.source(image, size, around) for image in images])
        if number % (len(examples) // _MOST_TEXTURE_CASES + 1) == 0:
            statistics += [texture.of(image, example.box, size) for image in images]
    appearance = Appearance(random, task.patch.offsets)
    shape = (CASES_PER_DRAW * _PER_CASE, dimensions)
    boxes = np.array([example.box for example in examples])

    def sample(_: object) -> tuple[Floats, Floats]:
        chosen = some_cases(random, len(examples))
        box = boxes[np.repeat(chosen, _PER_CASE)]
        places, sides = random.uniform(-1.15 * task.field, 1.15 * task.field, shape), np.ptp(box, axis=1)
        signs = mirror_signs(random, *shape, mirror)
        stretch = task.patch_size(sides)[:, None] * np.exp(
            random.normal(0, 0.2, (shape[0], 1)) + random.normal(0, 0.1, shape)
        )
        axes = (stretch * signs)[:, :, None] * turns(random, *shape, 10)
        centres, patches = box.mean(axis=1) + places * sides, []
        for index, rows in zip(chosen, np.arange(shape[0]).reshape(-1, _PER_CASE), strict=True):
            source, visible = sources[index][random.integers(2)], field_of_view(random, boxes[index])
            patches.append(appearance.vary(task.patch.read(source, centres[rows], axes[rows], None, visible)))
        return np.concatenate(patches), task.output_gain * places * signs

    rows = int(_EXAMPLES[dimensions] * effort)
    network = train_mlp(sample, LaplaceLoss(), (*_HIDDEN, 2 * dimensions), rows, random, tick, start)
    agreement = Agreement(network, task, _SAMPLES[dimensions])
    median = np.median([agreement.score(e.image.raster, e.box) for e in examples[:: len(examples) // 30 + 1]])
    # With few patients the network overfits, so that median is too high, and the covariance too narrow.
    ridge = _MIN_TEXTURE_DEVIATION**2 * (1 + 8 / patients) * np.eye(len(statistics[0]))
    return Presence(
        replace(agreement, median=max(float(median), 0.1)),
        texture,
        np.mean(statistics, axis=0),
        np.linalg.inv(np.linalg.cholesky(np.cov(np.transpose(statistics)) + ridge)),
        score_rule(patients),
    )


def score_rule(patients: int) -> ScoreRule:
    """The rule for a new model. One of few patients finds unseen ones less familiar, so it asks for less."""
    leniency = _LENIENCY / max(patients, 5)
    return ScoreRule(WEIGHTS, BIAS, -leniency, _DOUBT_BELOW - leniency)
