"""`cases.csv`: which patient each case belongs to. A row that might split a patient is never guessed at."""

import re
from collections.abc import Sequence
from pathlib import Path

from weritas.errors import WeritasError
from weritas.formats.layouts import folded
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


def rows_by_case(path: Path, names: Sequence[str]) -> tuple[dict[str, Row], list[Row]]:
    """The row of each case that has one, and the rows that match no case.

    Patient codes that differ only in letter case, spaces or leading zeros are given one spelling.
    """
    exact = {folded(name): name for name in names}
    loose: dict[str, list[str]] = {}
    for name in names:
        loose.setdefault(_as_number(name), []).append(name)
    matched: dict[str, Row] = {}
    unmatched = []
    spellings: dict[str, str] = {}
    for row in read_table(path, ("case", "patient")):
        row["patient"] = spellings.setdefault(_as_number(row["patient"]), row["patient"])
        spelt = (row["case"], stem(Path(row["case"].replace("\\", "/")))) if row["case"] else ()
        candidates = [exact[folded(text)] for text in spelt if folded(text) in exact][:1]
        candidates = candidates or loose.get(_as_number(row["case"]), [])
        if len(candidates) > 1:
            raise WeritasError(f"Line {row.line} of {path} could mean case {' or '.join(candidates)}.")
        if not candidates:
            unmatched.append(row)
            continue
        row["case"] = candidates[0]
        earlier = matched.setdefault(candidates[0], row)
        if earlier != row:
            raise WeritasError(
                f"Lines {earlier.line} and {row.line} of {path} disagree about case {row['case']}."
            )
    return matched, unmatched


def _as_number(text: str) -> str:
    """A spreadsheet turns 007 into 7, or into 7.0."""
    whole = re.fullmatch(r"0*(\d+)([.,]0+)?", folded(text))
    return whole[1] if whole else folded(text)
