"""`cases.csv`: which patient each case belongs to. A row that might split a patient is never guessed at."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from weritas.datasets.layouts import folded
from weritas.errors import WeritasError
from weritas.formats.names import stem
from weritas.formats.tables import Row, read_table

ORIGIN, LEFT_OUT, PHASE, UNIT = "outline_origin", "left_out", "recorded_phase", "length_unit"
_YES = ("yes", "y", "true", "1", "x")
_NO = ("", "no", "n", "false", "0")


def is_left_out(row: Row) -> bool:
    value = row.get(LEFT_OUT, "").lower()
    if value not in _YES + _NO:
        raise WeritasError(f"Line {row.line} of cases.csv has '{value}' under {LEFT_OUT}. Write yes or no.")
    return value in _YES


def case_matcher(path: Path, names: Sequence[str]) -> Callable[[Row], str | None]:
    """A function that gives the case which a row of the table at `path` means, or None."""
    exact = {folded(name): name for name in names}
    loose: dict[str, list[str]] = {}
    for name in names:
        loose.setdefault(_as_number(name), []).append(name)

    def match(row: Row) -> str | None:
        text = row["case"]
        for spelling in (text, stem(text.replace("\\", "/"))) if text.strip("./\\") else ():
            if folded(spelling) in exact:
                return exact[folded(spelling)]
        candidates = loose.get(_as_number(text), [])
        if len(candidates) > 1:
            raise WeritasError(f"Line {row.line} of {path} could mean case {' or '.join(candidates)}.")
        return candidates[0] if candidates else None

    return match


def rows_by_case(path: Path, names: Sequence[str]) -> tuple[dict[str, Row], list[Row]]:
    """The row of each case that has one, and the rows that match no case.

    Patient codes that differ only in letter case, spaces or leading zeros are given one spelling.
    """
    match = case_matcher(path, names)
    matched: dict[str, Row] = {}
    unmatched = []
    spellings: dict[str, str] = {}
    for row in read_table(path, ("case", "patient")):
        row["patient"] = spellings.setdefault(_as_number(row["patient"]), row["patient"])
        name = match(row)
        if name is None:
            unmatched.append(row)
            continue
        row["case"] = name
        earlier = matched.setdefault(name, row)
        if earlier != row:
            raise WeritasError(f"Lines {earlier.line} and {row.line} of {path} disagree about case {name}.")
    return matched, unmatched


def _as_number(text: str) -> str:
    """A spreadsheet turns 007 into 7, or into 7.0."""
    whole = re.fullmatch(r"0*(\d+)([.,]0+)?", folded(text))
    return whole[1] if whole else folded(text)
