"""The one-call way from a scan to a result."""

from numpy.typing import ArrayLike

from weritas.core.scan import Scan
from weritas.fitting.fit import Fit
from weritas.fitting.model import Model
from weritas.fitting.result import Result
from weritas.fitting.steps import Start
from weritas.formats.names import PathLike
from weritas.model_file.archive import load_model


def segment(
    scan: Scan, model: Model | PathLike = "prostate", *, start: Start | None = None, points: ArrayLike = ()
) -> Result:
    """Outline a scan with a model, a model file, or a ready model's name.

    `points` `(p, 3)`, RAS, mm, lie on the true boundary. Use `Fit` to watch, or to correct again and again.
    """
    return Fit(scan, model if isinstance(model, Model) else load_model(model), start).result(points)
