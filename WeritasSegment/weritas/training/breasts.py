"""Training that goes on from the breast model, which has no shapes to learn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from weritas.core.anatomy import BREAST, FIBROGLANDULAR
from weritas.core.cases import Case
from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.methods.breast.examples import CaseExamples
from weritas.methods.breast.outliner import BreastOutliner
from weritas.methods.breast.training import adapted
from weritas.methods.registry import DEFAULT_METHOD
from weritas.parallel import Tick, run_tasks
from weritas.progress import Progress, part
from weritas.training.request import Request
from weritas.training.reuse import AFRESH_FOR_A_STRUCTURE, training_fraction
from weritas.training_data.survey import Survey

_STEPS, _MOST_STEPS = 60, 300  # at the default effort, for one case and for many
_DRAFT_STEPS = 20
_NOTE = "Its networks went on from the ready breast model, which learned from synthetic scans."


def why_afresh(survey: Survey, method: str) -> str:
    """A note, if training cannot go on from a breast model. An error, unless the cases are of breasts."""
    if survey.dimensions != 3 or all(own.anatomy != BREAST for own in survey.all_structures):
        raise WeritasError(
            "Training cannot go on from the breast model. That needs volumes, with a structure named "
            "'breast', 'right breast' or 'left breast'."
        )
    if method != DEFAULT_METHOD:
        return "It was trained afresh, since the earlier model is of another method."
    return "" if _as_breasts(survey) else AFRESH_FOR_A_STRUCTURE


def _as_breasts(survey: Survey) -> tuple[Structure, ...]:
    """The breasts, and then the tissue in each. Empty if the cases hold anything else."""
    # The survey makes up a whole of structures that touch, as a label map's fat and tissue do.
    wholes = {own.inside for own in survey.all_structures if own.anatomy == BREAST}
    given = [own for own in survey.all_structures if own.name not in wholes]
    breasts = {own.side: replace(own, inside="", remainder=False) for own in given if own.anatomy == BREAST}
    tissues = {own.side: own for own in given if own.anatomy == FIBROGLANDULAR}
    distinct = len(breasts) + len(tissues) == len(given)
    if not (distinct and tissues.keys() <= breasts.keys()) or ("" in breasts and len(breasts) > 1):
        return ()
    inner = (replace(own, inside=breasts[side].name, remainder=False) for side, own in tissues.items())
    return (*breasts.values(), *inner)


def breast_models(
    earlier: Model,
    cases: Sequence[Case],
    survey: Survey,
    fingerprints: tuple[str, ...],
    request: Request,
    draft: bool,
) -> Iterator[Model]:
    """As `train.models`. They have the names and values of the cases, and take the scans of `earlier`."""
    settings, seed, jobs, progress = request.settings, request.seed, request.jobs, request.progress
    start = earlier.outliner
    assert isinstance(start, BreastOutliner)

    def prepared(number: int, _: Tick) -> CaseExamples:
        random = np.random.default_rng([seed, number])
        return CaseExamples.of(cases[number].load(), start, earlier.scales, 1 / len(cases), random)

    tasks = [partial(prepared, number) for number in range(len(cases))]
    examples = run_tasks(tasks, jobs, "Preparing the scans", part(progress, 0.02, 0.1))
    card = replace(
        earlier.card,
        seed=seed,
        structures=_as_breasts(survey),
        cases=len(cases),
        patients=len({case.patient for case in cases}),
        notes=(_NOTE,),
        accuracy=None,
        fingerprints=fingerprints,
        retrained=not earlier.card.synthetic,
        calibrations=(),
        synthetic=False,
        evidence="",
    )
    settings = replace(settings, scan_kind=settings.scan_kind or earlier.card.settings.scan_kind)
    per_effort = min(_STEPS * len(cases) ** 0.5, _MOST_STEPS) * training_fraction(earlier, fingerprints)

    def learned(effort: float, own: Progress) -> Model:
        outliner = adapted(start, examples, max(round(effort * per_effort), 2), seed, jobs, own)
        return replace(
            earlier, card=replace(card, settings=replace(settings, effort=effort)), outliner=outliner
        )

    brief = round(_DRAFT_STEPS / per_effort, 2)
    if draft := draft and settings.effort > 2 * brief:
        yield learned(brief, part(progress, 0.1, 0.25))
    yield learned(settings.effort, part(progress, 0.25 if draft else 0.1, 1))
