"""The folder of a batch's results.

Each scan has a record in `records/`, and `measurements.csv` and `overview.html` are made from those. So a
batch that is killed loses no finished scan, and a spreadsheet that saves the table its own way does no harm.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from weritas.batch.overview import overview_page
from weritas.batch.records import Record
from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.images import read_image
from weritas.formats.masks import read_labels
from weritas.formats.names import is_hidden
from weritas.formats.results import DICOM_FORMATS, FORMATS, SHAPE_FORMATS
from weritas.formats.tables import read_table, read_text, write_table
from weritas.reporting.drawing import overlay

RECORD_VERSION = 1
_MAX_RECORD_BYTES = 5_000_000
_FIRST_COLUMNS = ("case", "structure", "label", "status")
_LAST_COLUMNS = (
    *("confidence", "doubtful", "slices_to_check", "cut_off", "review", "edited", "error", "notes", "mask"),
    *("source", "series", "series_uid", "phase", "model", "model_hash"),
)
_MEASURED_PREFIXES = ("volume_", "area_", "ellipsoid_", "psa_", "transverse_", "anteropost", "craniocaudal_")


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

    def records(self) -> list[Record]:
        """In order of name."""
        files = sorted((self.path / "records").glob("*.json"))
        return [_read_record(file) for file in files if not is_hidden(file)]

    def save(self, record: Record) -> None:
        with atomic_path(self.record_file(record.case)) as temporary:
            temporary.write_text(json.dumps({"version": RECORD_VERSION, **asdict(record)}, indent=1))

    def draw(self, record: Record, scan: Scan, labels: Labels) -> None:
        with atomic_path(self.picture(record.case)) as temporary:
            overlay(scan, labels, plane=record.plane).save(temporary, compress_level=1)

    def scan(self, record: Record) -> Scan:
        """The very series and phase that was outlined."""
        nearby = self.path / record.source_nearby
        moved = record.source_nearby and nearby.exists() and not Path(record.source).exists()
        return read_image(nearby if moved else record.source, series=record.series_uid, phase=record.phase)

    def labels(self, record: Record, scan: Scan) -> Labels:
        """The current mask, on the scan's grid."""
        path, format = self.outputs(record)[0]
        # DICOM numbers its segments from 1.
        selection = {
            structure.name: [number if format in DICOM_FORMATS else structure.label]
            for number, structure in enumerate(record.structures, 1)
        }
        return Labels(
            read_labels(path, scan.grid, selection=selection)[0].masks, scan.grid, record.structures
        )

    def with_psa(self, record: Record, psa: float | None) -> Record:
        """Measure the current mask again with another PSA, and save the record."""
        record = replace(record, psa=psa).measured(self.labels(record, self.scan(record)))
        self.save(record)
        return record

    def publish(self, records: list[Record]) -> None:
        """Write the table and the overview. Columns that the user added to the table stay."""
        with atomic_path(self.overview) as temporary:
            temporary.write_text(overview_page(records), encoding="utf-8", errors="replace")
        rows = [row for record in records for row in self._rows(record)]
        columns = dict.fromkeys([*_FIRST_COLUMNS, *(key for row in rows for key in row)])
        measured = [column for column in columns if column not in _LAST_COLUMNS]
        added = self._added_cells({*columns, *_LAST_COLUMNS})
        for row in rows:
            row |= added.get((row["case"], row.get("structure", ""))) or added.get((row["case"], ""), {})
        own = dict.fromkeys(column for cells in added.values() for column in cells)
        write_table(self.table, [*measured, *_LAST_COLUMNS, *own], rows)

    def _rows(self, record: Record) -> list[dict[str, object]]:
        done = record.status == "ok"
        shared = record.as_json() | {
            "doubtful": _yes_or_no(record.doubtful) if done else "",
            "slices_to_check": " ".join(map(str, record.slices_to_check)),
            "cut_off": "",
            "review": record.decision,
            "edited": _yes_or_no(record.edited),
            "notes": " ".join(record.notes),
            "error": " ".join(record.error.split()),
            "mask": self.outputs(record)[0][0].name if done else "",
        }
        del shared["measurements"]
        rows = [
            {**shared, **entry, "cut_off": _yes_or_no(entry["structure"] in record.cut_off)}
            for entry in record.measurements
        ]
        return [
            {key: _writable(cell) for key, cell in row.items() if key != "end_points_ras"}
            for row in rows or [shared]
        ]

    def _added_cells(self, known: set[str]) -> dict[tuple[object, object], dict[str, str]]:
        rows = []
        with suppress(WeritasError):
            rows = read_table(self.table, ("case", "structure", "model_hash"))
        return {
            (row["case"], row["structure"]): {
                column: cell
                for column, cell in row.items()
                if column not in known and not column.startswith(_MEASURED_PREFIXES)
            }
            for row in rows
        }


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"


def _writable(cell: object) -> object:
    # A file's name need not be valid text.
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def _read_record(file: Path) -> Record:
    try:
        fields = json.loads(read_text(file, _MAX_RECORD_BYTES))
        if fields.pop("version") > RECORD_VERSION:
            raise WeritasError(f"{file} was written by a newer version of Weritas. Please update.")
        fields = {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
        # The file's own name counts, so that a record cannot point outside its folder.
        fields["case"] = file.stem
        record = Record(**fields)
        if record.format not in FORMATS or (record.status == "ok" and not record.structures):
            raise ValueError(record.format)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise WeritasError(
            f"{file} is damaged. Delete it, and resume the batch to redo that scan."
        ) from error
    return record
