"""The outcomes of an evaluation, and the figures that sum them up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from weritas.arrays import Floats
from weritas.core.card import Accuracy
from weritas.evaluation.calibration import with_calibrations
from weritas.evaluation.metrics import DRAWN_SLICES, METRICS
from weritas.evaluation.outcomes import ScoredCase
from weritas.fitting.model import Model
from weritas.formats.names import PathLike
from weritas.formats.tables import write_table
from weritas.geometry.grid import Grid
from weritas.measuring.measurements import voxel_size

SECOND_READER = "second reader"
COLUMNS = (
    *("case", "patient", "fold", "method", "structure"),
    *(metric.column for metric in METRICS),
    *(
        "volume",
        "true_volume",
        "volume_unit",
        "length_unit",
        "confidence",
        "seconds",
        "failure",
        DRAWN_SLICES,
    ),
)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Each method's outcome on each case that counts as truth.

    Attributes:
        grid: of one of the cases. It gives the dimensions and units.
        design: how the cases were split, in a sentence.
        models: by method and fold. Only each method's first, unless all were asked for.
        training_seconds: by method, for each fold.
        by_patient: whether every case's patient was known.
    """

    outcomes: Sequence[ScoredCase]
    grid: Grid
    design: str
    models: Mapping[tuple[str, str], Model]
    training_seconds: Mapping[str, Sequence[float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    by_patient: bool = True

    @property
    def methods(self) -> list[str]:
        """In the order asked for, with the second reader last."""
        return list(dict.fromkeys(outcome.method for outcome in self.outcomes))

    @property
    def structures(self) -> list[str]:
        return list(dict.fromkeys(name for outcome in self.outcomes for name in outcome.scores))

    def of(self, method: str | None = None) -> list[ScoredCase]:
        """The outcomes of one method; by default, of the first."""
        method = method or self.methods[0]
        return [outcome for outcome in self.outcomes if outcome.method == method]

    def scored(
        self, method: str | None, column: str, structure: str | None = None
    ) -> list[tuple[ScoredCase, float]]:
        """Each value of a metric with its outcome: of one structure, or of all."""
        return [
            (outcome, scores[column])
            for outcome in self.of(method)
            for name, scores in outcome.scores.items()
            if column in scores and structure in (None, name)
        ]

    def values(self, method: str | None = None, column: str = "dice", structure: str | None = None) -> Floats:
        """`(n,)`: the values of `scored`."""
        return np.array([value for _, value in self.scored(method, column, structure)])

    def mean(
        self, method: str | None = None, column: str = "dice", structure: str | None = None
    ) -> float | None:
        """Of `values`; None if no case has the metric."""
        values = self.values(method, column, structure)
        return float(values.mean()) if values.size else None

    def accuracy(self, method: str | None = None) -> Accuracy:
        """Mean Dice over all cases and structures. Failed and refused cases count, with 0."""
        outcomes = self.of(method)
        folds = len({outcome.fold for outcome in outcomes})
        return Accuracy(float(self.values(method).mean()), len(outcomes), folds, self.by_patient)

    def recorded_in(self, model: Model) -> Model:
        """The model, with its method's cross-validated accuracy and calibrations on its card."""
        card = with_calibrations(model.card, self.of(model.card.method))
        return replace(model, card=replace(card, accuracy=self.accuracy(card.method)))

    def rows(self) -> list[dict[str, str | float | None]]:
        """One for each case, method and structure, by the names in `COLUMNS`."""
        return [
            {
                "case": outcome.case.name,
                "patient": outcome.case.patient,
                "fold": outcome.fold,
                "method": outcome.method,
                "structure": structure,
                **{column: round(value, 6) for column, value in scores.items()},
                "volume_unit": voxel_size(self.grid)[1].replace("²", "2"),
                "length_unit": self.grid.unit,
                "confidence": None if outcome.confidence is None else round(outcome.confidence, 3),
                "seconds": None if outcome.seconds is None else round(outcome.seconds, 3),
                "failure": outcome.failure,
            }
            for outcome in self.outcomes
            for structure, scores in outcome.scores.items()
        ]

    def write_csv(self, path: PathLike) -> None:
        write_table(str(path), COLUMNS, self.rows())
