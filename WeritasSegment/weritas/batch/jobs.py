"""From a scan's file to its outline's file, alone or as one of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weritas.arrays import Point
from weritas.core.card import Card
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.fitting.corrections import Correction, end_slices
from weritas.fitting.fit import Fit
from weritas.fitting.model import Model
from weritas.fitting.result import Result
from weritas.fitting.steps import Start
from weritas.formats.images import read_image
from weritas.formats.results import check_output, check_result, write_result
from weritas.geometry.view import View
from weritas.reporting.report_files import check_report_on


@dataclass(frozen=True)
class Job:
    """How scans are to be read and outlined.

    Attributes:
        model: a model's file, or a ready model's name.
        structures: the names, or sides, to keep. All if empty.
        points: on the true boundary, RAS, mm.
        corrections: of any other kind, or of a named structure.
        ends: a structure's name, or "" for all, with its first and last slice.
        drawn: a structure's name, or "", with the path of a mask, as for `drawn_corrections`.
        post: the path of the first phase after contrast, unless the scan's own file or study holds it.
    """

    model: str = "prostate"
    series: str | None = None
    phase: int | None = None
    structures: tuple[str, ...] = ()
    start: Start | None = None
    points: tuple[Point, ...] = ()
    post: str = ""
    corrections: tuple[Correction, ...] = ()
    ends: tuple[tuple[str, int, int], ...] = ()
    drawn: tuple[tuple[str, str], ...] = ()

    def stated_corrections(self, view: View) -> list[Correction]:
        """Those that need no file: the ends, the points and the rest."""
        ends = [own for name, *slices in self.ends for own in end_slices(view, slices, name)]
        return [*ends, *map(Correction, self.points), *self.corrections]


def outline_file(
    image: Path,
    scan: Scan,
    outputs: Sequence[tuple[Path, str]],
    model: Model,
    job: Job,
    files: Sequence[Path] = (),
    reports: Sequence[Path] = (),
) -> Result:
    """Outline the `scan` of an `image`, and write `outputs`, each a path and a format, over any but an input.

    `reports`, which the caller is to write, are checked before the work too.
    """
    post = read_post(scan, model, job, files)
    if post and post.source:
        for path in (*dict(outputs), *reports):
            check_output(path, post.source.files, force=True)
    for path, format in outputs:
        check_result(scan, path, format=format, force=True, model=None if job.structures else model)
    for path in reports:
        check_report_on(scan, path, force=True)
    try:
        result = fitted(scan, model, job, post)
        if job.post and (faults := [flag.text for flag in result.flags if flag.kind == "enhancement"]):
            raise WeritasError(faults[0])
    except WeritasError as error:
        raise type(error)(f"{image}: {error}") from error
    for path, format in outputs:
        write_result(result, scan, path, format=format)
    return result


def read_scan(image: Path, card: Card, job: Job, files: Sequence[Path] = ()) -> Scan:
    """The series and phase that the job names, or that suit the model. `files` are as for `read_image`."""
    return read_image(
        image,
        series=job.series,
        phase=job.phase,
        plane=card.plane,
        kind=card.settings.scan_kind,
        usual_phase=card.phase,
        files=files,
    )


def read_post(scan: Scan, model: Model, job: Job, files: Sequence[Path] = ()) -> Scan | None:
    """The phase after contrast, if there is one and the job measures enhancement."""
    if not (job.post or model.card.measures_enhancement):
        return None
    from weritas.formats.contrast import phase_for

    return phase_for(scan, model.card, job.structures, job.post or None, files)


def fitted(scan: Scan, model: Model, job: Job, post: Scan | None = None) -> Result:
    fit = Fit(scan, model, job.start, structures=job.structures, post=post)
    drawn: list[Correction] = []
    for name, path in job.drawn:
        from weritas.formats.drawn import drawn_corrections

        drawn += drawn_corrections(fit, path, name)
    return fit.result(corrections=[*drawn, *job.stated_corrections(model.view(scan))])
