"""Measuring methods on patients that they did not learn from. The cases have passed the checks."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from weritas.core.cases import Case
from weritas.core.labels import Labels
from weritas.core.settings import Settings
from weritas.describe import structure_title
from weritas.errors import WeritasError
from weritas.evaluation.folds import Fold, is_truth
from weritas.evaluation.metrics import counterparts
from weritas.evaluation.outcomes import ScoredCase, fitted_outcome, read_outcome
from weritas.evaluation.results import SECOND_READER, Evaluation
from weritas.fitting.model import Model
from weritas.methods.registry import DEFAULT_METHOD, READY_ONLY, method_named
from weritas.model_file.archive import as_model
from weritas.parallel import Tick, run_tasks
from weritas.progress import Progress, part
from weritas.shapes.drawn_slices import with_drawn_slices
from weritas.training.checks import CheckedCases
from weritas.training.fingerprints import fingerprint
from weritas.training.train import train
from weritas.wording import counted, named_cases

# Each fold in training holds its own samples, and a laptop has more cores than memory for them.
_FOLDS_AT_ONCE = 4
_TRAINING_FRACTION = 0.85


def cross_validate(
    cases: CheckedCases,
    folds: Sequence[Fold],
    *,
    methods: Sequence[str],
    column: str,
    settings: Settings,
    seed: int,
    jobs: int | None,
    second_reader: Sequence[Case],
    keep_models: bool,
    progress: Progress,
) -> Evaluation:
    """Train and test each method on each fold. `column` is where the folds came from, if from one."""
    # The ready breast has seen no real scan, so a fold may go on from it.
    ready = {name: as_model(name) for name in methods if name in READY_ONLY}
    names = list(
        dict.fromkeys(n if n in ready else method_named(n).name for n in methods or [DEFAULT_METHOD])
    )
    outcomes = [
        outcome for fold in folds for outcome in _second_outcomes(fold.test, second_reader, fold.name)
    ]

    def trained(method: str, fold: Fold, cores: int | None, tick: Tick) -> tuple[Model, float]:
        started = time.perf_counter()
        model = train(
            fold.training,
            method=None if method in ready else method,
            earlier=ready.get(method),
            settings=settings,
            seed=seed,
            jobs=cores,
            progress=lambda _, done: tick(done),
        )
        return model, time.perf_counter() - started

    runs = [(method, fold) for method in names for fold in folds]
    workers = jobs or min(os.cpu_count() or 1, _FOLDS_AT_ONCE)
    models = {}
    seconds: dict[str, list[float]] = {}
    for first in range(0, len(runs), workers):
        # Whole folds side by side keep every core busy. One that is left over takes all the cores itself.
        batch = runs[first : first + workers]
        own = part(progress, first / len(runs), (first + len(batch)) / len(runs))
        tasks = [partial(trained, *run, jobs if len(batch) == 1 else 1) for run in batch]
        finished = run_tasks(tasks, workers, "Training the folds", part(own, 0, _TRAINING_FRACTION))
        # One fit at a time, so that its seconds are what a user would wait.
        for (method, fold), (model, took) in zip(batch, finished, strict=True):
            outcomes += _tested(
                model, fold.test, fold.name, part(own, _TRAINING_FRACTION, _TRAINING_FRACTION)
            )
            seconds.setdefault(method, []).append(took)
            if keep_models or fold is folds[0]:
                models[method, fold.name] = model
    ranks = [*names, SECOND_READER]
    order = {case.name: index for index, case in enumerate(cases)}
    outcomes.sort(key=lambda outcome: (ranks.index(outcome.method), order[outcome.case.name]))
    by_patient = not cases.without_patient
    source = f", from the column '{column}'" if column else ""
    design = f"Cross-validation in {counted(len(folds), 'fold')}, split by "
    design += f"patient{source}." if by_patient else f"case{source}. {_unknown_patients(cases)}"
    grid = outcomes[0].case.load().scan.grid
    return Evaluation(outcomes, grid, design, models, seconds, _notes(cases), by_patient)


def hold_out(
    model: Model, cases: CheckedCases, second_reader: Sequence[Case], progress: Progress
) -> Evaluation:
    """Test a finished model on every case that counts as truth."""
    test = [case for case in cases if is_truth(case)]
    if not test:
        raise WeritasError("No case has a drawn outline to measure against. A model's does not count.")
    second = _second_outcomes(test, second_reader, "")
    outcomes = _tested(model, test, "", progress) + second
    design = "One finished model, not trained here. The figures are fair only for patients that it never saw."
    models = {(model.card.method, ""): model}
    first = test[0].load()
    notes = [*_notes(cases)]
    structures = first.labels.structures
    for structure, match in zip(structures, counterparts(model.card.structures, structures), strict=True):
        if match is None:
            notes.append(
                f"The model has no {structure_title(structure)}, which scores 0. Choose with --label."
            )
    known = model.card.fingerprints
    if known and (seen := [case.name for case in test if fingerprint(case.load()) in known]):
        notes.append(f"The model learned from {named_cases(seen)}, so these figures flatter it.")
    grid = first.scan.grid
    return Evaluation(
        outcomes, grid, design, models, notes=tuple(notes), by_patient=not cases.without_patient
    )


def _tested(model: Model, cases: Sequence[Case], fold: str, progress: Progress) -> list[ScoredCase]:
    outcomes = []
    for number, case in enumerate(cases, 1):
        outcomes.append(fitted_outcome(case, model, fold))
        progress(f"Outlined {case.name}", number / len(cases))
    return outcomes


def _second_outcomes(cases: Sequence[Case], reader: Sequence[Case], fold: str) -> list[ScoredCase]:
    again = {case.name: case for case in reader}
    outcomes = [
        read_outcome(
            case, *_as_both_drew(case.load().labels, again[case.name].load().labels), SECOND_READER, fold
        )
        for case in cases
        if case.name in again
    ]
    return [outcome for outcome in outcomes if outcome.scores]


def _as_both_drew(truth: Labels, second: Labels) -> tuple[Labels, Labels]:
    """With the truth known only where the second reader drew too."""
    second = with_drawn_slices(second)
    slices, unannotated = dict(truth.annotated_slices), list(truth.unannotated)
    for own, index in zip(truth.structures, counterparts(second.structures, truth.structures), strict=True):
        if index is not None and (theirs := second.annotated_slices.get(second.structures[index].name)):
            slices[own.name] = tuple(one for one in theirs if one in slices.get(own.name, theirs))
            unannotated += [] if slices[own.name] else [own.name]
    return replace(truth, annotated_slices=slices, unannotated=tuple(unannotated)), second


def _unknown_patients(cases: CheckedCases) -> str:
    return (
        f"The patient of {counted(len(cases.without_patient), 'case')} is unknown, "
        "so the figures are too high if any two are of one person."
    )


def _notes(cases: CheckedCases) -> tuple[str, ...]:
    notes = []
    if proposed := sum(not is_truth(case) for case in cases):
        notes.append(f"Not scored, since a model made their outlines: {counted(proposed, 'case')}.")
    if sparse := [case.name for case in cases if case.name in cases.sparse and is_truth(case)]:
        notes.append(f"Scored on the drawn slices alone, with no size error or range: {named_cases(sparse)}.")
    return tuple(notes)
