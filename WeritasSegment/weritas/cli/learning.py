"""The work of `weritas train` and `weritas evaluate`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weritas.cli.inspect import say_card
from weritas.cli.terminal import note, progress_bar, say, say_table
from weritas.core.settings import Settings
from weritas.datasets.dataset import Dataset, read_dataset
from weritas.datasets.second_reader import read_second_reader
from weritas.evaluation import workflow
from weritas.evaluation.folds import split
from weritas.evaluation.metrics import DICE, PAPER_METRICS
from weritas.evaluation.results import Evaluation
from weritas.formats.masks import Selection
from weritas.formats.results import check_output
from weritas.model_file.archive import load_model, model_path, save_model
from weritas.progress import part
from weritas.training.case_list import CaseList
from weritas.training.checks import CheckedCases
from weritas.training.findings import require_trainable, sentences
from weritas.wording import counted, named_cases


@dataclass(frozen=True)
class TrainingOptions:
    """What both commands take."""

    folder: Path
    labels: Selection | None
    phase: int | None
    folds: int | str | None
    settings: Settings
    seed: int
    jobs: int | None


def run_train(
    options: TrainingOptions, output: Path, method: str | None, earlier: str | None, *, force: bool
) -> None:
    if earlier:
        check_output(output, [model_path(earlier)], force=force)
    start = load_model(earlier) if earlier else None
    card = start.card if start else None
    dataset = read_dataset(options.folder, labels=options.labels, phase=options.phase, suiting=card)
    check_output(output, dataset.files, force=force)
    cases = _checked(dataset)
    folds = 0 if options.folds is None else len(split(cases, options.folds, options.seed))
    # Somebody who is watching can try a draft meanwhile. It never replaces a finished model.
    draft = sys.stderr.isatty() and not output.exists()
    with progress_bar() as progress:
        stages = workflow.train_in_stages(
            cases,
            method=method,
            settings=options.settings,
            seed=options.seed,
            jobs=options.jobs,
            earlier=start,
            progress=part(progress, 0, 1 / (1 + folds)),
            draft=draft,
        )
        for model in stages:
            # One that only gained inner structures has the earlier model's outliner, and so its effort.
            learned = start is None or model.outliner is not start.outliner
            if learned and model.card.settings.effort < options.settings.effort:
                save_model(model, output)
                note(f"A first, rough model is saved as {output}. The finished one will replace it.")
        if folds:
            rest = part(progress, 1 / (1 + folds), 1)
            model, _ = workflow.with_accuracy(
                model, cases, folds=options.folds, jobs=options.jobs, progress=rest
            )
    save_model(model, output)
    say_card(model.card, ("Saved as", str(output)))


def run_evaluate(
    options: TrainingOptions,
    output: Path,
    methods: Sequence[str],
    model: str | None,
    second_reader: Path | None,
    *,
    force: bool,
) -> None:
    from weritas.evaluation.report import FILES, write_report

    finished = None if model is None else load_model(model)
    card = finished.card if finished else None
    dataset = read_dataset(options.folder, labels=options.labels, phase=options.phase, suiting=card)
    for name in FILES:
        check_output(output / name, dataset.files, force=force)
    second = read_second_reader(second_reader, dataset) if second_reader else CaseList((), ())
    cases = _checked(dataset, for_training=finished is None)
    note(*second.notes)
    with progress_bar() as progress:
        if finished:
            evaluation = workflow.evaluate_model(finished, cases, second_reader=second, progress=progress)
        else:
            evaluation = workflow.evaluate(
                cases,
                methods=methods,
                folds=options.folds,
                settings=options.settings,
                seed=options.seed,
                jobs=options.jobs,
                second_reader=second,
                progress=progress,
            )
        progress("Writing the report", 1)
        write_report(evaluation, output)
    _say_summary(evaluation)
    say(f"Wrote {' and '.join(str(output / name) for name in FILES)}.")


def _checked(dataset: Dataset, for_training: bool = True) -> CheckedCases:
    """Name what looks wrong before the long work, and stop if that could not go on."""
    with progress_bar() as progress:
        cases = workflow.check(dataset, progress, for_training=for_training)
    require_trainable(cases.findings)
    note(*cases.notes, *sentences(cases.findings, most=5))
    if cases.sparse:
        note(
            f"Drawn on only some slices, and filled in: {named_cases(list(cases.sparse))}. See weritas check."
        )
    return cases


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
