"""`cases.csv`: which patient each case belongs to. A row that might split a patient is never guessed at."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import get_args

from weritas.core.cases import OutlineOrigin
from weritas.datasets.layouts import folded
from weritas.errors import WeritasError
from weritas.formats.names import stem
from weritas.formats.tables import Row, bare, read_table, yes_or_no
from weritas.training.case_problems import FLAT_ENDS

ORIGIN, LEFT_OUT, PHASE, UNIT = "outline_origin", "left_out", "recorded_phase", "length_unit"
IDENTIFIER = "(id|code|no|nr|number)"
CASE_HEADINGS = ("cases?", f"case({IDENTIFIER}|name)", f"(scan|image|file)({IDENTIFIER}|name)?")
_HEADINGS = {
    "case": CASE_HEADINGS,
    "patient": ("patients?", "patient(id|code)", f"patient{IDENTIFIER}"),
    LEFT_OUT: ("(left|leave)out(yesno|yn)?", "excluded?(yesno|yn)?"),
    ORIGIN: ("outlines?origin|originof(the)?outline",),
    FLAT_ENDS: ("flatends?(yesno|yn)?",),
    PHASE: ("recordedphase",),
    UNIT: ("lengthunits?",),
}
_LIKE_LEFT_OUT = re.compile("(left|leave).*out|exclu|^(omit|skip|ignore|include)|^(use|used|keep|drop)$")


def is_left_out(row: Row) -> bool:
    return yes_or_no("cases.csv", row, LEFT_OUT, default=False)


def columns_of(row: Row) -> dict[str, str]:
    """A row as `Case.columns`, which say `yes` to flat ends in just that way."""
    flat = yes_or_no("cases.csv", row, FLAT_ENDS, default=False)
    return {**row, FLAT_ENDS: "yes"} if flat else dict(row)


def case_matcher(path: Path, names: Sequence[str]) -> Callable[[Row], str | None]:
    """A function that gives the case which a row of the table at `path` means, or None."""
    exact = {folded(name): name for name in names}
    loose: dict[str, list[str]] = {}
    for name in names:
        loose.setdefault(as_code(name), []).append(name)

    def match(row: Row) -> str | None:
        text = row["case"]
        for spelling in (text, stem(text.replace("\\", "/"))) if text.strip("./\\") else ():
            if folded(spelling) in exact:
                return exact[folded(spelling)]
        candidates = loose.get(as_code(text), [])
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
    rows = read_table(path, ("case", "patient"), _HEADINGS)
    _refuse_lookalikes(path, rows)
    for row in rows:
        row["patient"] = spellings.setdefault(as_code(row["patient"]), row["patient"])
        name = match(row)
        if name is None:
            unmatched.append(row)
            continue
        row["case"] = name
        earlier = matched.setdefault(name, row)
        if earlier != row:
            raise WeritasError(f"Lines {earlier.line} and {row.line} of {path} disagree about case {name}.")
    return matched, unmatched


def _refuse_lookalikes(path: Path, rows: list[Row]) -> None:
    """Any other column may serve for folds, but one that was meant as ours must not pass unread."""
    headings = rows[0] if rows else Row()
    lacking = {bare(name): name for name in _HEADINGS if name not in headings}
    for heading in (heading for heading in headings if heading not in _HEADINGS):
        cells = {row[heading].lower() for row in rows} - {""}
        meant = [lacking[close] for close in get_close_matches(bare(heading), lacking, cutoff=0.8)]
        meant += [LEFT_OUT] * bool(_LIKE_LEFT_OUT.search(bare(heading)))
        meant += [ORIGIN] * (cells <= set(get_args(OutlineOrigin)))
        if cells and (name := next((name for name in meant if name not in headings), None)):
            raise WeritasError(
                f"{path} has a column '{heading}', which Weritas would not read. If it means '{name}', "
                f"head it so. If not, add an empty column '{name}' beside it."
            )


def as_code(text: str) -> str:
    """One spelling for a name or number. A spreadsheet turns 007 into 7, or into 7.0."""
    whole = re.fullmatch(r"0*(\d+)([.,]0+)?", folded(text))
    return whole[1] if whole else folded(text)
