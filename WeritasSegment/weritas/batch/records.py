"""What is known of each scan of a batch."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from weritas.batch.jobs import Job
from weritas.core.labels import Structure
from weritas.core.scan import Scan
from weritas.fitting.result import Provenance, Result
from weritas.geometry.view import Plane
from weritas.reporting.case_report import CaseReport

Decision = Literal["", "accepted", "rejected"]


@dataclass(frozen=True)
class Record:
    """One scan and what became of it. It holds no patient's name or ID.

    Attributes:
        case: names its files in the batch's folder.
        source: the absolute path of the scan's file, folder or archive.
        job: the options that it was outlined with.
        format: of its result, a key of `results.FORMATS`.
        source_nearby: the source's path from the batch's folder, for when both have moved together.
        study: a digest that tells its DICOM study from others in the same source.
        stamp: a digest of its files' sizes and times. While that stays the same, they need not be read again.
        fingerprint: `fingerprint_of` the scan. Empty until it is outlined, and in a version-1 record.
        post_fingerprint: that of the phase after contrast, if enhancement was measured.
        report: of the current mask; None while there is none.
        error: why it has no outline.
        reports: the kinds of report that it has, as keys of `report_files.LIBRARIES`.
    """

    case: str
    source: str
    job: Job
    model_hash: str
    format: str
    source_nearby: str = ""
    study: str = ""
    stamp: str = ""
    fingerprint: str = ""
    post_fingerprint: str = ""
    series: str = ""
    series_uid: str = ""
    plane: Plane | None = None
    psa: float | None = None
    report: CaseReport | None = None
    error: str = ""
    decision: Decision = ""
    reports: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        return "failed" if self.error else "waiting" if self.report is None else "ok"

    @property
    def shown(self) -> CaseReport:
        """Its report, or an empty one."""
        return self.report or CaseReport((), Provenance(model=self.model, model_hash=self.model_hash))

    @property
    def model(self) -> str:
        return self.job.model

    @property
    def phase(self) -> int | None:
        return self.shown.provenance.phase

    @property
    def structures(self) -> tuple[Structure, ...]:
        return self.shown.structures

    @property
    def confidence(self) -> float | None:
        return self.shown.confidence

    @property
    def doubtful(self) -> bool:
        return self.shown.doubtful

    @property
    def edited(self) -> bool:
        return self.shown.edited

    @property
    def urgency(self) -> tuple[bool, bool, float, str]:
        """Sorts those without an outline first, then the doubtful ones, then by rising confidence."""
        return self.status == "ok", not self.doubtful, self.confidence or 0, self.case

    def outlined(self, scan: Scan, result: Result) -> "Record":
        """With all that a fit found."""
        assert scan.source is not None
        report = CaseReport.of(result, self.psa)
        return replace(
            self,
            fingerprint=fingerprint_of(scan),
            post_fingerprint=fingerprint_of(result.enhancement.after) if result.enhancement else "",
            series=scan.source.series,
            series_uid=scan.source.series_uid,
            plane=result.plane,
            report=replace(report, provenance=replace(report.provenance, source=None)),
        )

    def with_psa(self, psa: float | None) -> "Record":
        """The sizes stay as they were measured."""
        return replace(self, psa=psa, report=self.report and replace(self.report, psa=psa))

    def reads_as(self, other: "Record") -> bool:
        """Whether a report of the one is true of the other."""
        return self.report == other.report and (self.decision == "rejected") == (other.decision == "rejected")

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints of it."""
        head = {"case": self.case, "status": self.status, "error": self.error, "source": self.source}
        return head | self.shown.as_json() | {"series": self.series, "series_uid": self.series_uid}


def fingerprint_of(scan: Scan) -> str:
    """A digest of a scan's voxels, their place and their patient, which copying its files does not change."""
    source = scan.source
    place = np.round(scan.grid.ijk_to_ras * 1000).astype(int).tolist()
    whose = (source.patient_id, source.series_uid) if source else ()
    digest = hashlib.sha256(repr((scan.grid.shape, place, whose)).encode())
    digest.update(np.ascontiguousarray(scan.voxels, "<f4").data)
    return digest.hexdigest()[:16]
