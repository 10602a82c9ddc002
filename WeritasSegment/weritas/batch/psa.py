"""Serum PSA for each scan of a batch, from a table."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from weritas.datasets.case_table import case_matcher
from weritas.errors import WeritasError
from weritas.formats.tables import read_table

_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown")
_VALUE = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d\d?)?\s*(?:ng/ml|[uμ]g/l)?")
_HEADING = re.compile(r"(?:serum |total )?psa[\W_]*(?:value|ng[\W_]ml|[uμ]g[\W_]l)?\W*")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
# A space between thousands, or a point or comma there when the other marks the decimals.
_GROUPING = re.compile(r"(?<=\d)(?:[ '](?=\d{3}\b)|,(?=\d{3}\.\d)|\.(?=\d{3},\d))")
_LISTED = 5


def read_psa(path: Path, cases: Sequence[str]) -> tuple[dict[str, float], tuple[str, ...]]:
    """PSA in ng/mL for those of `cases` that the columns `case` and `psa` give one, and notes on the rest."""
    rows = read_table(path, ("case",))
    columns = [heading for heading in (rows[0] if rows else ()) if _HEADING.fullmatch(heading.casefold())]
    if len(columns) != 1:
        raise WeritasError(f"{path} needs one column headed 'psa', in ng/mL, and a row for each case.")
    texts = [_ungrouped(row[columns[0]]) for row in rows]
    marks = {mark for text in texts for mark in ".," if mark in text and not _MAYBE_THOUSANDS.match(text)}
    values: dict[str, float] = {}
    match = case_matcher(path, cases)
    for row, text in zip(rows, texts, strict=True):
        case = match(row)
        if case is None or text in _NO_VALUE:
            continue
        where = f"Line {row.line} of {path} gives the PSA '{row[columns[0]][:20]}'"
        if not (number := _VALUE.fullmatch(text)):
            raise WeritasError(f"{where}, which is not a number of ng/mL. Correct it, or leave it empty.")
        if (grouped := _MAYBE_THOUSANDS.match(text)) and grouped[1] not in (marks or "."):
            raise WeritasError(f"{where}, where the '{grouped[1]}' may mark thousands. Write it another way.")
        value = float(number[1].replace(",", ".") + (number[2] or ""))
        if values.setdefault(case, value) != value:
            raise WeritasError(f"{where}, but {case} already has {values[case]:g}.")
    lacking = [case for case in cases if case not in values]
    more = f" and {len(lacking) - _LISTED} more" if len(lacking) > _LISTED else ""
    return values, (f"{path} gives no PSA for {', '.join(lacking[:_LISTED])}{more}.",) if lacking else ()


def _ungrouped(cell: str) -> str:
    return _GROUPING.sub("", unicodedata.normalize("NFKC", cell).casefold())
