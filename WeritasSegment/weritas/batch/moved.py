"""Finding a batch's scans again after their folder was moved or renamed, so that none is listed twice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from weritas.batch.folder import BatchFolder
from weritas.batch.records import Record, fingerprint_of
from weritas.batch.studies import Input
from weritas.errors import WeritasError
from weritas.formats.images import read_image


def places_of(
    folder: BatchFolder, earlier: Mapping[str, Record], scans: Sequence[Input]
) -> dict[str, tuple[Path, str]]:
    """Each earlier case's source and study. A source that is gone gives way to the same one among `scans`."""

    @cache
    def fingerprint(scan: Input, series: str, phase: int | None) -> str | None:
        try:
            return fingerprint_of(read_image(scan.path, series=series, phase=phase, files=scan.files))
        except WeritasError:
            return None

    places = {case: (folder.source(record), record.study) for case, record in earlier.items()}
    known, new = {*places.values()}, defaultdict(list)
    for scan in (scan for scan in scans if (scan.path, scan.study) not in known):
        new[scan.study or scan.path.name].append(scan)
    # A case with no outline has nothing to recognise its scan by, nor to lose. It takes what is left.
    for case, record in sorted(earlier.items(), key=lambda pair: pair[1].report is None):
        source, study = places[case]
        alike = [] if source.exists() else new[study or source.name]
        for scan in alike:
            if record.report is None or record.fingerprint == fingerprint(
                scan, record.series_uid, record.phase
            ):
                places[case] = scan.path, scan.study
                alike.remove(scan)
                break
    return places
