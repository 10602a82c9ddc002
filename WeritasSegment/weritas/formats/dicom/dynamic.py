"""Recognising the phases of a contrast-enhanced exam among a study's series."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from weritas.formats.dicom.series import Series

_MADE_FROM_PHASES = re.compile(r"(?<![a-z])(sub|mip|proj|locali[sz]er|scout|survey|calib)", re.I)
_DYNAMIC, _BEFORE, _AFTER = (
    re.compile(rf"(?<![a-z])({name})", re.I) for name in ("dyn|dce", "pre", r"post|\+ ?c")
)


def first_phases(found: Sequence["Series"]) -> list[int]:
    """The index of the series with which each dynamic exam begins. Original ones go before derived ones."""
    firsts = [run[0] for run in _runs(found) if len(run) > 1 or _has_phases(run[0])]
    firsts = [series for series in firsts if "DERIVED" not in series.facts.image_type] or firsts
    return [found.index(series) for series in firsts]


def series_after(chosen: "Series", found: Sequence["Series"]) -> str:
    """The UID of the first series after contrast, if `chosen` is the one before it. Otherwise empty."""
    runs = [run for run in _runs(found) if run[0].uid == chosen.uid and len(run) > 1]
    is_after = _AFTER.search(chosen.description) and not _BEFORE.search(chosen.description)
    return runs[0][1].uid if runs and not is_after else ""


def _runs(found: Sequence["Series"]) -> list[list["Series"]]:
    """Series that repeat one T1-weighted acquisition, in order of time, from the last before contrast."""
    repeats = defaultdict(list)
    for series in found:
        facts, frame = series.facts, series.frames[0]
        if facts.weighting in ("T1", "") and not _MADE_FROM_PHASES.search(
            f"{facts.description} {facts.image_type}"
        ):
            settings = [str(frame.value("", own)) for own in ("Rows", "Columns", "FlipAngle", "ScanOptions")]
            geometry = np.round(
                [*frame.axes.ravel(), *(frame.spacing or ()), frame.thickness or 0], 2
            ).tolist()
            repeats[facts.study, facts.image_type, *settings, *geometry].append(series)
    runs = [sorted(run, key=_moment) for run in repeats.values()]
    starts = [
        max((n for n, own in enumerate(run[:-1]) if _BEFORE.search(own.description)), default=0)
        for run in runs
    ]
    return [run[start:] for run, start in zip(runs, starts, strict=True)]


def _moment(series: "Series") -> tuple[str, str, int]:
    """A series' number says less than its time: some scanners number the phases 5, 501, 502."""
    date, time = (str(series.header.get(f"Acquisition{part}") or "") for part in ("Date", "Time"))
    return date, time, int(series.number or 0)


def _has_phases(series: "Series") -> bool:
    repeated = len({str(frame.position) for frame in series.frames}) < len(series.frames)
    stated = int(series.header.get("NumberOfTemporalPositions") or 1) > 1
    return repeated or stated or bool(_DYNAMIC.search(series.description))
