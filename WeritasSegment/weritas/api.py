"""Outlining and measuring for Python programs, which may give files in place of scans, models and masks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from numpy.typing import ArrayLike

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.fitting import fit
from weritas.fitting.blas import one_blas_thread
from weritas.fitting.corrections import Correction, as_points, end_slices
from weritas.fitting.model import Model
from weritas.fitting.result import Result
from weritas.fitting.steps import Start
from weritas.formats.contrast import DYNAMIC, phase_after, phase_for
from weritas.formats.drawn import MaskLike, drawn_corrections
from weritas.formats.images import ScanLike, read_image
from weritas.formats.names import PathLike
from weritas.formats.segment_groups import Selection
from weritas.measuring import measurements
from weritas.model_file.archive import as_model, read_card
from weritas.reporting.case_report import CaseReport
from weritas.reporting.reported_case import ReportedCase


@dataclass(frozen=True, eq=False)
class ResultOnScan(Result):
    """A result that keeps its scan, so that it can show itself in a notebook, and be reported on."""

    scan: Scan | None = field(default=None, repr=False)

    def _repr_html_(self) -> str:
        return report_on(self)._repr_html_()


class Fit(fit.Fit):
    """A fit of a `Scan`, a path or a SimpleITK image, by a model, a model file or a ready model's name.

    From a study's folder, it takes the series and the phase that suit the model. `post` is a breast exam's
    first phase after contrast, unless the scan's own file or study holds it.
    """

    def __init__(
        self,
        scan: ScanLike,
        model: Model | PathLike = "prostate",
        start: Start | None = None,
        *,
        structures: Sequence[str] = (),
        post: ScanLike | None = None,
    ) -> None:
        model = as_model(model)
        card = model.card
        scan = read_image(scan, plane=card.plane, kind=card.settings.scan_kind, usual_phase=card.phase)
        super().__init__(
            scan, model, start, structures=structures, post=phase_for(scan, card, structures, post)
        )

    @one_blas_thread()
    def result(self, points: ArrayLike = (), corrections: Sequence[Correction] = ()) -> Result:
        plain = super().result(points, corrections)
        return ResultOnScan(**{own.name: getattr(plain, own.name) for own in fields(plain)}, scan=self.scan)

    def ends(self, first: int, last: int, structure: str = "") -> tuple[Correction, ...]:
        """The corrections that set the first and the last slice, by array index along the slice axis."""
        return end_slices(self.model.view(self.scan), (first, last), structure)

    def drawn(self, mask: MaskLike, structure: str = "") -> tuple[Correction, ...]:
        """The corrections that make each slice of `mask` that holds anything the truth for that slice.

        All that it holds is the `structure`, if one is named. Otherwise its names or values are the model's.
        """
        return drawn_corrections(self, mask, structure)


def segment(
    scan: ScanLike,
    model: Model | PathLike = "prostate",
    *,
    start: Start | None = None,
    points: ArrayLike = (),
    inside: ArrayLike = (),
    outside: ArrayLike = (),
    slices: tuple[int, int] | None = None,
    drawn: MaskLike | None = None,
    corrections: Sequence[Correction] = (),
    structures: Sequence[str] = (),
    post: ScanLike | None = None,
) -> Result:
    """Outline a scan in one call. Use `Fit` to watch, or to correct again and again.

    `points` `(p, 3)`, RAS, mm, lie on the true boundary of the nearest structure; others `inside` or
    `outside` it. `slices` and `drawn` are as for `Fit.ends` and `Fit.drawn`.
    """
    fit = Fit(scan, model, start, structures=structures, post=post)
    given = [
        *(() if slices is None else end_slices(fit.model.view(fit.scan), slices)),
        *(() if drawn is None else fit.drawn(drawn)),
        *map(Correction, as_points(points)),
        *(Correction(point, kind="inside") for point in as_points(inside)),
        *(Correction(point, kind="outside") for point in as_points(outside)),
    ]
    return fit.result(corrections=[*given, *corrections])


def measure(
    labels: Labels | Result | PathLike, *, image: ScanLike | None = None, post: ScanLike | None = None
) -> tuple[measurements.Measurements, ...]:
    """The measurements of each structure of masks, a result or a mask file; with `image`'s values in each."""
    return report_on(labels, image=image, post=post).report.measurements


def report_on(
    outline: Labels | Result | PathLike,
    *,
    image: ScanLike | None = None,
    post: ScanLike | None = None,
    psa: float | None = None,
    labels: Selection | None = None,
    model: PathLike | None = None,
    segmentation: PathLike | None = None,
) -> ReportedCase:
    """All that is reported of masks, a result or a mask file, ready to `write`.

    Args:
        image: any series of the same exam. Its values in each structure are added, and the pictures show it.
        post: the first phase after contrast, for a breast's enhancement. `image` is then the one before.
        psa: serum PSA, ng/mL.
        labels, model: name a file's values, as `--label` and `--model` do.
        segmentation: the DICOM SEG that masks or a result were written to, for a DICOM SR to refer to.
    """
    from weritas.reporting.mask_report import report_on_file, report_on_labels, with_enhancement, with_image

    if post is not None:
        before = None if image is None else read_image(image, kind=DYNAMIC, usual_phase=0)
        case = report_on(
            outline, image=before, psa=psa, labels=labels, model=model, segmentation=segmentation
        )
        return with_enhancement(case, (case.scan and phase_after(case.scan, post)) or read_image(post))
    scan = None if image is None else read_image(image)
    if isinstance(outline, str | os.PathLike):
        return report_on_file(Path(outline), scan, psa, labels, read_card(model).structures if model else ())
    if labels or model:
        raise WeritasError("Only the values of a mask file are named with labels or a model.")
    if isinstance(outline, Labels):
        case = report_on_labels(outline, psa)
    elif isinstance(outline, Result):
        own_scan = outline.scan if isinstance(outline, ResultOnScan) else None
        case = ReportedCase(CaseReport.of(outline, psa), outline.labels, own_scan)
    else:
        raise WeritasError(
            f"Measuring needs Labels, a Result or a mask's path, not {type(outline).__name__}."
        )
    return replace(with_image(case, scan) if scan else case, segmentation=segmentation)
