"""From annotated cases to a model, by any method. `evaluation.workflow` checks the cases first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from weritas.core.card import Card
from weritas.core.cases import Case
from weritas.core.settings import FEW_PATIENTS, MOST_PATCH_EFFORT, Settings
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.locating.locator_training import train_locator
from weritas.locating.paper_start_training import train_paper_start
from weritas.locating.position_prior import PositionPrior
from weritas.locating.presence_training import train_presence
from weritas.methods.plan import TrainingInputs, TrainingPlan
from weritas.methods.registry import METHODS, method_named
from weritas.parallel import Task, Tick, run_tasks
from weritas.progress import Progress, part, silent
from weritas.training.breasts import breast_models, why_afresh
from weritas.training.inheriting import inheritance
from weritas.training.interior import adds_interior, interior_notes, interior_task, with_interior
from weritas.training.lacking import with_every_structure
from weritas.training.reuse import read_cases, resized, reusable, training_fraction
from weritas.training_data.examples import PreparedExample, prepared_example, typical_extent
from weritas.training_data.survey import Survey
from weritas.training_data.symmetry import find_mirror
from weritas.wording import counted, listed

# Dice of the training shapes with their own masks. Real organs reach over 0.9; one of two equal pieces, 0.67.
_POOR_REPRESENTATION = 0.85
_LEAST_REPRESENTATION = 0.7
MAX_EDGE_SECTION = 0.15  # A ball that is cut there has lost under 1% of its volume.
_ONE_PATIENT_EFFORT = 0.15
_GUESSING_EFFORT = 0.3
_DRAFT_EFFORT = {2: 0.02, 3: 0.1}


def train(
    cases: Sequence[Case],
    *,
    method: str | None = None,
    settings: Settings = Settings(),
    seed: int = 0,
    jobs: int | None = None,
    earlier: Model | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a model. The same cases and seed give the same model, whatever `jobs` (None: every core).

    The networks of an `earlier` model go on learning. Shapes and texture statistics are learned afresh,
    unless it knows more patients than the cases show: see `inheriting`.
    If the cases only add structures inside its own, just those are learned.
    """
    (model,) = train_in_stages(
        cases,
        method=method,
        settings=settings,
        seed=seed,
        jobs=jobs,
        earlier=earlier,
        progress=progress,
        draft=False,
    )
    return model


def train_in_stages(
    cases: Sequence[Case],
    *,
    method: str | None = None,
    settings: Settings = Settings(),
    seed: int = 0,
    jobs: int | None = None,
    earlier: Model | None = None,
    progress: Progress = silent,
    draft: bool = True,
) -> Iterator[Model]:
    """The model of `train`, after a `draft` of little effort. The draft's card states that effort."""
    chosen = method_named(method)
    if not cases:
        raise WeritasError("There is no case to learn from.")
    if seed < 0:
        raise WeritasError(f"The seed must be 0 or more, not {seed}.")
    if settings.pretrained and "pretrained" not in chosen.settings:
        able = [own.name for own in METHODS.values() if "pretrained" in own.settings]
        raise WeritasError(f"A pretrained network needs the method {listed(able)}.")
    progress("Reading the cases", 0.0)
    survey, fingerprints = read_cases(cases)
    fraction, notes = 1.0, []
    if earlier and earlier.reads_whole_scan:
        if not (reason := why_afresh(survey, chosen.name)):
            yield from breast_models(
                earlier, cases, survey, fingerprints, settings, seed, jobs, progress, draft
            )
            return
        earlier, notes = None, [reason]
    if survey.incomplete:
        quick = replace(settings, effort=min(settings.effort, _GUESSING_EFFORT), pretrained=False)
        first_part, progress = part(progress, 0, 0.25), part(progress, 0.25, 1)
        learn = partial(train, method=method, settings=quick, seed=seed, jobs=jobs, progress=first_part)
        cases, note = with_every_structure(cases, survey, learn)
        survey, fingerprints = read_cases(cases)
        notes.append(note)
    if earlier and not reusable(earlier, survey, len(cases)):
        earlier = None
        notes.append("It was trained afresh, since the earlier model lacks one of its structures.")
    only_interior = bool(earlier and survey.inner and adds_interior(earlier, survey, chosen.name))
    if earlier:
        fraction = training_fraction(earlier, fingerprints)
        # Its networks read scans at its own scales. Those of its first few cases must not stay for good.
        if only_interior or not earlier.card.knows_little:
            survey = replace(survey, scales=earlier.scales)

    def prepared(case: Case, _: Tick) -> PreparedExample:
        return prepared_example(case, survey)

    examples = run_tasks(
        [partial(prepared, case) for case in cases], jobs, "Preparing the scans", part(progress, 0.02, 0.05)
    )
    mirror, start = find_mirror(examples, settings.mirror), chosen.start(settings)
    notes += interior_notes(examples, survey)
    if earlier and only_interior:
        task = interior_task(examples, survey, mirror, settings, seed, earlier, fraction)
        run_tasks([task], jobs, "Learning the inner structures", part(progress, 0.05, 1))
        yield with_interior(earlier, survey, task.outcome, notes)
        return
    inherited = earlier and inheritance(earlier, examples, fingerprints, chosen.name)
    if inherited:
        fraction *= inherited.fraction
    elif earlier:
        # What a draft has not yet learned of its cases is still to be learned.
        fraction = max(fraction, 1 - earlier.card.settings.effort / settings.effort)
        if earlier.card.knows_little:
            earlier = resized(earlier, typical_extent(examples))
    patients, others = len({case.patient for case in cases}), inherited.patients if inherited else 0
    full = replace(settings, effort=_useful_effort(settings, patients + others))
    outliner = earlier.placed_outliner if earlier else None
    inputs = TrainingInputs(
        chosen.name, examples, survey, full, start, mirror, seed, jobs, outliner, fraction, patients + others
    )
    plan = chosen.plan(inputs, part(progress, 0.05, 0.13))
    notes += _representation_notes(survey, plan.representation)
    if earlier:
        learned = counted(earlier.card.cases, "scan")
        notes.append(f"Its networks went on from a model that had learned from {learned}.")
    card = Card(
        method=chosen.name,
        settings=settings,
        seed=seed,
        structures=survey.all_structures,
        dimensions=survey.dimensions,
        plane=survey.plane,
        unit=survey.unit,
        phase=survey.phase,
        cases=len(cases),
        patients=patients,
        representation=plan.representation,
        notes=tuple(notes),
        terms=f"{earlier.card.terms if earlier else ''} {plan.terms}".strip(),
        fingerprints=fingerprints,
        retrained=earlier is not None,
        earlier_patients=others,
        knows_little=patients + others <= FEW_PATIENTS,
    )
    brief, begun = _DRAFT_EFFORT[survey.dimensions], 0.13
    if draft and not inherited and full.effort * fraction > 2 * brief:
        first, begun = replace(card, settings=replace(settings, effort=brief)), 0.2
        yield _learned(first, brief, inputs, plan, earlier, part(progress, 0.13, begun))
    model = _learned(card, full.effort, inputs, plan, earlier, part(progress, begun, 1))
    yield inherited.kept_in(model) if inherited else model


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
    examples, survey, mirror, settings = (
        inputs.examples,
        inputs.survey,
        inputs.mirror,
        replace(card.settings, effort=effort),
    )
    # A missed organ fails the whole fit, so the locator and the refusal get more than a low effort asks.
    shared = (
        examples,
        mirror,
        min(max(effort, effort**0.5 / 2), MOST_PATCH_EFFORT) * inputs.fraction,
        card.seed,
    )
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
    return Model(
        card,
        survey.scales,
        replace(locator.outcome, prior=prior if card.knows_little else None),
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
