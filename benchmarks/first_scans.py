"""Measure teaching an organ from its first few scans: `python benchmarks/first_scans.py ROW --data FOLDER`.

`one` trains on a single scan, `going-on` from the ready model, and `clicks` counts a simulated user's work.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import weritas
from accuracy import table
from accuracy_runs import SETS
from arguments import parser_with_data
from clicks import Session, clicking, drawing
from fold_models import gland_without
from matplotlib.figure import Figure
from weritas import Case, Example, Model
from weritas.core.cases import Outline
from weritas.evaluation.charts import BLUE, GREY, ORANGE
from weritas.geometry.overlap import dice
from weritas.geometry.view import View
from weritas.shapes import Masked, equally_spaced, labels_from_outlines, labels_on_slices, outline_of
from weritas.training.checks import run_checks

FINISHED = 0.90
POINTS = 12  # round a slice, as Weritas Train suggests
FIRST_SLICES = 5
MOST_CLICKS = 60
SCANS = 10
Rows = Iterator[list[object]]


def cases_of(name: str, options: argparse.Namespace) -> Sequence[Case]:
    folder, labels = SETS[name]
    return weritas.read_dataset(options.data / folder, labels=labels)


def scores(model: Model, examples: Sequence[Example]) -> list[float]:
    """The mean Dice of each scan's structures; 0 if it is refused."""

    def score(example: Example) -> float:
        try:
            masks = weritas.segment(example.scan, model).labels.masks
        except weritas.OrganNotFound:
            return 0.0
        return float(np.mean(list(map(dice, masks, example.labels.masks))))

    return list(map(score, examples))


def one(options: argparse.Namespace) -> Rows:
    """A default training on one scan, drawn by lot, and tested on the other patients."""
    for name in options.datasets:
        cases = cases_of(name, options)
        native = [case.load() for case in cases_of("prostate_native", options)] if name == "prostate" else []
        rows = []
        for draw, index in enumerate(np.random.default_rng(0).permutation(len(cases))[: options.scans]):
            first = cases[index]
            others = [case for case in cases if case.patient != first.patient]
            tested = [case.load() for case in others[draw % options.every :: options.every]]
            started = time.process_time()
            model = weritas.train([first], jobs=options.jobs)
            seconds, found = time.process_time() - started, scores(model, tested)
            rows.append([seconds, np.mean(found), np.median(found), min(found), *scores(model, native)])
            yield [name, first.name, len(found), *_cells(rows[-1])]
        yield [name, "mean", "", *_cells(np.mean(rows, axis=0))]
        yield [name, "median", "", *_cells(np.median(rows, axis=0))]


def _cells(row: Sequence[float]) -> list[str]:
    seconds, *figures = row
    shown = [f"{own:.3f}" for own in figures]
    return [f"{seconds:.1f}", *shown[:3], ", ".join(shown[3:])]


def going_on(options: argparse.Namespace) -> Rows:
    """Before and after: the ready model learns one full-resolution scan, and is tested on the other.

    Then a model of four folds learns some scans of the fifth, and is tested on the rest of that.
    """
    native, ready = cases_of("prostate_native", options), weritas.load_model("prostate")
    trials = [("ready", ready, [own], [other]) for own, other in (native, native[::-1])]
    for fold in map(str, options.folds):
        unseen = [case for case in cases_of("prostate", options) if case.columns["fold"] == fold]
        earlier = gland_without(fold, options.data, options.models, options.jobs)
        trials += [(f"fold {fold}", earlier, unseen[:size], unseen[3:]) for size in (1, 3)]
    for name, earlier, taught, others in trials:
        started = time.process_time()
        model = weritas.train(taught, earlier=earlier, jobs=options.jobs)
        seconds, tested = time.process_time() - started, [case.load() for case in others]
        figures = (f"{np.mean(scores(own, tested)):.4f}" for own in (earlier, model))
        yield [name, len(taught), f"{seconds:.1f}", len(tested), *figures]


def clicked_round(example: Example, slices: int) -> list[Outline]:
    """Points on the true boundary of the first and last slice, and of others evenly between."""
    view = View.of(example.scan.grid)
    mask = view.upright(example.labels.masks[0])
    held = np.flatnonzero(mask.any(axis=(1, 2)))
    outlines = []
    for number in np.unique(held[np.linspace(0, len(held) - 1, slices).round().astype(int)]):
        ring = equally_spaced(outline_of(Masked(mask[number], view.spacing[1:])), POINTS)
        points = view.to_ras(np.insert(ring, 0, number * view.spacing[0], 1))
        outlines.append(Outline(example.labels.structures[0].name, points))
    return outlines


def by_landmarks(example: Example) -> tuple[int, float]:
    """The clicks on the fewest slices that finish a scan, and the Dice that they reach."""
    labels = example.labels
    for slices in range(3, max(labels.grid.shape)):
        outlines = clicked_round(example, slices)
        reached = dice(
            labels_from_outlines(outlines, labels.grid, labels.structures).masks[0], labels.masks[0]
        )
        if reached >= FINISHED:
            break
    return POINTS * len(outlines), reached


def by_a_few_slices(example: Example) -> tuple[int, float, Example]:
    """The clicks, the Dice of the filling, and the case as it is saved."""
    labels = example.labels
    for slices in count(FIRST_SLICES):
        outlines = clicked_round(example, slices)
        saved = replace(example, labels=labels_on_slices(outlines, labels.grid, labels.structures))
        reached = dice(run_checks([Case.of("drawn", saved)])[0].load().labels.masks[0], labels.masks[0])
        if reached >= FINISHED or len(outlines) < slices:
            break
    return POINTS * len(outlines), reached, saved


def by_correcting(example: Example, model: Model) -> tuple[int, float, Example]:
    """As `by_a_few_slices`. A user who gives up draws the scan, and the wasted clicks count too."""
    clicks = 0
    try:
        session = Session(weritas.Fit(example.scan, model), example.labels.masks[0])
    except weritas.OrganNotFound:
        return by_a_few_slices(example)
    if session.dice[-1] < FINISHED:
        session.act(next(drawing(0)(session)))
        clicks = 2
    user = clicking(MOST_CLICKS, within_slices=True)(session)
    while session.dice[-1] < FINISHED and clicks < MOST_CLICKS:
        session.act(next(user))
        clicks += 1
    if session.dice[-1] < FINISHED:
        more, reached, saved = by_a_few_slices(example)
        return clicks + more, reached, saved
    return (
        clicks,
        session.dice[-1],
        replace(example, labels=replace(example.labels, masks=session.mask[None])),
    )


def in_the_loop(examples: Sequence[Example], start: Model | None, jobs: int | None) -> Iterator[int]:
    """The clicks on each scan. Models learn from what the user saved, and never from the truth."""
    model, saved = start, []
    for number, example in enumerate(examples, 1):
        clicks, reached, case = by_correcting(example, model) if model else by_a_few_slices(example)
        print(f"Scan {number}: {clicks} clicks, Dice {reached:.3f}", flush=True)
        yield clicks
        saved.append(Case.of(str(number), case))
        if number < len(examples):
            model = weritas.train(saved, earlier=start or model, jobs=jobs)


def clicks(options: argparse.Namespace) -> Rows:
    """The ten prostates of a fold, in random order. The earlier model learned from the other folds."""
    curves = []
    for fold in options.folds:
        cases = [case for case in cases_of("prostate", options) if case.columns["fold"] == str(fold)]
        examples = [cases[n].load() for n in np.random.default_rng(fold).permutation(len(cases))[:SCANS]]
        earlier = gland_without(str(fold), options.data, options.models, options.jobs)
        loops = [list(in_the_loop(examples, start, options.jobs)) for start in (None, earlier)]
        curves.append([[by_landmarks(example)[0] for example in examples], *loops])
    names = "Landmarks alone", "The loop, for a new organ", "The loop, from an earlier model"
    totals = np.mean(curves, axis=0).cumsum(axis=1)
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, total, colour in zip(names, totals, (GREY, ORANGE, BLUE), strict=True):
        axes.plot([0, *total], "o-", color=colour, markersize=4, label=f"{name}: {total[-1]:.0f}")
    axes.set(
        xlabel=f"Prostates finished to Dice {FINISHED:.2f}", ylabel="Clicks so far", xticks=range(SCANS + 1)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(options.chart, dpi=100)
    for name, each in zip(names, np.mean(curves, axis=0), strict=True):
        yield [name, " ".join(f"{own:.0f}" for own in each), f"{each.sum():.0f}"]


def main() -> None:
    rows = {
        "one": (
            one,
            ("Set", "Learned from", "Tested", "CPU (s)", "Dice", "Median", "Worst", "Full resolution"),
        ),
        "going-on": (going_on, ("Earlier model", "Scans", "CPU (s)", "Tested", "Before", "After")),
        "clicks": (clicks, ("Way", "Clicks on each scan", "In all")),
    }
    parser = parser_with_data(__doc__)
    parser.add_argument("row", choices=rows)
    parser.add_argument(
        "--datasets", nargs="+", choices=SETS, default=["prostate", "hippocampus", "ventricles"]
    )
    parser.add_argument("--scans", type=int, default=5, help="that take turns as the one scan")
    parser.add_argument("--folds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--every", type=int, default=1, help="score only every nth case")
    parser.add_argument("--models", type=Path, help="a folder that keeps the folds' models")
    parser.add_argument("--chart", type=Path, default=Path(__file__).parents[1] / "Resources" / "clicks.png")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    row, headings = rows[options.row]
    for line in table(headings, row(options)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
