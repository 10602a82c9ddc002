"""From annotated cases to a model, by any method. `evaluation.workflow` checks the cases first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from weritas.core.card import Card
from weritas.core.cases import Case
from weritas.core.settings import FEW_PATIENTS, MOST_PATCH_EFFORT, Settings
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.geometry.mirror import Mirror
from weritas.locating.locator_training import train_locator
from weritas.locating.paper_start_training import train_paper_start
from weritas.locating.position_prior import PositionPrior
from weritas.locating.presence_training import train_presence
from weritas.locating.start_choice import StartChoice
from weritas.methods.plan import TrainingInputs, TrainingPlan
from weritas.parallel import Task, Tick, run_tasks
from weritas.progress import Progress, part
from weritas.training.breasts import breast_models, why_afresh
from weritas.training.inheriting import inheritance
from weritas.training.interior import adds_interior, interior_notes, interior_task, with_interior
from weritas.training.lacking import with_every_structure
from weritas.training.request import Request
from weritas.training.reuse import AFRESH_FOR_A_STRUCTURE, read_cases, resized, reusable, training_fraction
from weritas.training_data.examples import PreparedExample, prepared_example, typical_extent
from weritas.training_data.survey import Survey
from weritas.training_data.symmetry import find_mirror
from weritas.wording import counted

# Dice of the training shapes with their own masks. Real organs reach over 0.9; one of two equal pieces, 0.67.
_POOR_REPRESENTATION = 0.85
_LEAST_REPRESENTATION = 0.7
MAX_EDGE_SECTION = 0.15  # A ball that is cut there has lost under 1% of its volume.
_ONE_PATIENT_EFFORT = 0.15
_GUESSING_EFFORT = 0.3
_DRAFT_EFFORT = {2: 0.02, 3: 0.1}


@dataclass(frozen=True, eq=False)
class _Material:
    """The cases, ready to be learned from. `notes` are for the card."""

    survey: Survey
    fingerprints: tuple[str, ...]
    examples: Sequence[PreparedExample]
    mirror: Mirror | None
    notes: tuple[str, ...]


def train(cases: Sequence[Case], **options: Any) -> Model:
    """The finished model, for the `options` of a `Request`."""
    (model,) = models(cases, Request(**options), draft=False)
    return model


def models(cases: Sequence[Case], request: Request, *, draft: bool) -> Iterator[Model]:
    """The finished model, after any `draft` of little effort. The draft's card states that effort.

    The networks of an earlier model go on learning. If the cases only add structures inside its own, just
    those are learned.
    """
    if not cases:
        raise WeritasError("There is no case to learn from.")
    request.progress("Reading the cases", 0.0)
    survey, fingerprints = read_cases(cases)
    earlier, method, notes = request.earlier, request.chosen.name, []
    if earlier and earlier.reads_whole_scan:
        if not (reason := why_afresh(survey, method)):
            yield from breast_models(earlier, cases, survey, fingerprints, request, draft)
            return
        earlier, notes = None, [reason]
    if survey.incomplete:
        cases, note = with_every_structure(cases, survey, partial(_guessing_model, request.part(0, 0.25)))
        request, notes = request.part(0.25, 1), [*notes, note]
        survey, fingerprints = read_cases(cases)
    if earlier and not reusable(earlier, survey, len(cases)):
        earlier, notes = None, [*notes, AFRESH_FOR_A_STRUCTURE]
    only_interior = earlier and survey.inner and adds_interior(earlier, survey, method)
    # Its networks read scans at its own scales. Those of its first few cases must not stay for good.
    if earlier and (only_interior or not earlier.card.knows_little):
        survey = replace(survey, scales=earlier.scales)

    examples = _prepared(cases, survey, request.part(0.02, 0.05))
    mirror = find_mirror(examples, request.settings.mirror)
    material = _Material(survey, fingerprints, examples, mirror, (*notes, *interior_notes(examples, survey)))
    if earlier and only_interior:
        yield _with_inner_structures(earlier, material, request.part(0.05, 1))
    else:
        yield from _whole_models(earlier, material, request, draft)


def _guessing_model(request: Request, cases: Sequence[Case]) -> Model:
    """A quick one, to outline what other cases lack."""
    quick = replace(request.settings, effort=min(request.settings.effort, _GUESSING_EFFORT), pretrained=False)
    (model,) = models(cases, replace(request, settings=quick, earlier=None), draft=False)
    return model


def _prepared(cases: Sequence[Case], survey: Survey, request: Request) -> list[PreparedExample]:
    def prepared(case: Case, _: Tick) -> PreparedExample:
        return prepared_example(case, survey)

    tasks = [partial(prepared, case) for case in cases]
    return run_tasks(tasks, request.jobs, "Preparing the scans", request.progress)


def _with_inner_structures(earlier: Model, material: _Material, request: Request) -> Model:
    survey, fraction = material.survey, training_fraction(earlier, material.fingerprints)
    task = interior_task(
        material.examples, survey, material.mirror, request.settings, request.seed, earlier, fraction
    )
    run_tasks([task], request.jobs, "Learning the inner structures", request.progress)
    return with_interior(earlier, survey, task.outcome, material.notes)


def _whole_models(
    earlier: Model | None, material: _Material, request: Request, draft: bool
) -> Iterator[Model]:
    """Shapes and texture statistics are learned afresh, unless `earlier` leaves an inheritance."""
    settings, chosen, progress, examples = (
        request.settings,
        request.chosen,
        request.progress,
        material.examples,
    )
    fraction = training_fraction(earlier, material.fingerprints) if earlier else 1.0
    inherited = earlier and inheritance(earlier, examples, material.fingerprints, chosen.name)
    if inherited:
        fraction *= inherited.fraction
    elif earlier:
        # What a draft has not yet learned of its cases is still to be learned.
        fraction = max(fraction, 1 - earlier.card.settings.effort / settings.effort)
        if earlier.card.knows_little:
            earlier = resized(earlier, typical_extent(examples))
    others = inherited.patients if inherited else 0
    patients = len({own.patient for own in examples}) + others
    effort = _useful_effort(settings, patients)
    inputs = TrainingInputs(
        method=chosen.name,
        examples=examples,
        survey=material.survey,
        settings=replace(settings, effort=effort),
        start=chosen.start(settings),
        mirror=material.mirror,
        seed=request.seed,
        jobs=request.jobs,
        earlier=earlier.placed_outliner if earlier else None,
        fraction=fraction,
        patients=patients,
    )
    plan = chosen.plan(inputs, part(progress, 0.05, 0.13))
    card = _card(earlier, material, request, plan, others)
    brief, begun = _DRAFT_EFFORT[card.dimensions], 0.13
    if draft and not inherited and effort * fraction > 2 * brief:
        first, begun = replace(card, settings=replace(settings, effort=brief)), 0.2
        yield _learned(first, brief, inputs, plan, earlier, part(progress, 0.13, begun))
    model = _learned(card, effort, inputs, plan, earlier, part(progress, begun, 1))
    yield inherited.kept_in(model) if inherited else model


def _card(
    earlier: Model | None, material: _Material, request: Request, plan: TrainingPlan, earlier_patients: int
) -> Card:
    survey, patients = material.survey, len({own.patient for own in material.examples})
    notes = [*material.notes, *_representation_notes(survey, plan.representation)]
    if earlier:
        learned = counted(earlier.card.cases, "scan")
        notes.append(f"Its networks went on from a model that had learned from {learned}.")
    return Card(
        method=request.chosen.name,
        settings=request.settings,
        seed=request.seed,
        structures=survey.all_structures,
        dimensions=survey.dimensions,
        plane=survey.plane,
        unit=survey.unit,
        phase=survey.phase,
        cases=len(material.examples),
        patients=patients,
        representation=plan.representation,
        notes=tuple(notes),
        terms=f"{earlier.card.terms if earlier else ''} {plan.terms}".strip(),
        fingerprints=material.fingerprints,
        retrained=earlier is not None,
        earlier_patients=earlier_patients,
        knows_little=patients + earlier_patients <= FEW_PATIENTS,
    )


def _useful_effort(settings: Settings, patients: int) -> float:
    """Networks soon learn a patient or two by heart, and then do worse on others."""
    if patients >= FEW_PATIENTS or settings.pretrained:
        return settings.effort
    fraction = np.interp(patients, [1, FEW_PATIENTS], [_ONE_PATIENT_EFFORT, 1])
    return max(float(fraction) * settings.effort, min(settings.effort, _ONE_PATIENT_EFFORT))


def _learned(
    card: Card,
    effort: float,
    inputs: TrainingInputs,
    plan: TrainingPlan,
    earlier: Model | None,
    progress: Progress,
) -> Model:
    """The slow part, at that `effort`."""
    examples, survey, mirror = inputs.examples, inputs.survey, inputs.mirror
    settings = replace(card.settings, effort=effort)
    # A missed organ fails the whole fit, so the locator and the refusal get more than a low effort asks.
    finding = min(max(effort, effort**0.5 / 2), MOST_PATCH_EFFORT) * inputs.fraction
    shared = examples, mirror, finding, card.seed
    locator = Task(partial(train_locator, *shared, earlier.locator if earlier else None))
    known = earlier.presence if earlier else None
    # The texture of the earlier patients is known only to the earlier model.
    presence = Task((lambda _: known) if card.earlier_patients else partial(train_presence, *shared, known))
    interior = (
        interior_task(examples, survey, mirror, settings, card.seed, earlier, inputs.fraction)
        if survey.inner
        else None
    )
    learning = plan.learning(effort)
    tasks: list[Task[Any]] = [locator, presence, *learning.tasks, *filter(None, [interior])]
    tasks.sort(key=lambda task: not task.long)
    run_tasks(tasks, inputs.jobs, "Learning the boundary", part(progress, 0, 0.94))
    outliner = learning.outliner(part(progress, 0.94, 1))
    progress("Finishing", 1.0)
    images, boxes = [own.image.raster for own in examples], np.array([own.box for own in examples])
    prior = PositionPrior.learn(images, boxes, card.patients)
    choice = StartChoice.for_patients(card.patients)
    return Model(
        card,
        survey.scales,
        replace(locator.outcome, prior=prior, start_choice=choice) if card.knows_little else locator.outcome,
        presence.outcome,
        outliner,
        survey.overlapping,
        train_paper_start(examples, inputs.start),
        confines=True,
        interior=interior.outcome if interior else None,
        max_edge_section=MAX_EDGE_SECTION,
    )


def _representation_notes(survey: Survey, representation: Sequence[float]) -> list[str]:
    """A note for each structure that its shapes match poorly, or an error if they do not match it at all."""
    notes = []
    for structure, dice in zip(survey.structures, representation, strict=True):
        match = f"its shapes match their own masks with a Dice of only {dice:.2f}."
        if dice < _LEAST_REPRESENTATION:
            raise WeritasError(
                f"A shape model cannot learn structure '{structure.name}': {match} Outline it on every slice "
                "that shows it, give separate pieces labels of their own, and use enough landmarks."
            )
        if dice < _POOR_REPRESENTATION:
            notes.append(f"Structure '{structure.name}' is too variable for a shape model: {match}")
    return notes
