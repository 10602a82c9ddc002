"""The folder of a batch's results.

Each scan has a record in `records/`, and `measurements.csv` and `overview.html` are made from those. So a
batch that is killed loses no finished scan, and a spreadsheet that saves the table its own way does no harm.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from weritas.batch.overview import overview_page
from weritas.batch.record_file import VERSION_1_COLUMNS, read_record, write_record
from weritas.batch.records import Record, fingerprint_of
from weritas.batch.studies import files_of_study
from weritas.batch.table import read_measurements, rows_of, writable, write_measurements
from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.contrast import phase_after
from weritas.formats.images import read_image
from weritas.formats.masks import read_labels
from weritas.formats.names import absolute, is_hidden
from weritas.formats.results import FORMATS, SHAPE_FORMATS
from weritas.formats.tables import read_table, write_table
from weritas.reporting.drawing import overlay
from weritas.reporting.report_files import report_name

_PUBLISHING_ATTEMPTS = 3


@dataclass(frozen=True)
class BatchFolder:
    """Where each file of a batch lies, and reading and writing them."""

    path: Path

    @property
    def table(self) -> Path:
        return self.path / "measurements.csv"

    @property
    def overview(self) -> Path:
        return self.path / "overview.html"

    @property
    def passed_over_table(self) -> Path:
        return self.path / "passed_over.csv"

    @property
    def bookmark(self) -> Path:
        """Holds the name of the case that is under review."""
        return self.path / "records" / "reviewing.txt"

    def record_file(self, case: str) -> Path:
        return self.path / "records" / f"{case}.json"

    def picture(self, case: str) -> Path:
        return self.path / "pictures" / f"{case}.png"

    def automatic(self, output: Path) -> Path:
        """Where the automatic version of one of the `outputs` is kept once it has been edited."""
        return self.path / "automatic" / output.name

    def outputs(self, record: Record) -> list[tuple[Path, str]]:
        """Paths and formats. The first is a mask, which a surface or landmarks come with for review."""
        formats = ["nifti", record.format] if record.format in SHAPE_FORMATS else [record.format]
        return [(self.path / f"{record.case}{FORMATS[format][0]}", format) for format in formats]

    def reports(self, record: Record) -> list[Path]:
        return [self.path / report_name(record.case, kind) for kind in record.reports]

    def files(self) -> set[Path]:
        """Every file and folder here that a batch wrote. No other is ever replaced, or left out as a scan."""
        own = set()
        for file in self._record_files():
            with suppress(WeritasError):
                record = read_record(file)
                own |= {*dict(self.outputs(record)), *self.reports(record)}
        folders = {self.path / name for name in ("records", "pictures", "automatic", "replaced")}
        return own and own | folders | {self.table, self.overview, self.passed_over_table}

    def records(self) -> list[Record]:
        """In order of name."""
        return [read_record(file) for file in self._record_files()]

    def save(self, record: Record) -> None:
        write_record(record, self.record_file(record.case))

    def remove_results(self, record: Record) -> None:
        for path, _ in self.outputs(record):
            path.unlink(missing_ok=True)
            self.automatic(path).unlink(missing_ok=True)
        self.picture(record.case).unlink(missing_ok=True)
        self.remove_reports(record)

    def remove_reports(self, record: Record) -> None:
        for path in self.reports(record):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise WeritasError(
                    f"{path} must be replaced, but is read-only, or open in another program."
                ) from error

    def set_aside(self, record: Record) -> Path:
        """Move a case's results and record into `replaced`, under the name that is given back."""
        place = self.path / "replaced"
        place.mkdir(exist_ok=True)
        name = next(
            f"{record.case}_{n}" for n in count(1) if not (place / f"{record.case}_{n}.json").exists()
        )
        for path in (*dict(self.outputs(record)), *self.reports(record), self.record_file(record.case)):
            if path.exists():
                path.replace(place / (name + path.name.removeprefix(record.case)))
        return place / name

    def draw(self, record: Record, scan: Scan, labels: Labels) -> None:
        with atomic_path(self.picture(record.case)) as temporary:
            to_check = record.shown.slices_to_check
            overlay(scan, labels, plane=record.plane, to_check=to_check).save(temporary, compress_level=1)

    def source(self, record: Record) -> Path:
        """Where its scan is now."""
        nearby = absolute(self.path / record.source_nearby)
        moved = record.source_nearby and nearby.exists() and not Path(record.source).exists()
        return nearby if moved else Path(record.source)

    def scan(self, record: Record) -> Scan:
        """The very series and phase that was outlined."""
        source = self.source(record)
        files = files_of_study(source, record.study) if record.study else ()
        scan = read_image(source, series=record.series_uid, phase=record.phase, files=files)
        if record.fingerprint not in ("", fingerprint_of(scan)):
            raise WeritasError(f"{source} has changed since it was outlined. Resume the batch to redo it.")
        return scan

    def phase_after(self, record: Record, scan: Scan) -> Scan | None:
        """The very phase after contrast that was measured with `scan`, if any was."""
        if not record.post_fingerprint:
            return None
        source, post = self.source(record), Path(record.job.post) if record.job.post else None
        if post and not post.exists():  # It may have moved with the scan.
            post = source.with_name(post.name)
        after = phase_after(scan, post, files_of_study(source, record.study) if record.study else ())
        if after is None or fingerprint_of(after) != record.post_fingerprint:
            raise WeritasError(
                f"The phase after contrast of {source} has changed. Resume the batch to redo it."
            )
        return after

    def labels(self, record: Record, scan: Scan, *, automatic: bool = False) -> Labels:
        """The current mask, or the one before any edit, on the scan's grid."""
        path = self.outputs(record)[0][0]
        path = self.automatic(path) if automatic and self.automatic(path).exists() else path
        return read_labels(path, scan, structures=record.structures)[0]

    def passed_over(self) -> dict[Path, str]:
        """What lay among the scans and was not taken for one, and why."""
        with suppress(WeritasError):
            rows = read_table(self.passed_over_table, ("path", "reason"))
            return {Path(row["path"]): row["reason"] for row in rows}
        return {}

    def save_passed_over(self, reasons: dict[Path, str]) -> None:
        if reasons or self.passed_over():
            rows = [{"path": writable(str(path)), "reason": reason} for path, reason in reasons.items()]
            write_table(self.passed_over_table, ("path", "reason"), rows)

    def publish(self, order: Iterable[str] = ()) -> None:
        """Write the table and the overview from the records: any others by name, then the cases in `order`.

        A batch and a review may do so at once, without a lock. Whichever finds that the records changed while
        it wrote does it again, so the last to write is never behind.
        """
        places = {case: place for place, case in enumerate(order)}
        records = self.records()
        for _ in range(_PUBLISHING_ATTEMPTS):
            written = records
            self._publish(sorted(written, key=lambda record: places.get(record.case, -1)))
            if (records := self.records()) == written:
                return

    def _publish(self, records: list[Record]) -> None:
        with atomic_path(self.overview) as temporary:
            page = overview_page(records, self.passed_over(), self.path)
            temporary.write_text(page, encoding="utf-8", errors="replace")
        rows = [row for record in records for row in rows_of(record, self.outputs(record)[0][0].name)]
        # A column of ours that no row has any longer must not pass for one that the user added.
        listing = self.path / "records" / "columns.txt"
        earlier = {*(listing.read_text("utf-8").split() if listing.is_file() else VERSION_1_COLUMNS)}
        if (columns := earlier.union(*rows)) != earlier:
            with atomic_path(listing) as temporary:
                temporary.write_text("\n".join(sorted(columns)), "utf-8")
        write_measurements(self.table, rows, self._earlier_rows(), earlier, self._keep_table)

    def _earlier_rows(self) -> Sequence[Mapping[str, str]]:
        if not self.table.is_file():
            return ()
        with suppress(WeritasError):
            return read_measurements(self.table)
        self._keep_table()
        return ()

    def _keep_table(self) -> None:
        """Copy a table that may hold work of the user's which the next one will lack."""
        try:
            content = self.table.read_bytes()
        except OSError as error:
            raise WeritasError(f"{self.table} cannot be read: {error.strerror}.") from error
        with atomic_path(self.path / "replaced" / f"measurements-{zlib.crc32(content):08x}.csv") as temporary:
            temporary.write_bytes(content)

    def _record_files(self) -> list[Path]:
        return [file for file in sorted((self.path / "records").glob("*.json")) if not is_hidden(file)]
