"""`measurements.csv`: a row for each case and structure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from weritas.batch.records import Record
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


def read_measurements(path: Path) -> Sequence[Mapping[str, str]]:
    """The rows as they are now, perhaps after a spreadsheet has saved them."""
    return read_table(path, ("case", "structure", "model_hash"))


def write_measurements(
    path: Path,
    rows: Sequence[Row],
    earlier: Sequence[Mapping[str, str]],
    earlier_columns: Collection[str],
    keep_copy: Callable[[], None],
) -> None:
    """Columns that the user added to the `earlier` rows stay: all but ours, now or in `earlier_columns`.

    If any of their cells has no row to stand in, `keep_copy` is called first.
    """
    columns = dict.fromkeys([*_FIRST_COLUMNS, *(column for row in rows for column in row)])
    ours, cases = {*columns, *_LAST_COLUMNS, *earlier_columns}, {str(row["case"]) for row in rows}
    theirs = dict.fromkeys(column for old in earlier for column in old if column not in ours)
    written = [
        (_case_meant(old["case"], cases), old["structure"], {column: old[column] for column in theirs})
        for old in earlier
        if any(old[column] for column in theirs)
    ]
    added: dict[object, dict[object, Row]] = defaultdict(dict)  # by case, and then by structure
    for case, structure, cells in written:
        added[case][structure] = dict(cells)
    rows = [own for row in rows for own in _with_cells(row, added[row["case"]])]
    kept = {(row["case"], *map(row.get, theirs)) for row in rows}
    if any((case, *cells.values()) not in kept for case, _, cells in written):
        keep_copy()
    write_table(path, [*(c for c in columns if c not in _LAST_COLUMNS), *_LAST_COLUMNS, *theirs], rows)


def _case_meant(cell: str, cases: Collection[str]) -> str:
    """A spreadsheet saves case 007 as 7."""
    if cell in cases:
        return cell
    from weritas.datasets.case_table import as_code

    alike = [case for case in cases if as_code(case) == as_code(cell)]
    return alike[0] if len(alike) == 1 else cell


def _with_cells(row: Row, by_structure: dict[object, Row]) -> list[Row]:
    """While a case has no outline, it keeps a row for each structure that the user wrote beside."""
    if "structure" in row:
        return [row | by_structure.get(row["structure"], by_structure.get("", {}))]
    return [row | {"structure": name} | cells for name, cells in by_structure.items()] or [row]


def writable(cell: object) -> object:
    """A file's name need not be valid text."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"
