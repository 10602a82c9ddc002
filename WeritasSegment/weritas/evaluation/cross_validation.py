"""Measuring methods on patients that they did not learn from."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from tempfile import gettempdir

from weritas.core.cases import Case
from weritas.core.settings import Settings, checked_method
from weritas.errors import WeritasError
from weritas.evaluation.folds import Fold, is_truth, split
from weritas.evaluation.outcomes import Outcome, fitted_outcome, read_outcome
from weritas.evaluation.results import SECOND_READER, Evaluation
from weritas.fitting.model import Model
from weritas.progress import Progress, part, silent
from weritas.training.checks import check_cases, require_trainable, with_repeats_joined
from weritas.training.train import train
from weritas.wording import counted

# Each fold in training holds its own samples, and a laptop has more cores than memory for them.
_FOLDS_AT_ONCE = 4
_TRAINING_SHARE = 0.85


def evaluate(
    cases: Sequence[Case],
    *,
    methods: Sequence[str] | str = (),
    folds: int | str | Sequence[Fold] | None = None,
    settings: Settings = Settings(),
    seed: int = 0,
    jobs: int | None = None,
    second_reader: Sequence[Case] = (),
    keep_models: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Cross-validate methods on the same folds, split by patient.

    Args:
        methods: none means the default one.
        folds: a number, a column of `cases.csv`, or folds of your own. None is ten, or one for each patient.
        jobs: how many cores to use; by default all. The results do not depend on it.
        second_reader: some of the same cases, by name, as another person outlined them.
        keep_models: keep every fold's model, and not only each method's first.
    """
    asked = [methods] if isinstance(methods, str) else methods
    names: list[str | None] = list(dict.fromkeys(map(checked_method, asked)))
    findings = check_cases(cases, part(progress, 0, 0))
    require_trainable(findings)
    cases = with_repeats_joined(cases, findings)
    made = split(cases, folds, seed) if folds is None or isinstance(folds, int | str) else _checked(folds)
    second = [outcome for fold in made for outcome in _second_outcomes(fold.test, second_reader, fold.name)]
    tasks = [
        _Task(method, fold, settings, seed, keep_models or fold is made[0])
        for method in names or [None]
        for fold in made
    ]
    outcomes: list[Outcome] = []
    models = {}
    seconds: dict[str, list[float]] = {}
    order = {case.name: index for index, case in enumerate(cases)}
    for task, (tested, model, took) in zip(tasks, _run(tasks, jobs, progress), strict=True):
        # Cases come back from other processes as copies, with all their voxels if they were in memory.
        outcomes += [
            replace(outcome, case=case) for outcome, case in zip(tested, task.fold.test, strict=True)
        ]
        seconds.setdefault(tested[0].method, []).append(took)
        if model is not None:
            models[tested[0].method, task.fold.name] = model
    ranks = [*seconds, SECOND_READER]
    outcomes = sorted(outcomes + second, key=lambda o: (ranks.index(o.method), order.get(o.case.name, 0)))
    source = f", from the column '{folds}'" if isinstance(folds, str) else ""
    design = f"Cross-validation in {counted(len(made), 'fold')}, split by patient{source}."
    return Evaluation(outcomes, outcomes[0].case.load().scan.grid, design, models, seconds, _notes(cases))


def evaluate_model(
    model: Model, cases: Sequence[Case], *, second_reader: Sequence[Case] = (), progress: Progress = silent
) -> Evaluation:
    """Measure a finished model. The figures are fair only for patients that it did not learn from."""
    test = [case for case in cases if is_truth(case)]
    if not test:
        raise WeritasError("None of the cases has a drawn or corrected outline to measure against.")
    second = _second_outcomes(test, second_reader, "")
    outcomes = _tested(model, test, "", progress)
    design = "One finished model, not trained here. The figures are fair only for patients that it never saw."
    models = {(model.card.method, ""): model}
    return Evaluation(outcomes + second, test[0].load().scan.grid, design, models, notes=_notes(cases))


_Finished = tuple[list[Outcome], Model | None, float]


@dataclass(frozen=True, eq=False)
class _Task:
    """Train one method on one fold, and test it."""

    method: str | None
    fold: Fold
    settings: Settings
    seed: int
    keep_model: bool

    def __call__(self, jobs: int | None, progress: Progress = silent) -> _Finished:
        def titled(task: str, done: float) -> None:
            progress(f"Fold {self.fold.name}: {task}", done)

        started = time.perf_counter()
        model = train(
            self.fold.training,
            method=self.method,
            settings=self.settings,
            seed=self.seed,
            jobs=jobs,
            progress=part(titled, 0, _TRAINING_SHARE),
        )
        seconds = time.perf_counter() - started
        outcomes = _tested(model, self.fold.test, self.fold.name, part(titled, _TRAINING_SHARE, 1))
        return outcomes, model if self.keep_model else None, seconds


def _run(tasks: Sequence[_Task], jobs: int | None, progress: Progress) -> Iterator[_Finished]:
    """Whole folds side by side keep every core busy. One that is left over takes all the cores itself."""
    from joblib import Parallel, cpu_count, delayed

    workers = min(jobs or min(cpu_count(), _FOLDS_AT_ONCE), len(tasks))
    together = 0 if workers == 1 else len(tasks) - (len(tasks) % workers == 1)
    if together:
        progress("Training and testing the folds", 0)
        # joblib cannot start processes if the temporary folder is in the home of a user such as Müller.
        plain = os.environ.get("JOBLIB_TEMP_FOLDER", gettempdir()).isascii()
        parallel = Parallel(workers, return_as="generator", prefer=None if plain else "threads")
        finished = parallel(delayed(task)(1) for task in tasks[:together])
        for number, result in enumerate(finished, 1):
            progress(f"Finished {number} of {len(tasks)} folds", number / len(tasks))
            yield result
    for number in range(together, len(tasks)):
        yield tasks[number](jobs, part(progress, number / len(tasks), (number + 1) / len(tasks)))


def _tested(model: Model, cases: Sequence[Case], fold: str, progress: Progress) -> list[Outcome]:
    outcomes = []
    for number, case in enumerate(cases, 1):
        outcomes.append(fitted_outcome(case, model, fold))
        progress(f"Outlined {case.name}", number / len(cases))
    return outcomes


def _checked(folds: Sequence[Fold]) -> Sequence[Fold]:
    if not folds or not all(fold.test for fold in folds):
        raise WeritasError("An evaluation needs at least one fold, and a case to test in each.")
    for fold in folds:
        if both := {case.patient for case in fold.training} & {case.patient for case in fold.test}:
            raise WeritasError(f"Fold {fold.name} both learns from and tests patient {min(both)}.")
    return folds


def _second_outcomes(cases: Sequence[Case], reader: Sequence[Case], fold: str) -> list[Outcome]:
    again = {case.name: case for case in reader}
    return [
        read_outcome(case, case.load().labels, again[case.name].load().labels, SECOND_READER, fold)
        for case in cases
        if case.name in again
    ]


def _notes(cases: Sequence[Case]) -> tuple[str, ...]:
    accepted = sum(not is_truth(case) for case in cases)
    if not accepted:
        return ()
    return (f"Not scored, since a model's outline was only accepted there: {counted(accepted, 'case')}.",)
