"""CSV tables, read as spreadsheets save them and written so that text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path

MAX_TABLE_BYTES = 50_000_000
_TITLE_ROWS = 50
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")
_DELIMITERS = ",;\t|"
# What a spreadsheet would run as a formula, also behind quotes that we added for that reason.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

Spellings = Mapping[str, Sequence[str]]
"""For each column's name, patterns for the `bare` headings that stand for it, the best first."""


class Row(dict[str, str]):
    """Cells by lower-case heading, without outer spaces. `line` is the row's line in the file, from 1."""

    line: int = 0


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes, with its line ends as they are."""
    try:
        if path.stat().st_size > limit:
            raise WeritasError(f"{path} is larger than the limit of {limit // 1_000_000} MB.")
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise WeritasError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise WeritasError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_table(path: Path | str, required: Sequence[str], spellings: Spellings | None = None) -> list[Row]:
    """The rows below the first line that has all the `required` columns, whose names are in lower case.

    Commas, semicolons or tabs may separate cells. Titles above the headings and empty rows are skipped.
    """
    path = Path(path)
    lines = io.StringIO(read_text(path, MAX_TABLE_BYTES), newline=None).readlines()
    try:
        for first, line in enumerate(lines[:_TITLE_ROWS]):
            for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                typed = [_cell(cell).lower() for cell in cells]
                headings = _named(typed, spellings or {})
                if any(headings) and set(required) <= set(headings):
                    return _rows(path, typed, headings, _records(path, lines, first + 1, delimiter))
    except csv.Error as error:
        raise WeritasError(f"{path} is not a CSV table: {error}.") from error
    raise WeritasError(f"{path} has no row of headings with {' and '.join(map(repr, required))}.")


def yes_or_no(path: Path | str, row: Row, column: str, *, default: bool) -> bool:
    """What a cell says, or `default` where it is empty or the column is missing."""
    cell = re.sub(r"[.,]0+$", "", unicodedata.normalize("NFKC", row.get(column, "")).lower())
    if cell not in ("", *_YES, *_NO):
        raise WeritasError(
            f"Line {row.line} of {path} has '{row[column][:20]}' under {column}. Write yes or no."
        )
    return cell in _YES if cell else default


def bare(heading: str) -> str:
    """Without letter case, spaces and punctuation: "Left out?" and "left_out" are both "leftout"."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", heading).casefold())


def _named(typed: list[str], spellings: Spellings) -> list[str]:
    names: dict[str, str] = {}
    for name, patterns in spellings.items():
        found = (
            [heading for heading in typed if re.fullmatch(pattern, bare(heading))] for pattern in patterns
        )
        names |= dict.fromkeys(next(filter(None, found), []), name)
    return [names.get(heading, heading) for heading in typed]


def _records(path: Path, lines: list[str], first: int, delimiter: str) -> list[tuple[int, list[str]]]:
    """The cells of each row from line index `first` on, with its line number."""
    # A last empty line stays a row of its own, unless a quotation is still open and swallows it.
    reader = csv.reader([*lines[first:], "\n"], delimiter=delimiter, skipinitialspace=True)
    records = [(first + reader.line_num, cells) for cells in reader]
    if records[-1][1]:
        raise WeritasError(f"{path} has a quotation mark that is never closed.")
    return records


def _rows(
    path: Path, typed: list[str], headings: list[str], records: Iterable[tuple[int, list[str]]]
) -> list[Row]:
    named = [heading for heading in headings if heading]
    if len(set(named)) < len(named):
        twice = max(named, key=named.count)
        first, second, *_ = (text for text, heading in zip(typed, headings, strict=True) if heading == twice)
        raise WeritasError(f"{path} has two columns for the same thing: '{first}' and '{second}'. Keep one.")
    width = headings.index(named[-1]) + 1
    rows = []
    for line, record in records:
        cells = [_cell(cell) for cell in record]
        if not any(cells) or [cell.lower() for cell in cells[:width]] == typed[:width]:
            continue
        if any(cells[width:]):
            raise WeritasError(f"Line {line} of {path} has more cells than there are headings.")
        row = Row(dict.fromkeys(named, ""))
        row.update((heading, cell) for heading, cell in zip(headings, cells, strict=False) if heading)
        row.line = line
        rows.append(row)
    return rows


def _cell(text: str) -> str:
    text = text.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(path: Path | str, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a table atomically. None and missing cells are empty; `read_table` gives back the same text."""
    with atomic_path(Path(path)) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _inert(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
