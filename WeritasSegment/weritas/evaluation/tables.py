"""The report's tables, as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from weritas.evaluation.folds import fold_order
from weritas.evaluation.metrics import DICE, FURTHER_METRICS, PAPER_METRICS, Metric
from weritas.evaluation.results import SECOND_READER, Evaluation
from weritas.evaluation.statistics import paired_test

_STAR_LEVELS = (0.05, 0.01, 0.001, 0.0001)


@dataclass(frozen=True)
class Cell:
    text: str
    strong: bool = False


@dataclass(frozen=True)
class Table:
    """The first cell of each row is its heading."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def accuracy_tables(evaluation: Evaluation) -> list[Table]:
    """The paper's Tables 2 and 4 with Dice, then our further metrics; with several structures, each too."""
    paper = (DICE, *PAPER_METRICS)
    several = len(evaluation.structures) > 1
    tables = [_means(evaluation, paper, None, "All structures" if several else "")]
    if several:
        tables += [_means(evaluation, paper, name, f"Structure {name}") for name in evaluation.structures]
    return [*tables, _means(evaluation, FURTHER_METRICS, None, "Further metrics")]


def _means(evaluation: Evaluation, metrics: Sequence[Metric], structure: str | None, caption: str) -> Table:
    methods = evaluation.methods
    rivals = [method for method in methods if method != SECOND_READER]
    headings, rows = ["Method"], [[Cell(method)] for method in methods]
    for metric in metrics:
        values = {method: evaluation.values(method, metric.column, structure) for method in methods}
        if not any(own.size for own in values.values()):
            continue
        headings.append(metric.heading(evaluation.grid.unit))
        merits = {m: metric.better * values[m].mean() for m in rivals if values[m].size and metric.better}
        best = max(merits, key=merits.__getitem__) if len(merits) > 1 else None
        for row, (method, own) in zip(rows, values.items(), strict=True):
            spread = f" ± {metric.text(own.std(ddof=1))}" if own.size > 1 else ""
            row.append(Cell(metric.text(own.mean() if own.size else None) + spread, method == best))
    return Table(caption, headings, rows)


def significance_table(evaluation: Evaluation) -> Table:
    """The paper's Tables 3 and 5, with the differences and p values themselves."""
    metrics = (DICE, *PAPER_METRICS)
    rows = []
    for first, second in combinations(evaluation.methods, 2):
        row = [Cell(f"{second} less {first}")]
        for metric in metrics:
            if test := paired_test(evaluation, first, second, metric.column):
                stars = "*" * sum(test.p < level for level in _STAR_LEVELS)
                p = "p < 0.0001" if test.p < _STAR_LEVELS[-1] else f"p = {test.p:.2g}"
                row.append(Cell(f"{test.difference:+.{metric.digits}f}{stars}\n{p}", bool(stars)))
            else:
                row.append(Cell("-"))
        rows.append(row)
    return Table("", ["Pair", *(metric.heading(evaluation.grid.unit) for metric in metrics)], rows)


def overview_table(evaluation: Evaluation) -> Table:
    """How many cases each method outlined, its middle and worst Dice, and its times."""
    rows = []
    for method in evaluation.methods:
        outcomes = evaluation.of(method)
        dice = [outcome.dice for outcome in outcomes]
        times = (
            evaluation.training_seconds.get(method),
            [o.seconds for o in outcomes if o.seconds is not None],
        )
        texts = [method, len(outcomes), sum(bool(outcome.failure) for outcome in outcomes)]
        texts += [DICE.text(float(np.median(dice))), DICE.text(min(dice))]
        texts += [f"{np.median(seconds):.2f}" if seconds else "-" for seconds in times]
        rows.append([Cell(str(text)) for text in texts])
    headings = ("Method", "Cases", "No outline", "Median Dice", "Worst Dice", "Training (s)", "Outlining (s)")
    return Table("Cases and median times", headings, rows)


def fold_table(evaluation: Evaluation) -> Table:
    """Each method's mean Dice in each fold."""
    rows = []
    for fold in sorted({outcome.fold for outcome in evaluation.outcomes}, key=fold_order):
        dice = [[o.dice for o in evaluation.of(method) if o.fold == fold] for method in evaluation.methods]
        means = [DICE.text(float(np.mean(own)) if own else None) for own in dice]
        rows.append([Cell(text) for text in (fold, str(len(dice[0])), *means)])
    return Table("", ["Fold", "Cases", *evaluation.methods], rows)


def case_table(evaluation: Evaluation) -> Table:
    """Each method's Dice on each case, with the first method's worst case first."""
    dice = {(outcome.method, outcome.case.name): outcome.dice for outcome in evaluation.outcomes}
    rows = []
    for outcome in sorted(evaluation.of(), key=lambda outcome: outcome.dice):
        scores = [DICE.text(dice.get((method, outcome.case.name))) for method in evaluation.methods]
        rows.append([Cell(text) for text in (outcome.case.name, outcome.case.patient, outcome.fold, *scores)])
    return Table("", ["Case", "Patient", "Fold", *evaluation.methods], rows)
