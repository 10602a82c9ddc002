"""Sorting the frames of a series into volumes: by position, and by time where positions repeat."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from weritas.errors import WeritasError
from weritas.formats.dicom.files import Frame

# Headers are rounded, and a scanner may follow the patient from one phase to the next. Frames are at one
# position if they are this close, or close beside both the slice thickness and the widest gap.
_SAME_POSITION_MM, _SAME_POSITION_FRACTION = 0.02, 0.25
_DAY_SECONDS = 86_400
_CONTENT = "FrameContentSequence"


def volumes_of(path: Path, frames: list[Frame]) -> list[list[Frame]]:
    """Each volume's frames in order of position, the earliest volume first."""
    normal = frames[0].normal
    heights = {frame: 0.0 if frame.position is None else float(frame.position @ normal) for frame in frames}
    frames = sorted(frames, key=heights.__getitem__)
    if numbered := _numbered_phases(frames, heights):
        return numbered
    positions = _by_position(frames, heights)
    counts = sorted({len(position) for position in positions})
    if len(counts) > 1:
        raise WeritasError(
            f"{path} has slices missing or repeated: there are {counts[-1]} images at some positions, "
            f"and {counts[0]} at others."
        )
    if counts[0] > 1:
        positions = _in_order(path, frames, positions)
    return [list(volume) for volume in zip(*positions, strict=True)]


def _numbered_phases(frames: list[Frame], heights: dict[Frame, float]) -> list[list[Frame]]:
    """Volumes by their temporal position, however far the patient moved. Empty unless it tells them apart."""
    by_number: dict[float | None, list[Frame]] = {}
    for frame in frames:
        by_number.setdefault(_temporal_position(frame), []).append(frame)
    if None in by_number or len(by_number) == 1:
        return []
    volumes = [by_number[number] for number in sorted(by_number, key=lambda number: number or 0)]
    whole = {len(_by_position(volume, heights)) for volume in volumes} == {len(frames) / len(volumes)}
    # The stations of a long scan may be numbered too, but they lie one after another.
    overlap = max(heights[volume[0]] for volume in volumes) < min(heights[v[len(v) // 2]] for v in volumes)
    return volumes if whole and overlap else []


def _by_position(frames: list[Frame], heights: dict[Frame, float]) -> list[list[Frame]]:
    gaps = np.diff([heights[frame] for frame in frames])
    thickness = frames[0].thickness or min(frames[0].spacing or (1, 1))
    if gaps.sum() < _SAME_POSITION_FRACTION**2 * thickness:
        return [frames]
    tolerance = max(_SAME_POSITION_MM, _SAME_POSITION_FRACTION * min(thickness, gaps.max()))
    starts = [0, *(np.flatnonzero(gaps > tolerance) + 1), len(frames)]
    return [frames[start:end] for start, end in pairwise(starts)]


def _in_order(path: Path, frames: list[Frame], positions: list[list[Frame]]) -> list[list[Frame]]:
    """Each position's frames, sorted by as many of the orderings as it takes to tell them all apart."""
    keys: dict[Frame, tuple[Any, ...]] = dict.fromkeys(frames, ())
    for values in _orderings(frames):
        if None not in values:
            keys = {frame: (*keys[frame], value) for frame, value in zip(frames, values, strict=True)}
            if all(len({keys[frame] for frame in position}) == len(position) for position in positions):
                return [sorted(position, key=keys.__getitem__) for position in positions]
    # Instance numbers count only if they run through the phases alike at every position.
    numbers = {frame: _number(frame, "InstanceNumber") or 0 for frame in frames}
    positions = [sorted(own, key=lambda frame: (keys[frame], numbers[frame])) for own in positions]
    steps = np.diff([[numbers[frame] for frame in position] for position in positions])
    if not steps.all() or (steps != steps[0]).any():
        raise WeritasError(
            f"{path} has {len(positions[0])} images at each position, and their headers do not say in which "
            "order they were taken. Export each phase by itself."
        )
    return positions


def _orderings(frames: list[Frame]) -> Iterator[list[Any]]:
    """A value for each frame, or None, from each attribute that may order volumes, most telling first."""
    yield [_temporal_position(frame) for frame in frames]
    yield [_number(frame, "EchoNumbers") for frame in frames]
    yield _moments([frame.value(_CONTENT, "FrameAcquisitionDateTime") for frame in frames])
    yield _moments([_date_and_time(frame, "Acquisition") for frame in frames])
    yield _moments([frame.value("", "AcquisitionDateTime") for frame in frames])
    yield [_number(frame, "TriggerTime") or 0 for frame in frames]
    yield [_number(frame, "AcquisitionNumber") for frame in frames]
    yield [_number(frame, "EchoTime") for frame in frames]
    yield _moments([_date_and_time(frame, "Content") for frame in frames])
    yield [_number(frame, "DiffusionBValue", "MRDiffusionSequence") for frame in frames]
    yield [tuple(np.ravel(frame.value(_CONTENT, "DimensionIndexValues") or 0)) for frame in frames]


def _number(frame: Frame, keyword: str, group: str = "") -> float | None:
    value = frame.value(group, keyword)
    return None if value in (None, "") else float(np.ravel(value)[0])


def _temporal_position(frame: Frame) -> float | None:
    index = _number(frame, "TemporalPositionIndex", _CONTENT)
    return _number(frame, "TemporalPositionIdentifier") if index is None else index


def _date_and_time(frame: Frame, prefix: str) -> str:
    """As DICOM writes both in one value. Older files put marks between the parts."""
    date, time = (str(frame.value("", prefix + part) or "").strip() for part in ("Date", "Time"))
    return date.replace(".", "").zfill(8) + time.replace(":", "")


def _moments(values: list[object]) -> list[Any]:
    """The date and the second of the day of each DICOM date-time, or None for all if one has no time."""
    moments = []
    for value in values:
        if not (found := re.match(r"(\d{8})(\d\d)(\d\d)?(\d\d(?:\.\d+)?)?", str(value))):
            return [None]
        hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
        moments.append((found[1], 3600 * hours + 60 * minutes + seconds))
    dates, times = zip(*moments, strict=True)
    # A series that runs past midnight often has one date throughout, or none.
    if len(set(dates)) == 1 and max(times) - min(times) > _DAY_SECONDS / 2:
        return [(time + _DAY_SECONDS / 2) % _DAY_SECONDS for time in times]
    return moments
