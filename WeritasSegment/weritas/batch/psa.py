"""Serum PSA for each scan of a batch, from a table."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from weritas.datasets.case_table import CASE_HEADINGS, IDENTIFIER, case_matcher
from weritas.errors import WeritasError
from weritas.formats.tables import read_table
from weritas.wording import first_few

_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown")
_VALUE = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d\d?)?\s*(?:ng/ml|[uμ]g/l)?")
_HEADINGS = {
    "case": (*CASE_HEADINGS, f"patient{IDENTIFIER}?"),
    "psa": ("(serum|total|t)?psa(value|level|total)?((in)?(ngml|[uμ]gl))?",),
}
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
# A space between thousands, or a point or comma there when the other marks the decimals.
_GROUPING = re.compile(r"(?<=\d)(?:[ '](?=\d{3}\b)|,(?=\d{3}\.\d)|\.(?=\d{3},\d))")


def read_psa(path: Path, cases: Sequence[str]) -> tuple[dict[str, float], tuple[str, ...]]:
    """PSA in ng/mL for those of `cases` that the columns `case` and `psa` give one, and notes on the rest."""
    rows = read_table(path, ("case", "psa"), _HEADINGS)
    texts = [_GROUPING.sub("", unicodedata.normalize("NFKC", row["psa"]).casefold()) for row in rows]
    marks = {mark for text in texts for mark in ".," if mark in text and not _MAYBE_THOUSANDS.match(text)}
    values: dict[str, float] = {}
    match = case_matcher(path, cases)
    for row, text in zip(rows, texts, strict=True):
        case = match(row)
        if case is None or text in _NO_VALUE:
            continue
        where = f"Line {row.line} of {path} gives the PSA '{row['psa'][:20]}'"
        if not (number := _VALUE.fullmatch(text)):
            raise WeritasError(f"{where}, which is not a number of ng/mL. Correct it, or leave it empty.")
        if (grouped := _MAYBE_THOUSANDS.match(text)) and grouped[1] not in (marks or "."):
            raise WeritasError(f"{where}, where the '{grouped[1]}' may mark thousands. Write it another way.")
        value = float(number[1].replace(",", ".") + (number[2] or ""))
        if values.setdefault(case, value) != value:
            raise WeritasError(f"{where}, but {case} already has {values[case]:g}.")
    lacking = [case for case in cases if case not in values]
    return values, (f"{path} gives no PSA for {first_few(lacking)}.",) if lacking else ()
