"""Outlining and measuring for Python programs, which may give files in place of scans, models and masks."""

import os
from collections.abc import Sequence

from numpy.typing import ArrayLike

from weritas.core.labels import Labels
from weritas.errors import WeritasError
from weritas.fitting import fit
from weritas.fitting.corrections import Correction
from weritas.fitting.model import Model
from weritas.fitting.result import Result
from weritas.fitting.steps import Start
from weritas.formats.images import ScanLike, as_scan
from weritas.formats.names import PathLike
from weritas.measuring import measurements
from weritas.model_file.archive import load_model


class Fit(fit.Fit):
    """A fit of a `Scan`, a path or a SimpleITK image, by a model, a model file or a ready model's name.

    From a study's folder, it takes the series and the phase that suit the model.
    """

    def __init__(
        self,
        scan: ScanLike,
        model: Model | PathLike = "prostate",
        start: Start | None = None,
        *,
        structures: Sequence[str] = (),
    ) -> None:
        if not isinstance(model, Model | str | os.PathLike):
            raise WeritasError(f"A model is a name, a path or a Model, not {type(model).__name__}.")
        model = model if isinstance(model, Model) else load_model(model)
        card = model.card
        scan = as_scan(scan, plane=card.plane, kind=card.settings.scan_kind, usual_phase=card.phase)
        super().__init__(scan, model, start, structures=structures)


def segment(
    scan: ScanLike,
    model: Model | PathLike = "prostate",
    *,
    start: Start | None = None,
    points: ArrayLike = (),
    corrections: Sequence[Correction] = (),
    structures: Sequence[str] = (),
) -> Result:
    """Outline a scan in one call. Use `Fit` to watch, or to correct again and again.

    `points` `(p, 3)`, RAS, mm, lie on the true boundary of the nearest structure.
    """
    return Fit(scan, model, start, structures=structures).result(points, corrections)


def measure(labels: Labels | Result | PathLike) -> tuple[measurements.Measurements, ...]:
    """The measurements of each structure of masks, a result or a mask file."""
    if isinstance(labels, Result):
        return labels.measurements
    if isinstance(labels, str | os.PathLike):
        from weritas.formats.masks import read_labels

        labels, _ = read_labels(labels)
    if not isinstance(labels, Labels):
        raise WeritasError(f"Measuring needs Labels, a Result or a mask's path, not {type(labels).__name__}.")
    return measurements.measure(labels)
