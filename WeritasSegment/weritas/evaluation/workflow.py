"""Check, train and measure: the steps that the command line, Python and Slicer's worker all take.

Each takes a dataset folder or cases, and checks them unless they come from `check`. Findings that nobody
has seen that way are logged as warnings.
"""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from weritas.core.cases import Case
from weritas.core.settings import Settings
from weritas.datasets.dataset import Dataset, read_dataset
from weritas.errors import WeritasError
from weritas.evaluation import cross_validation
from weritas.evaluation.folds import Folds, split
from weritas.evaluation.results import Evaluation
from weritas.fitting.model import Model
from weritas.formats.names import PathLike
from weritas.model_file.archive import as_model
from weritas.progress import Progress, part, silent
from weritas.training.checks import CheckedCases, run_checks
from weritas.training.findings import require_trainable, sentences
from weritas.training.request import Request
from weritas.training.train import models

Cases = Iterable[Case] | PathLike


def check(cases: Cases, progress: Progress = silent, *, for_training: bool = True) -> CheckedCases:
    """The cases with their findings. One that stops training is raised by the next step, not here."""
    if isinstance(cases, CheckedCases):
        return cases
    listed = _listed(cases)
    checked = run_checks(listed, progress, for_training=for_training)
    return replace(checked, notes=listed.notes) if isinstance(listed, Dataset) else checked


def train(
    cases: Cases,
    *,
    method: str | None = None,
    settings: Settings = Settings(),
    seed: int = 0,
    jobs: int | None = None,
    earlier: Model | PathLike | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a model. The same cases and seed give the same model, whatever `jobs` (None: every core).

    With an `earlier` model of the same structures, its networks go on learning, which is far quicker. The
    new model has then seen that one's cases too, so never test it on them.
    """
    request = Request(method, settings, seed, jobs, None if earlier is None else as_model(earlier), progress)
    (model,) = models(_passed(cases, progress, request.earlier), request, draft=False)
    return model


def train_in_stages(
    cases: Cases,
    *,
    method: str | None = None,
    settings: Settings = Settings(),
    seed: int = 0,
    jobs: int | None = None,
    earlier: Model | PathLike | None = None,
    progress: Progress = silent,
    draft: bool = True,
) -> Iterator[Model]:
    """As `train`, but a usable `draft` comes first, within seconds. The last model is the one of `train`.

    A training that is brief anyway has no draft. To cancel, stop asking for models.
    """
    request = Request(method, settings, seed, jobs, None if earlier is None else as_model(earlier), progress)
    yield from models(_passed(cases, progress, request.earlier), request, draft=draft)


def evaluate(
    cases: Cases,
    *,
    methods: Sequence[str] | str = (),
    folds: Folds = None,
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
    passed = _passed(cases, progress)
    return cross_validation.cross_validate(
        passed,
        split(passed, folds, seed),
        methods=[methods] if isinstance(methods, str) else methods,
        column=folds if isinstance(folds, str) else "",
        settings=settings,
        seed=seed,
        jobs=jobs,
        second_reader=second_reader,
        keep_models=keep_models,
        progress=progress,
    )


def with_accuracy(
    model: Model, cases: Cases, *, folds: Folds = None, jobs: int | None = None, progress: Progress = silent
) -> tuple[Model, Evaluation]:
    """Cross-validate the training that made `model` from `cases`, and put the mean Dice on its card.

    Each fold is trained afresh, since an earlier model may have seen its test cases.
    """
    card = model.card
    evaluation = evaluate(
        cases,
        methods=card.method,
        folds=folds,
        settings=card.settings,
        seed=card.seed,
        jobs=jobs,
        progress=progress,
    )
    return evaluation.recorded_in(model), evaluation


def evaluate_model(
    model: Model | PathLike, cases: Cases, *, second_reader: Sequence[Case] = (), progress: Progress = silent
) -> Evaluation:
    """Measure a finished model. The figures are fair only for patients that it did not learn from."""
    model = as_model(model)
    passed = _passed(cases, progress, model, for_training=False)
    return cross_validation.hold_out(model, passed, second_reader, progress)


def _passed(
    cases: Cases, progress: Progress, model: Model | None = None, for_training: bool = True
) -> CheckedCases:
    if model and isinstance(cases, str | os.PathLike):
        cases = read_dataset(cases, suiting=model.card)
    checked = check(cases, part(progress, 0, 0), for_training=for_training)
    require_trainable(checked.findings)
    if checked is not cases:
        for line in (*checked.notes, *sentences(checked.findings, most=5)):
            logging.getLogger("weritas").warning(line)
    return checked


def _listed(cases: Cases) -> Sequence[Case]:
    if isinstance(cases, str | os.PathLike):
        return read_dataset(cases)
    if isinstance(cases, Dataset):
        return cases
    given = list(cases) if isinstance(cases, Iterable) else [None]
    if wrong := [item for item in given if not isinstance(item, Case)]:
        held = f" of {type(wrong[0]).__name__}" if isinstance(cases, Iterable) else ""
        raise WeritasError(
            f"Give a dataset folder, or a list of cases from read_dataset or Case.of, "
            f"not {type(cases).__name__}{held}."
        )
    return given
