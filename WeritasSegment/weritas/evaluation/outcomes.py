"""One outline of one case, scored against its truth."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from weritas.arrays import Floats
from weritas.core.calibration import HeldOut
from weritas.core.cases import Case, Example
from weritas.core.labels import Labels
from weritas.errors import WeritasError
from weritas.evaluation.boundaries import distances_to_mask, landmark_errors
from weritas.evaluation.metrics import DRAWN_SLICES, Scores, aligned, compare, counterparts
from weritas.fitting.fit import Fit
from weritas.fitting.model import Model
from weritas.fitting.result import Result
from weritas.geometry.view import View
from weritas.wording import listed


@dataclass(frozen=True, eq=False)
class ScoredCase:
    """What one method, or the second reader, made of one case.

    Attributes:
        scores: by the name of each structure that was outlined in the truth.
        packed: the masks, compressed so that thousands of outcomes fit in memory; see `labels`.
        failure: why there is no outline; empty if there is one.
        seconds: that outlining took, without reading the scan.
        along_boundary: `(n, 2)`, each fitted point's confidence and its distance to the true boundary.
        held_out: what calibrates a model, by the name that the model gives each structure.
    """

    case: Case
    fold: str
    method: str
    scores: Mapping[str, Scores]
    packed: bytes
    failure: str = ""
    confidence: float | None = None
    seconds: float | None = None
    along_boundary: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    held_out: Mapping[str, HeldOut] = field(default_factory=dict)

    @property
    def dice(self) -> float:
        """The mean over the structures."""
        return float(np.mean([scores["dice"] for scores in self.scores.values()]))

    def labels(self, truth: Labels) -> Labels:
        """The outline, with the grid and structures of the case's truth."""
        return truth.with_packed(self.packed)


def read_outcome(case: Case, truth: Labels, labels: Labels, method: str, fold: str) -> ScoredCase:
    """The outcome of masks that were not made by a fit."""
    return ScoredCase(case, fold, method, compare(labels, truth), aligned(labels, truth)[0].packed())


def fitted_outcome(case: Case, model: Model, fold: str) -> ScoredCase:
    """Outline a case, with no start and no corrections. One that fails or is refused scores Dice 0."""
    example = case.load()
    truth, method = example.labels, model.card.method
    indices = counterparts(model.card.structures, truth.structures)
    if all(index is None for index in indices):
        raise WeritasError(
            f"The model outlines {listed([s.name for s in model.card.structures])}, but case {case.name} has "
            f"{listed([s.name for s in truth.structures])}. Name the structures with --label."
        )
    started = time.perf_counter()
    try:
        result = Fit(example.scan, model).result()
    except Exception as error:  # Whatever went wrong, one case must not cost hours of training.
        nothing = read_outcome(case, truth, replace(truth, masks=np.zeros_like(truth.masks)), method, fold)
        scores = {name: {**scores, "dice": 0.0, "overlap": 0.0} for name, scores in nothing.scores.items()}
        reason = str(error) if isinstance(error, WeritasError) else f"The fit failed: {error!r}."
        return replace(nothing, scores=scores, failure=reason, seconds=time.perf_counter() - started)
    seconds = time.perf_counter() - started

    truth = aligned(result.labels, truth)[1]
    outcome = read_outcome(case, truth, result.labels, method, fold)
    along_boundary: list[Floats] = [np.zeros((0, 2))]
    held_out = {}
    for number, index in enumerate(counterparts(result.labels.structures, truth.structures)):
        if index is not None and (own := outcome.scores.get(truth.structures[number].name)):
            own.update(_at_landmarks(example, number, result, index))
            if DRAWN_SLICES not in own:
                along_boundary.append(_along_boundary(truth, number, result, index))
            held_out[result.labels.structures[index].name] = HeldOut(
                case.patient, result.implied_dice[index], own["dice"], own["volume"], own.get("true_volume")
            )
    return replace(
        outcome,
        confidence=result.confidence,
        seconds=seconds,
        along_boundary=np.concatenate(along_boundary),
        held_out=held_out,
    )


def _at_landmarks(example: Example, number: int, result: Result, index: int) -> Scores:
    placed = [o for o in example.outlines if o.structure == example.labels.structures[number].name]
    fitted = [o for o in result.landmarks if o.structure == result.labels.structures[index].name]
    return landmark_errors(placed, fitted, result.shape.parts()[index], View.of(example.scan.grid))


def _along_boundary(truth: Labels, number: int, result: Result, index: int) -> Floats:
    own = result.shape.structure_index == index
    points = result.shape.points[own]
    errors = distances_to_mask(points, truth.masks[number], truth.grid)
    # Beyond the scan's edge there is no truth to be wrong about.
    places = truth.grid.to_index(points)
    known = np.isfinite(errors) & np.all((places > -1) & (places < truth.grid.shape), axis=1)
    return np.column_stack([result.point_confidence[own], errors])[known]
