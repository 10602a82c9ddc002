"""Training the papers' methods, on single slices or on volumes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from weritas.arrays import Floats
from weritas.features.prepared import Scales
from weritas.fitting.slice_model import SliceModel
from weritas.fitting.slice_outliner import Landmarks, SliceOutliner
from weritas.fitting.stack_outliner import StackOutliner
from weritas.fitting.track import Track
from weritas.geometry.mirror import Mirror
from weritas.progress import Progress, part
from weritas.settings import Settings
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape
from weritas.training.contour_classifiers import train_refiner
from weritas.training.contour_scorers import train_discs, train_profiles
from weritas.training.contour_slices import TrainingSlice, draws_of, representation, slices_of, start_error
from weritas.training.contour_tracks import train_track
from weritas.training.examples import PreparedExample, Survey
from weritas.training.parallel import Outcome, Tick, run_tasks
from weritas.training.starts import start_of

DRAWS = 240
ZONES = 3
_LEAST_DRAWS = 12
# How far off each start's box is, as a share of its size.
_START_ERRORS = {"learned": 0.05, "template": 0.15, "centre": 0.4}


@dataclass(frozen=True, eq=False)
class _Group:
    """The slices that one slice model learns from, and the connectivity of their points."""

    slices: Sequence[TrainingSlice]
    template: Shape


def level_pixels(scales: Scales, levels: int | None) -> Floats:
    """`(levels,)`, mm, coarse to fine. For a prostate, the first is about the paper's 140 / 32 mm."""
    finest = max(min(scales.size / 45, scales.thickness / 4), 0.75 * scales.pixel)
    coarsest = max(scales.size / 10, finest)
    count = levels or min(round(np.log2(coarsest / finest)) + 1, 5)
    return np.geomspace(finest, coarsest, count)[::-1]


def train_contours(
    examples: Sequence[PreparedExample],
    common: Survey,
    method: str,
    settings: Settings,
    mirror: Mirror | None,
    seed: int,
    jobs: int | None,
    progress: Progress,
    beside: Callable[[Tick], Outcome],
) -> tuple[Outcome, SliceOutliner | StackOutliner, tuple[float, ...]]:
    """The outcome of the task `beside`, which shares the cores; the outliner; how well its shapes fit."""
    # Which landmark is which in a mirror image is unknown where the user placed them.
    placed = any(example.outlines for example in examples)
    if settings.as_written or placed or (mirror and mirror.axis != common.dimensions - 1):
        mirror = None

    def trace(structure: int, tick: Tick) -> tuple[list[TrainingSlice], Landmarks, float]:
        slices, landmarks = slices_of(examples, common.structures, structure, settings, mirror)
        return slices, landmarks, representation(examples, structure, slices)

    structures = range(len(common.structures))
    tracing = [partial(trace, structure) for structure in structures]
    traced = run_tasks(tracing, jobs, "Placing landmarks", part(progress, 0, 0.1))
    slices, landmarks, dice = zip(*traced, strict=True)
    size = float(np.exp(np.mean([np.log(one.size) for one in slices[0]])))
    locating = _START_ERRORS[start_of(method, settings)]

    pixels = level_pixels(common.scales, settings.levels)
    single = common.dimensions == 2
    groups = [_joined(slices)] if single else [_zone(own, zone) for own in slices for zone in range(ZONES)]
    tasks = _tasks(groups, pixels, size, method, settings, seed)
    other, *outcomes = run_tasks(
        [beside, *tasks.values()], jobs, "Learning the boundary", part(progress, 0.1, 1 if single else 0.92)
    )
    learned = dict(zip(tasks, outcomes, strict=True))
    models = [
        SliceModel(
            _shape_model(group, settings),
            tuple(learned[index, level] for level in range(len(pixels))),
            learned.get((index, len(pixels))),
        )
        for index, group in enumerate(groups)
    ]

    if single:
        boxed = np.array([one.boxed for one in groups[0].slices])
        error = start_error(boxed - boxed.mean(axis=0), locating)
        return other, SliceOutliner(models[0], boxed.mean(axis=0), size, error, landmarks), dice

    def track(structure: int, tick: Tick) -> Track:
        zones = models[structure * ZONES : (structure + 1) * ZONES]
        return train_track(
            examples,
            structure,
            slices[structure],
            landmarks[structure],
            zones,
            size,
            locating,
            settings.effort,
        )

    tracks = run_tasks(
        [partial(track, s) for s in structures], jobs, "Learning the ends", part(progress, 0.92, 1)
    )
    middles = _joined([_middle_slices(own, len(examples)) for own in slices])
    return other, StackOutliner(tuple(tracks), _shape_model(middles, settings)), dice


def _tasks(
    groups: Sequence[_Group],
    pixels: Floats,
    size: float,
    method: str,
    settings: Settings,
    seed: int,
) -> dict[tuple[int, int], Callable[[Tick], Any]]:
    """By group and level, each with its own random numbers. The level after the last is the refiner."""
    scorer, _, refinement = method.partition("+")
    count = max(_LEAST_DRAWS, round(DRAWS * settings.effort))

    def learn(index: int, level: int, tick: Tick) -> Any:
        random = np.random.default_rng([seed, 2, index, level])
        template = groups[index].template
        draws = draws_of(groups[index].slices, count, size, settings.as_written, random)
        if level == len(pixels):
            return train_refiner(draws, template, float(pixels[-1]), refinement, settings, random, tick)
        if scorer == "profile":
            return train_profiles(draws, template, float(pixels[level]), settings)
        return train_discs(draws, template, float(pixels[level]), scorer, settings, random, tick)

    # The finest levels take longest, so they go first.
    levels = [*reversed(range(len(pixels))), *([len(pixels)] if refinement else [])]
    return {(index, level): partial(learn, index, level) for level in levels for index in range(len(groups))}


def _shape_model(group: _Group, settings: Settings) -> ShapeModel:
    return ShapeModel.learn(group.template, np.array([one.points for one in group.slices]), settings.variance)


def _joined(structures: Sequence[Sequence[TrainingSlice]]) -> _Group:
    """Each structure's version of the same slices, as slices that hold all their contours."""
    template = Shape.from_contours([np.mean([one.boxed for one in own], axis=0) for own in structures])
    slices = [
        replace(versions[0], points=np.concatenate([one.points for one in versions]))
        for versions in zip(*structures, strict=True)
    ]
    return _Group(slices, template)


def _zone(slices: Sequence[TrainingSlice], zone: int) -> _Group:
    """A zone's slices. A structure only a slice or two thick lends it the nearest ones."""
    gaps = np.abs(np.array([one.share for one in slices]) * ZONES - zone - 0.5)
    widest = max(0.5, np.sort(gaps)[1])
    return _joined([[one for one, gap in zip(slices, gaps, strict=True) if gap <= widest]])


def _middle_slices(slices: Sequence[TrainingSlice], cases: int) -> list[TrainingSlice]:
    by_nearness = sorted(slices, key=lambda one: -abs(one.share - 0.5))
    middle = {one.case: one for one in by_nearness if not one.mirrored}
    return [middle[case] for case in range(cases)]
