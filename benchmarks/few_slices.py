"""Measure learning from a few slices: `python benchmarks/few_slices.py ROW --data FOLDER`.

`filling` compares filled masks with the whole ones, `training` the models that each teach, and `landmarks`
an outline that was carried to another slice with the true one there. `ends` counts the masks that are said
to stop short, whole and with an end rubbed out.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import weritas
from arguments import parser_with_data
from weritas import Case, Example
from weritas.arrays import Bools, Floats
from weritas.core.cases import Outline
from weritas.core.labels import Slices, on_any_of
from weritas.evaluation.workflow import evaluate_model
from weritas.geometry.overlap import dice
from weritas.geometry.view import View, acquired_plane
from weritas.shapes import Masked, carried_to_slice, equally_spaced, labels_on_slices, outline_of
from weritas.training.case_problems import end_problems
from weritas.training.checks import run_checks

DATASETS = {"prostate": None, "hippocampus": {"hippocampus": [1, 2]}, "ventricles": None}
# For each view axis, how far through the organ each drawn slice lies.
Plan = dict[int, Sequence[float] | Floats]
PLANS: dict[str, Callable[[np.random.Generator], Plan]] = {
    "ends": lambda _: {0: np.linspace(0, 1, 5)},
    "inner": lambda _: {0: np.linspace(0, 1, 7)[1:-1]},
    "uneven": lambda random: {0: np.linspace(0.1, 0.9, 5) + random.uniform(-0.08, 0.08, 5)},
    "planes": lambda _: {0: (0.25, 0.5, 0.75), 1: (0.5,), 2: (0.5,)},
}
# By what it lacks: from where to where through the organ a block of slices runs.
BLOCKS = {
    "nothing": (0, 1),
    "first third": (1 / 3, 1),
    "last third": (0, 2 / 3),
    "first quarter": (1 / 4, 1),
    "last quarter": (0, 3 / 4),
}


def drawn_on(example: Example, plan: Plan) -> Example:
    """The case with all but those slices rubbed out."""
    view, labels, slices = View.of(example.scan.grid), example.labels, []
    for view_axis, places in plan.items():
        axis = view.order[view_axis]
        held = np.flatnonzero(np.moveaxis(labels.masks.any(axis=0), axis, 0).any(axis=(1, 2)))
        slices += {(axis, held[round(place * (len(held) - 1))]) for place in places}
    return replace(example, labels=replace(labels, masks=labels.masks & on_any_of(slices, labels.grid.shape)))


def filling(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[list[object]]:
    """Each structure counts alike. The size is a fraction of the true one, and the seconds are of CPU.

    Fins are the voxels of drawn slices that are unlike both their neighbours, in percent of those drawn.
    """
    examples = [case.load() for case in cases[:: options.every]]
    for name in options.plans:
        random, rows, stopped = np.random.default_rng(0), [], 0
        for whole in examples:
            started, true = time.process_time(), whole.labels.masks
            checked = run_checks([Case.of("case", drawn_on(whole, PLANS[name](random)))])
            seconds = time.process_time() - started
            stopped += any(finding.stops for finding in checked.findings)
            masks, slices = checked[0].load().labels.masks, checked.sparse.get("case", ())
            score = np.mean([dice(*pair) for pair in zip(masks, true, strict=True)])
            rows.append([score, masks.sum() / true.sum(), _fins(masks, slices), _fins(true, slices), seconds])
        mean, *others = np.mean(rows, axis=0)
        figures = mean, np.min(rows, axis=0)[0], *others
        yield [name, *(f"{value:.3f}" for value in figures), f"{stopped} of {len(rows)}"]


def _fins(masks: Bools, slices: Slices) -> float:
    fins = drawn = 0
    for axis, index in slices:
        low, own, high = (masks.take(index + step, axis + 1, mode="clip") for step in (-1, 0, 1))
        fins += np.count_nonzero((own != low) & (own != high))
        drawn += np.count_nonzero(own)
    return 100 * fins / max(drawn, 1)


def ends(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[list[object]]:
    """Where voxels are cubes, each mask is cut across each of the three axes in turn."""
    examples = [case.load() for case in cases[:: options.every]]
    for name, kept in BLOCKS.items():
        verdicts = []
        for whole in examples:
            view = View.of(whole.scan.grid)
            for axis in range(1 if acquired_plane(view.grid) or name == "nothing" else 3):
                places = np.linspace(*kept, 1000)
                block = drawn_on(whole, {axis: 1 - places if view.flipped[axis] else places})
                verdicts.append([stops for _, stops in end_problems(block, view)])
        yield [name, len(verdicts), sum(map(bool, verdicts)), sum(map(any, verdicts))]


def training(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[list[object]]:
    """Mean Dice on other patients' whole masks. A draw trains on its scans whole, and by each plan."""
    for draw in options.draws:
        random = np.random.default_rng([draw, options.scans])
        chosen = [cases[n] for n in random.choice(len(cases), options.scans, replace=False)]
        others = [case for case in cases if case.patient not in {own.patient for own in chosen}]
        row: list[object] = [draw]
        for plan in ["whole", *options.plans]:
            taught = [
                case if plan == "whole" else Case.of(case.name, drawn_on(case.load(), PLANS[plan](random)))
                for case in chosen
            ]
            model = weritas.train(taught, seed=draw, jobs=options.jobs)
            evaluation = evaluate_model(model, others[draw % options.every :: options.every])
            refused = sum(bool(outcome.failure) for outcome in evaluation.outcomes)
            row.append(f"{evaluation.mean():.4f}" + f" ({refused} refused)" * bool(refused))
        yield row


def landmarks(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[list[object]]:
    """Twelve landmarks go from each slice of the first structure to one farther from its middle."""
    examples = [case.load() for case in cases[:: options.every]]
    for step in (1, 3):
        scores, seconds = [], []
        for example in examples:
            view, labels = View.of(example.scan.grid), example.labels
            mask = view.upright(labels.masks[0])
            held = np.flatnonzero(mask.any(axis=(1, 2)))
            for start in held[step:-step:2]:
                goal = int(start + step * (1 if start > held.mean() else -1))
                ring = equally_spaced(outline_of(Masked(mask[start], view.spacing[1:])), 12)
                placed, copied = (
                    view.to_ras(np.insert(ring, 0, n * view.spacing[0], 1)) for n in (start, goal)
                )
                started = time.process_time()
                fitted = carried_to_slice(placed, view.stored_slice(goal), example.scan.voxels, view)
                seconds.append(time.process_time() - started)
                first = labels.structures[:1]
                drawn = (
                    labels_on_slices([Outline(first[0].name, p)], view.grid, first) for p in (copied, fitted)
                )
                scores.append([dice(view.upright(own.masks[0])[goal], mask[goal]) for own in drawn])
        yield [
            step,
            *(f"{value:.3f}" for value in np.mean(scores, axis=0)),
            f"{1000 * np.median(seconds):.0f}",
        ]


def main() -> None:
    rows = {"filling": filling, "ends": ends, "training": training, "landmarks": landmarks}
    parser = parser_with_data(__doc__)
    parser.add_argument("row", choices=rows)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--plans", nargs="+", choices=PLANS, default=list(PLANS))
    parser.add_argument("--every", type=int, default=1, help="score only every nth case")
    parser.add_argument("--scans", type=int, default=5, help="to train on")
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    headings = {
        "filling": ("Slices", "Dice", "Worst", "Size", "Fins", "True fins", "Checking (s)", "Stopped"),
        "ends": ("Lacking", "Masks", "Named", "Stopped"),
        "training": ("Draw", "whole", *options.plans),
        "landmarks": ("Slices on", "Copied", "Fitted", "ms"),
    }
    for name in options.datasets:
        cases = weritas.read_dataset(options.data / name, labels=DATASETS[name])
        print(f"\n{name}:")
        print(*headings[options.row], sep="\t")
        for row in rows[options.row](cases, options):
            print(*row, sep="\t", flush=True)


if __name__ == "__main__":
    main()
