"""Training the papers' methods, on single slices or on volumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from weritas.arrays import Floats
from weritas.core.settings import Settings
from weritas.features.prepared import Scales
from weritas.methods.contours.branch_training import as_structures, branches_of, mirror_of
from weritas.methods.contours.branches import Branch
from weritas.methods.contours.classifier_training import train_refiner
from weritas.methods.contours.classifiers import Refiner
from weritas.methods.contours.discs import DiscScorer
from weritas.methods.contours.profiles import ProfileScorer
from weritas.methods.contours.scorer_training import train_discs, train_profiles
from weritas.methods.contours.slice_model import SliceModel
from weritas.methods.contours.slice_outliner import SliceOutliner
from weritas.methods.contours.stack_outliner import StackOutliner
from weritas.methods.contours.track_training import train_track
from weritas.methods.contours.training_slices import (
    SampledSlice,
    TrainingSlice,
    sampled_slices,
    start_error,
    trace,
)
from weritas.methods.plan import Learning, TrainingInputs, TrainingPlan
from weritas.parallel import Task, Tick, run_tasks
from weritas.progress import Progress
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape

DRAWS = 240  # slices that each level of each section learns from, at an effort of 1
SECTIONS = 3
_LEAST_DRAWS = 12
# How far off each start's box is, as a fraction of its size.
_START_ERRORS = {"learned": 0.05, "template": 0.15, "centre": 0.4}
_Scorers = tuple[list[Task[DiscScorer | ProfileScorer]], Task[Refiner] | None]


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


def plan(inputs: TrainingInputs, progress: Progress) -> TrainingPlan:
    """Place landmarks on every slice. The tasks train the scorers."""
    examples, common, settings, mirror = inputs.examples, inputs.survey, inputs.settings, inputs.mirror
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
    traced = run_tasks(tracing, inputs.jobs, "Placing landmarks", progress)
    owners = np.array([branch.structure for branch in branches])
    dice = np.bincount(owners, [own.representation for own in traced]) / np.bincount(owners)
    size, box_error = traced[0].size, _START_ERRORS[inputs.start]

    if single:
        groups = [_joined([own.slices for own in traced])]
    else:
        groups = [_section(own.slices, section) for own in traced for section in range(SECTIONS)]
    pixels = level_pixels(common.scales, settings.levels)

    def outliner(
        scorers: Sequence[_Scorers], effort: float, progress: Progress
    ) -> SliceOutliner | StackOutliner:
        models = [
            SliceModel(
                _shape_model(group, settings),
                tuple(task.outcome for task in levels),
                refiner.outcome if refiner else None,
            )
            for group, (levels, refiner) in zip(groups, scorers, strict=True)
        ]
        if single:
            boxed = np.array([one.boxed for one in groups[0].slices])
            error = start_error(boxed - boxed.mean(axis=0), box_error)
            return SliceOutliner(
                models[0], boxed.mean(axis=0), size, error, tuple(t.landmarks for t in traced)
            )
        following = [
            partial(train_track, examples, own, branch, models[n * SECTIONS :][:SECTIONS], box_error, effort)
            for n, (own, branch) in enumerate(zip(traced, branches, strict=True))
        ]
        tracks = run_tasks(following, inputs.jobs, "Learning the ends", progress)
        middles = _joined([_middle_slices(own.slices, len(examples)) for own in traced])
        template = replace(middles.template, structure_index=owners[middles.template.structure_index])
        return StackOutliner(tuple(tracks), _shape_model(replace(middles, template=template), settings))

    def learning(effort: float) -> Learning:
        scorers = [_scorer_tasks(inputs, group, n, pixels, size, effort) for n, group in enumerate(groups)]
        # The finest levels take longest, so they go first.
        tasks = [levels[level] for level in reversed(range(len(pixels))) for levels, _ in scorers]
        refiners = [refiner for _, refiner in scorers if refiner]
        return Learning([*tasks, *refiners], partial(outliner, scorers, effort))

    return TrainingPlan(tuple(dice.tolist()), learning)


def _scorer_tasks(
    inputs: TrainingInputs, group: _Group, index: int, pixels: Floats, size: float, effort: float
) -> _Scorers:
    """The task of each level of group `index`, and that of its refiner. Each has its own random numbers."""
    scorer, _, refinement = inputs.method.partition("+")
    settings = inputs.settings
    count = max(_LEAST_DRAWS, round(DRAWS * effort))

    def samples(level: int) -> tuple[list[SampledSlice], np.random.Generator]:
        random = np.random.default_rng([inputs.seed, 2, index, level])
        return sampled_slices(group.slices, count, size, settings.as_written, random), random

    def learn_level(level: int, tick: Tick) -> DiscScorer | ProfileScorer:
        (draws, random), pixel = samples(level), float(pixels[level])
        if scorer == "profile":
            return train_profiles(draws, group.template, pixel, settings)
        return train_discs(draws, group.template, pixel, scorer, settings, random, tick)

    def learn_refiner(tick: Tick) -> Refiner:
        draws, random = samples(len(pixels))
        return train_refiner(draws, group.template, float(pixels[-1]), refinement, settings, random, tick)

    levels = [Task(partial(learn_level, level)) for level in range(len(pixels))]
    return levels, Task(learn_refiner) if refinement else None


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


def _section(slices: Sequence[TrainingSlice], section: int) -> _Group:
    """A section's slices. A structure only a slice or two thick lends it the nearest ones."""
    gaps = np.abs(np.array([one.height for one in slices]) * SECTIONS - section - 0.5)
    widest = max(0.5, *np.sort(gaps)[:2])
    return _joined([[one for one, gap in zip(slices, gaps, strict=True) if gap <= widest]])


def _middle_slices(slices: Sequence[TrainingSlice], cases: int) -> list[TrainingSlice]:
    by_nearness = sorted(slices, key=lambda one: -abs(one.height - 0.5))
    middle = {one.case: one for one in by_nearness if not one.mirrored}
    return [middle[case] for case in range(cases)]
