"""Training the papers' methods, on single slices or on volumes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from weritas.arrays import Floats
from weritas.core.settings import Settings
from weritas.features.prepared import Scales
from weritas.geometry.mirror import Mirror
from weritas.methods.contours.branch_training import as_structures, branches_of, mirror_of
from weritas.methods.contours.branches import Branch
from weritas.methods.contours.classifier_training import train_refiner
from weritas.methods.contours.scorer_training import train_discs, train_profiles
from weritas.methods.contours.slice_model import SliceModel
from weritas.methods.contours.slice_outliner import SliceOutliner
from weritas.methods.contours.stack_outliner import StackOutliner
from weritas.methods.contours.start_training import start_of
from weritas.methods.contours.track_training import train_track
from weritas.methods.contours.training_slices import TrainingSlice, draws_of, start_error, trace
from weritas.parallel import Tick, run_tasks
from weritas.progress import Progress, part
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape
from weritas.training_data.examples import PreparedExample, Survey

DRAWS = 240  # slices that each level of each zone learns from, at an effort of 1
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
    beside: Sequence[Callable[[Tick], Any]],
) -> tuple[list[Any], SliceOutliner | StackOutliner, tuple[float, ...]]:
    """The outcomes of the tasks `beside`, which share the cores; the outliner; how well its shapes fit."""
    single, placed = common.dimensions == 2, any(example.outlines for example in examples)
    structures = range(len(common.structures))
    branches = [Branch(structure) for structure in structures]
    if not single and not placed:
        branches = [branch for structure in structures for branch in branches_of(examples, structure)]
        examples = [as_structures(example, branches) for example in examples]
    # Which landmark is which in a mirror image is unknown where the user placed them.
    usable = mirror and mirror.axis == common.dimensions - 1 and not (settings.as_written or placed)
    mirror = mirror_of(branches, mirror) if mirror and usable else None

    named = [common.structures[branch.structure] for branch in branches]
    tracing = [partial(trace, examples, named, index, settings, mirror) for index in range(len(branches))]
    traced = run_tasks(tracing, jobs, "Placing landmarks", part(progress, 0, 0.1))
    owners = np.array([branch.structure for branch in branches])
    dice = np.bincount(owners, [own.representation for own in traced]) / np.bincount(owners)
    size, locating = traced[0].size, _START_ERRORS[start_of(method, settings)]

    if single:
        groups = [_joined([own.slices for own in traced])]
    else:
        groups = [_zone(own.slices, zone) for own in traced for zone in range(ZONES)]
    pixels = level_pixels(common.scales, settings.levels)
    tasks = _tasks(groups, pixels, size, method, settings, seed)
    learning = part(progress, 0.1, 1 if single else 0.92)
    outcomes = run_tasks([*beside, *tasks.values()], jobs, "Learning the boundary", learning)
    other, learned = outcomes[: len(beside)], dict(zip(tasks, outcomes[len(beside) :], strict=True))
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
        error, landmarks = (
            start_error(boxed - boxed.mean(axis=0), locating),
            [own.landmarks for own in traced],
        )
        outliner = SliceOutliner(models[0], boxed.mean(axis=0), size, error, tuple(landmarks))
        return other, outliner, tuple(dice.tolist())

    following = [
        partial(train_track, examples, own, branch, models[n * ZONES :][:ZONES], locating, settings.effort)
        for n, (own, branch) in enumerate(zip(traced, branches, strict=True))
    ]
    tracks = run_tasks(following, jobs, "Learning the ends", part(progress, 0.92, 1))
    middles = _joined([_middle_slices(own.slices, len(examples)) for own in traced])
    template = replace(middles.template, owner=owners[middles.template.owner])
    shown = _shape_model(replace(middles, template=template), settings)
    return other, StackOutliner(tuple(tracks), shown), tuple(dice.tolist())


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
