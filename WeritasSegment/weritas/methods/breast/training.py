"""Going on from a breast model, with a user's outlines. Small steps keep what the synthetic scans taught."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from weritas.arrays import Floats
from weritas.methods.breast.examples import CaseExamples, Volume, varied
from weritas.methods.breast.lattice import LatticeSegmenter, network_inputs, padded
from weritas.methods.breast.outliner import BreastOutliner
from weritas.methods.breast.refiner import Refiner
from weritas.nn.losses import LaplaceLoss, SegmentationLoss
from weritas.nn.network import Network
from weritas.nn.optimiser import Schedule
from weritas.nn.training import Batch, train_network
from weritas.parallel import Task, Tick, run_tasks
from weritas.progress import Progress

_RATE, _REFINER_RATE = 7e-4, 1.5e-3
_WINDOW = np.array([48, 48, 48])  # voxels
_PROFILES_PER_STEP = 512
_DOUBT = 1e-3  # Label smoothing. Without it a long training drives the logits of air on without end.


def adapted(
    start: BreastOutliner,
    cases: Sequence[CaseExamples],
    steps: int,
    seed: int,
    jobs: int | None,
    progress: Progress,
) -> BreastOutliner:
    """After so many `steps` of each network. One that the cases have nothing for stays as it is."""
    randoms = np.random.default_rng(seed).spawn(3)
    parts = [part for own in cases for part in own.tissue]
    breast = Task(partial(_segmenter, start.breast, [own.whole for own in cases], steps, randoms[0]))
    gland = Task(partial(_segmenter, start.gland, parts, steps, randoms[1]))
    refiner = Task(partial(_refiner, start.refiner, cases, steps, randoms[2]))
    tasks: list[Task[Any]] = [breast, gland, refiner]
    run_tasks(tasks, jobs, "Learning the boundary", progress)
    return replace(start, breast=breast.outcome, gland=gland.outcome, refiner=refiner.outcome)


def train_segmenter(
    start: Network, draw: Callable[[], tuple[Floats, Floats, Floats]], schedule: Schedule, tick: Tick
) -> Network:
    """`draw` gives one example: the `network_inputs`, and each voxel's truth and weight."""

    def batches(_: Network) -> Iterator[Batch]:
        while True:
            yield [
                (padded(x), (padded(y[..., None].clip(_DOUBT, 1 - _DOUBT)), padded(w[..., None])))
                for x, y, w in (draw(), draw())
            ]

    return train_network(start, batches, SegmentationLoss(), replace(schedule, gradient_norm=100), tick)


def _segmenter(
    start: LatticeSegmenter, volumes: Sequence[Volume], steps: int, random: np.random.Generator, tick: Tick
) -> LatticeSegmenter:
    def draw() -> tuple[Floats, Floats, Floats]:
        own = varied(volumes[int(random.integers(len(volumes)))], random)
        # A window round a random voxel of the truth teaches nearly as much as the whole, and sooner.
        shape, chances = np.array(own.truth.shape), (own.truth * own.weights).ravel().cumsum(dtype=float)
        centre = np.unravel_index(np.searchsorted(chances, random.random() * chances[-1]), shape)
        first = (centre - _WINDOW // 2).clip(0, np.maximum(shape - _WINDOW, 0))
        window = tuple(map(slice, first, first + _WINDOW))
        return network_inputs(own.signal, start.shading_blur)[window], own.truth[window], own.weights[window]

    if not volumes:
        return start
    return replace(start, network=train_segmenter(start.network, draw, Schedule(steps, _RATE, 0), tick))


def _refiner(
    start: Refiner | None, cases: Sequence[CaseExamples], steps: int, random: np.random.Generator, tick: Tick
) -> Refiner | None:
    known = [own.profiles for own in cases if len(own.profiles[0])]
    if start is None or not known:
        return start
    inputs, targets = map(np.concatenate, zip(*known, strict=True))

    def batches(_: Network) -> Iterator[Batch]:
        while True:
            rows = random.integers(len(inputs), size=_PROFILES_PER_STEP)
            yield [(inputs[rows], targets[rows])]

    schedule = Schedule(steps, _REFINER_RATE, 0)
    return replace(start, network=train_network(start.network, batches, LaplaceLoss(), schedule, tick))
