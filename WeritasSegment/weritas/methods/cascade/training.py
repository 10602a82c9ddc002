"""Training the cascade: corresponding shapes, their statistics, and the networks."""

from dataclasses import replace
from functools import partial

import numpy as np

from weritas.arrays import Floats
from weritas.core.settings import FEW_PATIENTS, MOST_PATCH_EFFORT
from weritas.errors import WeritasError
from weritas.features.prepared import Scales
from weritas.methods.cascade.correspondence import corresponding_shapes, representation
from weritas.methods.cascade.outliner import CascadeOutliner, Retries
from weritas.methods.cascade.regressor import Regressor
from weritas.methods.cascade.regressor_training import INPUTS, TrainingData, train_regressor
from weritas.methods.cascade.segmenter import Segmenter
from weritas.methods.cascade.segmenter_training import LEAST_EFFORT, train_segmenter
from weritas.methods.plan import Learning, TrainingInputs, TrainingPlan
from weritas.nn.architectures import Encoder
from weritas.nn.convnext import CREDIT, fetch_encoder
from weritas.parallel import Task, Tick
from weritas.progress import Progress
from weritas.shapes.model import ShapeModel
from weritas.shapes.rounding import compactness, rounded
from weritas.shapes.shape import Shape
from weritas.shapes.smooth_modes import smooth_modes

_PAIR_EFFORT = 2  # from which on there is time for a second network in the regressor
# Further looks and wider restarts find an organ far larger than any that was seen. With many patients they
# gain nothing: see `benchmarks/doubt.py retries`.
_RETRYING_BELOW_PATIENTS = 20
_SMOOTH_MODES = {2: 30, 3: 100}


def plan(inputs: TrainingInputs, progress: Progress) -> TrainingPlan:
    """Match the shapes and learn their statistics. The tasks train the networks."""
    examples, survey, settings, mirror = inputs.examples, inputs.survey, inputs.settings, inputs.mirror
    earlier = inputs.earlier if isinstance(inputs.earlier, CascadeOutliner) else None
    starts, terms = _segmenter_starts(inputs, earlier)
    shapes, landmarks = corresponding_shapes(examples, survey, settings.landmarks, inputs.jobs, progress)
    model = ShapeModel.learn(shapes[0], np.array([shape.points for shape in shapes]), settings.variance)
    invention = _invention(model.mean, inputs.patients)
    model = _with_priors(model, survey.scales, inputs.patients)
    retries = Retries() if inputs.patients < _RETRYING_BELOW_PATIENTS else Retries(passes=1, restarts=0)
    steps = _stage_steps(survey.scales, survey.dimensions)
    untrained = Regressor(
        (), steps, mirror, earlier.regressor.inputs if earlier else INPUTS[survey.dimensions]
    )
    data = TrainingData.of(untrained, model.mean, examples, survey.scales.size, shapes, invention)

    def learn_segmenter(start: Segmenter | Encoder | None, effort: float, tick: Tick) -> Segmenter:
        if isinstance(start, Segmenter) and effort < settings.effort:
            return start
        effort *= inputs.fraction if isinstance(start, Segmenter) else 1
        return train_segmenter(examples, survey.scales, mirror, effort, inputs.seed, start, tick)

    def learning(effort: float) -> Learning:
        before = earlier.regressor.networks if earlier else ()
        own = min(effort, MOST_PATCH_EFFORT) * (inputs.fraction / len(before) if before else 1)
        # Where a volume gets no U-Net, that time goes to a second network.
        paired = effort >= (LEAST_EFFORT if survey.dimensions == 3 and not starts else _PAIR_EFFORT)
        networks = [
            Task(partial(train_regressor, data, own, start, np.random.default_rng([inputs.seed, 2, n])), True)
            for n, start in enumerate(before or [None] * (1 + paired))
        ]
        # A U-Net takes too long for a draft, which has only those that are there already.
        segmenters = [
            Task(partial(learn_segmenter, start, effort), long=True)
            for start in starts
            if effort == settings.effort or isinstance(start, Segmenter)
        ]

        def outliner(_: Progress) -> CascadeOutliner:
            regressor = replace(untrained, networks=tuple(task.outcome for task in networks))
            small, deep = [*(task.outcome for task in segmenters), None, None][:2]
            return CascadeOutliner(model, regressor, landmarks, small, deep, retries)

        return Learning([*reversed(segmenters), *networks], outliner)

    return TrainingPlan(representation(examples, shapes), learning, terms)


def _with_priors(model: ShapeModel, scales: Scales, patients: int) -> ShapeModel:
    """They stand in for the shapes and sizes that more patients would have shown."""
    mean, freedom = model.mean, float(np.interp(patients, [1, FEW_PATIENTS], [2, 1]))
    dimensions, few = mean.points.shape[1], patients <= FEW_PATIENTS
    count = _SMOOTH_MODES[dimensions] * len(mean.parts())
    return replace(
        model.with_modes(freedom * smooth_modes(mean, scales.size, scales.thickness, count)),
        mean=rounded(mean, patients**-0.5) if few and dimensions == 3 else mean,
        scale_spread=(2 if few else 1) * model.scale_spread,
    )


def _invention(mean: Shape, patients: int) -> float:
    """The strength of `with_other_tissues`, which takes the organ for a ball."""
    if mean.points.shape[1] == 2 or patients > FEW_PATIENTS:
        return 0
    return min(map(compactness, mean.parts())) / patients ** (1 / 3)


def _segmenter_starts(
    inputs: TrainingInputs, earlier: CascadeOutliner | None
) -> tuple[list[Segmenter | Encoder | None], str]:
    """What the small U-Net and the deep one start from, if the model gets them; and any credit due."""
    small, deep = (earlier.segmenter, earlier.deep_segmenter) if earlier else (None, None)
    possible = inputs.survey.dimensions == 3 and inputs.settings.effort >= LEAST_EFFORT
    if inputs.settings.pretrained and not possible:
        raise WeritasError(
            "A pretrained network needs volumes rather than single slices, "
            f"and an effort of {LEAST_EFFORT} or more."
        )
    if deep:
        return [small, deep], ""
    if inputs.settings.pretrained:
        return [small, fetch_encoder()], CREDIT
    # From a few patients, the patches alone do as well.
    return [small] if small or (possible and inputs.patients > FEW_PATIENTS) else [], ""


def _stage_steps(scales: Scales, dimensions: int) -> Floats:
    """`(stages,)`, mm: from a step that reaches past the locator's errors to one that resolves the edge."""
    finest = max(min(scales.thickness / 5, scales.size / (36 if dimensions == 3 else 90)), 0.8 * scales.pixel)
    coarsest = max(scales.size / 15, 2 * finest)
    return np.geomspace(coarsest, finest, 3 if coarsest < 5 * finest else 4)
