"""The work of `weritas train` and `weritas evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weritas.cli.inspect import say_card
from weritas.cli.terminal import note, progress_bar, say, say_table
from weritas.core.cases import Case
from weritas.core.settings import Settings
from weritas.datasets.dataset import Dataset, read_dataset
from weritas.datasets.second_reader import read_second_reader
from weritas.evaluation.cross_validation import evaluate, evaluate_model
from weritas.evaluation.folds import split
from weritas.evaluation.metrics import DICE, PAPER_METRICS
from weritas.evaluation.results import Evaluation
from weritas.formats.masks import Selection
from weritas.formats.results import check_output
from weritas.model_file.archive import load_model, model_path, save_model
from weritas.progress import Progress, part
from weritas.training.checks import check_cases, require_trainable, sentences
from weritas.training.train import train
from weritas.wording import counted


@dataclass(frozen=True)
class Job:
    """What both commands take."""

    folder: Path
    labels: Selection | None
    phase: int | None
    folds: int | str | None
    settings: Settings
    seed: int
    jobs: int | None

    def dataset(self, outputs: Sequence[Path], force: bool) -> Dataset:
        """The cases, once it is sure that the outputs can be written."""
        dataset = read_dataset(self.folder, labels=self.labels, phase=self.phase)
        for output in outputs:
            check_output(output, dataset.files, force=force)
        return dataset

    def cross_validated(
        self, dataset: Dataset, methods: Sequence[str], progress: Progress, second_reader: Sequence[Case] = ()
    ) -> Evaluation:
        return evaluate(
            dataset,
            methods=methods,
            folds=self.folds,
            settings=self.settings,
            seed=self.seed,
            jobs=self.jobs,
            second_reader=second_reader,
            progress=progress,
        )


def run_train(job: Job, output: Path, method: str | None, earlier: str | None, *, force: bool) -> None:
    if earlier:
        check_output(output, [model_path(earlier)], force=force)
    start = load_model(earlier) if earlier else None
    dataset = job.dataset([output], force)
    trainings = 1 if job.folds is None else 1 + len(split(dataset, job.folds, job.seed))
    _check(dataset)
    with progress_bar() as progress:
        first = part(progress, 0, 1 / trainings)
        model = train(
            dataset,
            method=method,
            settings=job.settings,
            seed=job.seed,
            jobs=job.jobs,
            earlier=start,
            progress=first,
        )
        if job.folds is not None:
            # Folds start afresh: the earlier model may have seen their test cases.
            rest = part(progress, 1 / trainings, 1)
            model = job.cross_validated(dataset, [model.card.method], rest).recorded_in(model)
    save_model(model, output)
    say_card(model.card, ("Saved as", str(output)))


def run_evaluate(
    job: Job,
    output: Path,
    methods: Sequence[str],
    model: str | None,
    second_reader: Path | None,
    *,
    force: bool,
) -> None:
    from weritas.evaluation.report import FILES, write_report

    dataset = job.dataset([output / name for name in FILES], force)
    second = read_second_reader(second_reader, dataset) if second_reader else []
    finished = None if model is None else load_model(model)
    if finished is None:
        split(dataset, job.folds, job.seed)
        _check(dataset)
    else:
        note(*dataset.notes)
    with progress_bar() as progress:
        if finished is None:
            evaluation = job.cross_validated(dataset, methods, progress, second)
        else:
            evaluation = evaluate_model(finished, dataset, second_reader=second, progress=progress)
        progress("Writing the report", 1)
        write_report(evaluation, output)
    _say_summary(evaluation)
    say(f"Wrote {' and '.join(str(output / name) for name in FILES)}.")


def _check(dataset: Dataset) -> None:
    """Name what looks wrong before the long work, and stop if training could not go on."""
    with progress_bar() as progress:
        findings = check_cases(dataset, progress)
    require_trainable(findings)
    note(*dataset.notes, *sentences(findings, most=5))


def _say_summary(evaluation: Evaluation) -> None:
    metrics = (DICE, *PAPER_METRICS)
    rows = [["Method", *(metric.heading(evaluation.grid.unit) for metric in metrics)]]
    for method in evaluation.methods:
        rows.append([method, *(metric.text(evaluation.mean(method, metric.column)) for metric in metrics)])
        if failed := [outcome.case.name for outcome in evaluation.of(method) if outcome.failure]:
            note(f"{method}: Dice 0 for {counted(len(failed), 'case')} with no outline, such as {failed[0]}.")
    note(*evaluation.notes)
    say(evaluation.design)
    say_table(rows)
