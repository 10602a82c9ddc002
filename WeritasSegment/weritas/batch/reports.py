"""A batch's reports. One that exists is true: it is removed before its case changes, and written after."""

from dataclasses import replace

from weritas.batch.folder import BatchFolder
from weritas.batch.records import Record
from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.fitting.flags import Flag
from weritas.reporting.reported_case import ReportedCase


def write_missing_reports(
    folder: BatchFolder, record: Record, loaded: tuple[Scan, Labels] | None = None
) -> tuple[str, ...]:
    """Write those of an outlined case that are not there, and give notes. `loaded` spares reading it."""
    if not (missing := [path for path in folder.reports(record) if not path.exists()]):
        return ()
    scan = loaded[0] if loaded else folder.scan(record)
    labels = loaded[1] if loaded else folder.labels(record, scan)
    # A record holds no patient.
    report = replace(record.shown, provenance=replace(record.shown.provenance, source=scan.source))
    if record.decision == "rejected":
        report = replace(
            report, flags=(Flag("rejected", "This outline was rejected in review."), *report.flags)
        )
    case = ReportedCase(report, labels, scan, folder.outputs(record)[0][0])
    return tuple(note for path in missing for note in case.write(path))
