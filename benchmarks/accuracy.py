"""Measure accuracy on real scans: `python benchmarks/accuracy.py [ROW]... --data FOLDER`.

Rows that are named in one command share their trained models. Each row is saved as ROW.md in the output
folder as soon as it is done, beside the report of each evaluation. accuracy.md joins all the saved rows.
"""

import argparse
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from accuracy_runs import Runs
from arguments import parser_with_data
from clicks import clicking, corrected
from weritas import __version__
from weritas.core.settings import Settings
from weritas.errors import WeritasError
from weritas.evaluation import statistics, tables
from weritas.evaluation.results import Evaluation
from weritas.fitting.fit import Fit
from weritas.methods.registry import DEFAULT_METHOD

CLICKS = 10
PAPER_METHODS = ("intensity", "mantra", "weritas")
KNN_METHODS = ("profile", "profile+knn")
Lines = Iterable[str]
Folds = Callable[[Runs], Evaluation]
DEFAULT_FOLDS = partial(Runs.cross_validated, name="prostate")
READY_FOLDS = partial(Runs.ready_recipe, model="prostate")
WERITAS_FOLDS = partial(Runs.cross_validated, name="prostate", methods=("weritas+knn",))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Lines:
    for row in (headings, ["---"] * len(headings), *rows):
        yield "| " + " | ".join(str(cell).replace("\n", ", ") for cell in row) + " |"
    yield ""


def target(what: str, value: float | None, least: float) -> str:
    verdict = "met" if value is not None and value >= least else "MISSED"
    return f"- {what}: {value:.4f}; target {least:g}, {verdict}."


def figures(evaluation: Evaluation) -> Lines:
    shown = [*tables.accuracy_tables(evaluation), tables.overview_table(evaluation)]
    for own in (*shown, tables.significance_table(evaluation), tables.fold_table(evaluation)):
        if own.rows:
            yield from [f"{own.caption}:", ""] if own.caption else []
            yield from table(own.headings, ([cell.text for cell in row] for row in own.rows))
    for method in evaluation.methods:
        if (errors := np.abs(evaluation.values(method, "volume_error_percent"))).size:
            yield f"- {method}: the median error in size is {np.median(errors):.1f}%."


def plain(
    name: str,
    runs: Runs,
    methods: Sequence[str] = (DEFAULT_METHOD,),
    *,
    least: dict[str, float] | None = None,
    column: str = "dice",
    above: Sequence[tuple[str, str]] = (),
    folds: str = "fold",
    as_written: bool = False,
) -> Lines:
    """Cross-validate. `least` has each method's target, and `above` pairs of a better and a worse method."""
    evaluation = runs.cross_validated(name, methods, folds, as_written)
    yield from (f"{note}\n" for note in evaluation.notes)
    yield from figures(evaluation)
    for method, value in (least or {}).items():
        yield target(f"{method}, mean {column}", evaluation.mean(method, column), value)
    for better, worse in above:
        lead = evaluation.values(better, column).mean() - evaluation.values(worse, column).mean()
        yield target(f"{better} less {worse}, mean {column}", float(lead), 0)


def dice_by_draw(evaluation: Evaluation, draws: int) -> list[float]:
    return [float(np.mean([o.dice for o in evaluation.of() if o.fold == str(draw)])) for draw in range(draws)]


def five_scans(runs: Runs) -> Lines:
    evaluation = runs.from_few("prostate", 5)
    yield from figures(evaluation)
    yield target("Mean Dice", evaluation.mean(), 0.85)
    yield target("Mean Dice of the worst draw", min(dice_by_draw(evaluation, runs.draws)), 0.85)


def learning_curve(name: str, runs: Runs) -> Lines:
    rows = []
    for size in runs.sizes(name):
        evaluation = runs.from_few(name, size)
        draws = dice_by_draw(evaluation, runs.draws)
        failed = sum(bool(outcome.failure) for outcome in evaluation.of())
        spread = f"{min(draws):.3f} to {max(draws):.3f}"
        rows.append((size, f"{np.mean(draws):.3f}", spread, f"{failed} of {len(evaluation.of())}"))
    yield from table(("Training cases", "Mean Dice", f"Range over {runs.draws} draws", "No outline"), rows)


def click_curve(folds: Folds, runs: Runs) -> Lines:
    evaluation = folds(runs)
    # One click on a refused case would gain all of its Dice, and flatter the clicks.
    outlined = [outcome for outcome in evaluation.of() if not outcome.failure]
    if not outlined:
        raise WeritasError("No case has an automatic outline to correct.")
    yield f"On the {len(outlined)} of {len(evaluation.of())} cases that have an automatic outline.\n"
    curves = []
    for outcome in outlined:
        example = outcome.case.load()
        fit = Fit(example.scan, evaluation.models[outcome.method, outcome.fold])
        session = corrected(fit, example.labels.masks[0], clicking(CLICKS))
        curves.append((session.dice, session.misses))
    dice, misses = map(np.array, zip(*curves, strict=True))
    rows = [(0, f"{dice[:, 0].mean():.4f}", "", "", "", "")]
    for count, (scores, missed) in enumerate(zip(dice.T[1:], misses.T, strict=True), 1):
        gains = scores - dice[:, 0]
        changes = (f"{scores.mean():.4f}", f"{gains.mean():+.4f}", f"{gains.min():+.4f}")
        rows.append((count, *changes, f"{np.median(missed):.2f}", f"{missed.max():.2f}"))
    headings = (
        "Clicks",
        "Mean Dice",
        "Mean gain",
        "Least gain",
        "Miss, median (slices)",
        "Miss, most (slices)",
    )
    yield from table(headings, rows)
    yield "A case's miss is the distance from its mask's boundary to the click that lies farthest from it.\n"
    yield target("Gain from five clicks", float((dice[:, 5] - dice[:, 0]).mean()), 0.015)
    yield target("Share of cases within one slice of all five clicks", float(np.mean(misses[:, 4] <= 1)), 1)


def confidence(folds: Folds, runs: Runs) -> Lines:
    evaluation = folds(runs)
    rows = [
        (what, f"{found.large:.3g}", f"{found.auc:.2f}", f"{found.recall:.0%}")
        for what, pairs in (
            ("Cases (1 - Dice)", statistics.case_confidence(evaluation)),
            ("Boundary points (mm)", statistics.boundary_confidence(evaluation)),
        )
        if (found := statistics.error_detection(*pairs))
    ]
    yield from table(
        ("Errors of", "Worst tenth from", "Area under ROC", "In the least confident fifth"), rows
    )


def ready_folds(runs: Runs) -> Lines:
    evaluation = READY_FOLDS(runs)
    yield from figures(evaluation)
    yield target("Mean Dice", evaluation.mean(), 0.90)


def ready(runs: Runs) -> Lines:
    for model in ("prostate", "prostate-weritas"):
        evaluation = runs.ready(model)
        yield f"- {model}: " + ", ".join(f"{o.case.name} {o.dice:.3f}" for o in evaluation.of())
        if model == "prostate":
            yield target("prostate, mean Dice", evaluation.mean(), 0.90)


def default(name: str, least: float | None = None, folds: str = "fold") -> Callable[[Runs], Lines]:
    return partial(plain, name, least={DEFAULT_METHOD: least} if least else None, folds=folds)


ROWS: dict[str, Callable[[Runs], Lines]] = {
    "prostate": default("prostate", 0.89),
    "clicks": partial(click_curve, DEFAULT_FOLDS),
    "confidence": partial(confidence, DEFAULT_FOLDS),
    "prostate-site": default("prostate", 0.87, "site"),
    "prostate-five": five_scans,
    "curve-prostate": partial(learning_curve, "prostate"),
    "ready": ready,
    "ready-folds": ready_folds,
    "clicks-ready": partial(click_curve, READY_FOLDS),
    "confidence-ready": partial(confidence, READY_FOLDS),
    "prostate-weritas": partial(plain, "prostate", methods=("weritas+knn",), least={"weritas+knn": 0.80}),
    "clicks-weritas": partial(click_curve, WERITAS_FOLDS),
    "confidence-weritas": partial(confidence, WERITAS_FOLDS),
    "prostate-weritas-as-written": partial(plain, "prostate", methods=("weritas",), as_written=True),
    "prostate-2d": default("prostate_2d"),
    "prostate-2d-paper": partial(
        plain,
        "prostate_2d",
        methods=(*PAPER_METHODS, "weritas+knn"),
        column="overlap",
        least={"weritas": 0.81},
        above=[("weritas", "intensity"), ("weritas", "mantra")],
    ),
    "prostate-2d-as-written": partial(plain, "prostate_2d", methods=PAPER_METHODS, as_written=True),
    "ventricles-2d": default("ventricles_2d", 0.90),
    "ventricles-2d-paper": partial(
        plain,
        "ventricles_2d",
        methods=(*KNN_METHODS, "profile+forest"),
        least={"profile+knn": 0.8122},
        above=[("profile+knn", "profile")],
    ),
    "ventricles-2d-as-written": partial(plain, "ventricles_2d", methods=KNN_METHODS, as_written=True),
    "curve-ventricles-2d": partial(learning_curve, "ventricles_2d"),
    "breast": partial(plain, "breast", methods=(DEFAULT_METHOD, "weritas+knn"), least={DEFAULT_METHOD: 0.93}),
    "hippocampus": default("hippocampus", 0.87),
    "hippocampus-two": default("hippocampus_two"),
    "curve-hippocampus": partial(learning_curve, "hippocampus"),
    "ventricles": default("ventricles"),
}


def arguments() -> argparse.Namespace:
    parser = parser_with_data(__doc__, ROWS)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out")
    parser.add_argument("--jobs", type=int, help="cores to use; default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=3, help="of the few training cases")
    parser.add_argument("--effort", type=float, default=Settings.effort, help="for a trial")
    parser.add_argument("--patients", type=int, help="for a trial: keep only so many")
    return parser.parse_args()


def main() -> int:
    given = arguments()
    runs = Runs(
        given.data,
        given.out,
        Settings(effort=given.effort),
        given.seed,
        given.jobs,
        given.draws,
        given.patients,
    )
    trial = given.patients or runs.settings != Settings()
    conditions = (
        f"TRIAL with effort {given.effort:g}, {given.patients or 'all'} patients" if trial else "Defaults"
    )
    machine = f"{given.jobs or os.cpu_count()} cores, {platform.machine()}, weritas {__version__}"
    given.out.mkdir(parents=True, exist_ok=True)
    failed = False
    for row in given.rows:
        started = time.perf_counter()
        try:
            lines = list(ROWS[row](runs))
        except WeritasError as error:
            lines, failed = [f"Not measured: {error}"], True
        footer = f"{conditions}; seed {given.seed}; {time.perf_counter() - started:.0f} s on {machine}."
        text = "\n".join([f"## {row}", "", *lines, "", footer, ""])
        print(text, flush=True)
        (given.out / f"{row}.md").write_text(text, encoding="utf-8")
        saved = [path for name in ROWS if (path := given.out / f"{name}.md").exists()]
        joined = "\n".join(path.read_text(encoding="utf-8") for path in saved)
        (given.out / "accuracy.md").write_text(joined, encoding="utf-8")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
