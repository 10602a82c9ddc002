"""`measurements.csv`: a row for each case and structure."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from weritas.batch.records import Record
from weritas.errors import WeritasError
from weritas.formats.tables import read_table, write_table

_FIRST_COLUMNS = ("case", "structure", "label", "status")
_LAST_COLUMNS = (
    *("confidence", "doubtful", "slices_to_check", "cut_off", "review", "edited", "error", "notes", "mask"),
    *("source", "series", "series_uid", "phase", "model", "model_hash", "flags", "version"),
)
Row = dict[str, object]


def rows_of(record: Record, mask: str) -> list[Row]:
    """`mask` is the name of its result's file."""
    report, done = record.shown, record.status == "ok"
    shared = record.as_json() | {
        "doubtful": _yes_or_no(report.doubtful) if done else "",
        "flags": " ".join(dict.fromkeys(flag.kind for flag in report.flags)),
        "slices_to_check": " ".join(map(str, report.slices_to_check)),
        "cut_off": "",
        "review": record.decision,
        "edited": _yes_or_no(report.edited),
        "notes": " ".join(report.notes),
        "error": " ".join(record.error.split()),
        "mask": mask if done else "",
    }
    shared = {column: shared[column] for column in ("case", "status", *_LAST_COLUMNS)}
    rows = [
        shared
        | {"structure": sizes.structure.name, "label": sizes.structure.label, **sizes.numbers(report.psa)}
        | {column: f"{low} {high}" for column, (low, high) in sizes.ranges(report.psa).items()}
        | {"cut_off": _yes_or_no(sizes.structure.name in report.cut_off)}
        for sizes in report.measurements
    ]
    return [{column: writable(cell) for column, cell in row.items()} for row in rows or [shared]]


def write_measurements(path: Path, rows: Sequence[Row], earlier_columns: Collection[str]) -> None:
    """Columns that the user added stay: all but ours, which include the `earlier_columns`."""
    columns = dict.fromkeys([*_FIRST_COLUMNS, *(column for row in rows for column in row)])
    ours = {*columns, *_LAST_COLUMNS, *earlier_columns}
    added: dict[object, dict[str, str]] = {}
    with suppress(WeritasError):
        for old in read_table(path, ("case", "structure", "model_hash")):
            added[old["case"], old["structure"]] = {key: cell for key, cell in old.items() if key not in ours}
    rows = [
        row | (added.get((row["case"], row.get("structure", ""))) or added.get((row["case"], ""), {}))
        for row in rows
    ]
    theirs = dict.fromkeys(column for cells in added.values() for column in cells)
    write_table(path, [*(c for c in columns if c not in _LAST_COLUMNS), *_LAST_COLUMNS, *theirs], rows)


def writable(cell: object) -> object:
    """A file's name need not be valid text."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"
