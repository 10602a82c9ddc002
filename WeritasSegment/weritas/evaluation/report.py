"""One page that shows an evaluation, with every picture inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined

from weritas import __version__
from weritas.describe import describe
from weritas.evaluation import charts, statistics, tables
from weritas.evaluation.features import feature_pictures
from weritas.evaluation.outcomes import ScoredCase
from weritas.evaluation.results import Evaluation
from weritas.fitting.model import Model
from weritas.formats.atomic import atomic_path
from weritas.formats.names import PathLike
from weritas.geometry.view import Plane
from weritas.measuring.measurements import voxel_size
from weritas.methods.contours.selection import feature_choices_of
from weritas.reporting.drawing import data_uri, overlay
from weritas.reporting.filling import views_by_drawing
from weritas.wording import counted, listed

FILES = ("report.html", "results.csv")


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str


@dataclass(frozen=True)
class _Learned:
    """What a model holds. `origin` says which model it is."""

    origin: str
    card: list[tuple[str, str]]
    modes: str | None
    features: list[Picture]
    curves: list[Picture]


@dataclass(frozen=True)
class _Section:
    method: str
    overlays: list[Picture]
    failures: list[ScoredCase]
    sizes: list[Picture]
    confidence: list[Picture]
    learned: _Learned | None


def write_report(evaluation: Evaluation, folder: PathLike, *, models: Sequence[Model] = ()) -> Path:
    """Write `report.html` and `results.csv`, replacing earlier ones. Gives the page's path.

    The page shows what each method's first fold learned, unless `models` has a model of that method.
    """
    page, table = (Path(folder) / name for name in FILES)
    # The figures come first: they may have cost hours, and must outlive any trouble with drawing them.
    evaluation.write_csv(table)
    text = _page(evaluation, models)
    with atomic_path(page) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
    return page


def _page(evaluation: Evaluation, models: Sequence[Model]) -> str:
    shown = {
        method: (model, f"The model that was tested on fold {fold}." if fold else "")
        for (method, fold), model in reversed(list(evaluation.models.items()))
    }
    shown |= {model.card.method: (model, "The model that learned from all cases.") for model in models}
    cases = [outcome.case for outcome in evaluation.of()]
    patients = {case.patient for case in cases}
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return template.render(
        version=__version__,
        evaluation=evaluation,
        extent=counted(len(cases), "case")
        + f" of {counted(len(patients), 'patient')}" * evaluation.by_patient,
        structures=listed(evaluation.structures),
        dice=charts.dice_by_method(
            {m: np.array([o.dice for o in evaluation.of(m)]) for m in evaluation.methods}
        ),
        accuracy=[*tables.accuracy_tables(evaluation), tables.overview_table(evaluation)],
        significance=tables.significance_table(evaluation),
        folds=tables.fold_table(evaluation),
        cases=tables.case_table(evaluation),
        sections=[
            _section(evaluation, method, *shown.get(method, (None, ""))) for method in evaluation.methods
        ],
    )


def _section(evaluation: Evaluation, method: str, model: Model | None, origin: str) -> _Section:
    ranked = sorted(evaluation.of(method), key=lambda outcome: outcome.dice)
    chosen = {"Best": ranked[-1], "Median": ranked[len(ranked) // 2], "Worst": ranked[0]}
    outlined = [outcome for outcome in ranked if not outcome.failure]
    if outlined and outlined[0] is not ranked[0]:
        chosen["Worst with an outline"] = outlined[0]
    plane = model.card.plane if model else None
    return _Section(
        method,
        [_overlay(rank, outcome, plane) for rank, outcome in chosen.items()],
        [outcome for outcome in ranked if outcome.failure],
        _sizes(evaluation, outlined),
        _confidence(evaluation, method),
        _learned(model, origin, chosen["Median"]) if model else None,
    )


def _overlay(rank: str, outcome: ScoredCase, plane: Plane | None) -> Picture:
    example = outcome.case.load()
    pixels = 300 if example.scan.grid.dimensions == 2 else 224
    labels = outcome.labels(example.labels)
    if example.labels.annotated_slices:
        plane = views_by_drawing(example.labels)[0].plane
    picture = overlay(example.scan, labels, truth=example.labels, plane=plane, pixels=pixels)
    remark = " (no outline)" if outcome.failure else ""
    remark += " on its drawn slices" * bool(example.labels.annotated_slices)
    return Picture(data_uri(picture), f"{rank}: {outcome.case.name}, Dice {outcome.dice:.3f}{remark}")


def _sizes(evaluation: Evaluation, outlined: Sequence[ScoredCase]) -> list[Picture]:
    unit = voxel_size(evaluation.grid)[1]
    pictures = []
    for name in evaluation.structures:
        own = [
            outcome.scores[name]
            for outcome in outlined
            if "volume_error_percent" in outcome.scores.get(name, {})
        ]
        if len(own) < 2:
            continue
        found, true, percent = (
            np.array([scores[column] for scores in own])
            for column in ("volume", "true_volume", "volume_error_percent")
        )
        low, bias, high = statistics.limits_of_agreement(found, true)
        caption = (
            f"Bland-Altman plot of structure {name}, in {counted(len(own), 'outlined case')}. The mean "
            f"difference is {bias:+.2f} {unit}, with limits of agreement from {low:.2f} to {high:.2f}. "
            f"The median error is {np.median(np.abs(percent)):.1f}% either way."
        )
        pictures.append(Picture(charts.bland_altman(found, true, unit), caption))
    return pictures


def _confidence(evaluation: Evaluation, method: str) -> list[Picture]:
    pictures = []
    confidence, errors = statistics.case_confidence(evaluation, method)
    if len(errors) > 1:
        caption = "Each outlined case."
        if found := statistics.error_detection(confidence, errors):
            caption += f" Of the worst tenth (Dice up to {1 - found.large:.3f}), {_caught(found)}"
        pictures.append(Picture(charts.confidence_by_case(confidence, 1 - errors), caption))
    confidence, errors = statistics.boundary_confidence(evaluation, method)
    if found := statistics.error_detection(confidence, errors):
        unit = evaluation.grid.unit
        caption = (
            "All boundary points, in tenths by confidence. "
            f"Of the worst tenth ({found.large:.1f} {unit} or more from the truth), {_caught(found)}"
        )
        pictures.append(Picture(charts.confidence_by_point(confidence, errors, unit), caption))
    return pictures


def _caught(found: statistics.ErrorDetection) -> str:
    return (
        f"{found.recall:.0%} are in the least confident fifth; guessing would give 20%. "
        f"The area under the ROC curve is {found.auc:.2f}."
    )


def _learned(model: Model, origin: str, typical: ScoredCase) -> _Learned:
    card = [line for line in describe(model.card) if line[0] != "Accuracy"]
    maps = feature_pictures(model, typical.case.load())
    features = [Picture(data_uri(picture), f"{name} ({fraction:.0%})") for name, fraction, picture in maps]
    return _Learned(origin, card, charts.shape_modes(model), features, _curves(model))


def _curves(model: Model) -> list[Picture]:
    choices = [choice for choice in feature_choices_of(model.outliner) if len(choice.correlations) > 1]
    if not choices:
        return []
    levels = sorted({choice.level for choice in choices})
    by_level = {level: np.array([c.correlations for c in choices if c.level == level]) for level in levels}
    caption = (
        "The paper's Figure 2(c): how well the sum of costs tracks the distance to the true landmark, as "
        "features are added. Median and quartiles over the landmarks; level 1 is the coarsest."
    )
    pictures = [Picture(charts.correlation_by_features(by_level), caption)]
    tried = sorted((c for c in choices if c.trials), key=lambda c: c.correlations[1] - c.correlations[0])
    if tried:
        typical = tried[len(tried) // 2]
        caption = (
            f"The paper's Figure 2(a) and (b), at a typical landmark of level {typical.level + 1}: adding "
            f"the most (blue) and the least helpful feature to the first, {typical.names[0]}. "
            "Dots mark the best weights."
        )
        pictures.insert(0, Picture(charts.correlation_by_weight(typical.trials), caption))
    return pictures
