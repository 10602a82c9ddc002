"""What a scene keeps of how an outline was made, so that correcting can go on after reopening.

Slicer reverses the slices of some volumes on loading, and hardening a transform moves a volume. So positions
are kept in view coordinates, and masks upright (see `weritas.geometry.view`): neither changes those.
"""

import base64
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from weritas import __version__
from weritas.arrays import Bools, Floats
from weritas.core import Structure
from weritas.fitting import DEFAULT_THRESHOLD, Correction, Flag, Result, Start
from weritas.geometry import Plane, View
from weritas.reporting import CaseReport

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Part:
    """One structure of an outline.

    Attributes:
        structure: as the model has it. The user may rename the segment.
        fitted: the `checksum` of the mask that the model and the corrections give; 0 if that is unknown.
        edited: the voxels that were set by other tools before the last correction, `packed`; or empty.
        size_factor: as in `Measurements`, for the mask that `fitted` stands for.
    """

    segment_id: str
    structure: Structure
    fitted: int = 0
    edited: str = ""
    size_factor: float | None = None

    @property
    def name(self) -> str:
        return self.structure.name


@dataclass(frozen=True)
class OutlineRecord:
    """Kept in an attribute of the segmentation node, as `record_schema` lays down.

    Attributes:
        model: a ready model's name, or a file.
        shape: of the volume, upright.
        start, corrections: as `start_to_view` and `correction_to_view` give them.
        scan_checksum: the `voxel_checksum` of what was outlined; None if the scene did not keep it.
        model_hash, version, confidence, flags, notes, range_note: of the fit that the segments follow.
            The confidence is None if the scene did not keep it.
        threshold: of a breast's tissue.
    """

    model: str
    plane: Plane
    shape: tuple[int, ...]
    phase: int | None
    start: Start | None
    parts: tuple[Part, ...]
    scan_checksum: int | None
    corrections: tuple[Correction, ...] = ()
    psa: float | None = None
    model_hash: str = ""
    version: str = __version__
    confidence: float | None = None
    flags: tuple[Flag, ...] = ()
    notes: tuple[str, ...] = ()
    range_note: str = ""
    threshold: float = DEFAULT_THRESHOLD

    def with_verdict(self, report: Result | CaseReport) -> "OutlineRecord":
        """With what a result or its report says of the fit, and of the model and program that made it."""
        made, names = report.provenance, [part.name for part in self.parts]
        if isinstance(report, CaseReport):
            factors = {own.structure.name: own.size_factor for own in report.measurements}
        else:
            factors = {
                s.name: own for s, own in zip(report.labels.structures, report.size_factors, strict=False)
            }
        # A fit that is rebuilt looks only for the parts, and so no longer misses the others.
        absent = [flag for flag in self.flags if flag.kind == "missing" and flag.structure not in names]
        return replace(
            self,
            model_hash=made.model_hash,
            version=made.version,
            confidence=report.confidence,
            flags=tuple(dict.fromkeys([*report.flags, *absent])),
            notes=report.notes,
            range_note=report.range_note,
            parts=tuple(replace(part, size_factor=factors.get(part.name)) for part in self.parts),
        )


def index_in(result: Result, part: Part) -> int:
    """The place of a part's structure among a result's."""
    return [structure.name for structure in result.labels.structures].index(part.name)


def correction_to_view(correction: Correction, view: View) -> Correction:
    """A correction as a record keeps it."""
    return _moved(correction, view, _to_view)


def correction_from_view(correction: Correction, view: View) -> Correction:
    """A record's correction as the engine takes it."""
    return _moved(correction, view, _from_view)


def start_to_view(start: Start | None, view: View) -> Start | None:
    """A start as a record keeps it, with its slices counted upright."""
    return _converted(start, view, _to_view)


def start_from_view(start: Start | None, view: View) -> Start | None:
    """A record's start as the engine takes it."""
    return _converted(start, view, _from_view)


def _moved(correction: Correction, view: View, moved: Callable[[Point, View], Point]) -> Correction:
    lines = tuple(tuple(moved(point, view) for point in line) for line in correction.lines)
    return replace(correction, point=moved(correction.point, view), lines=lines)


def _converted(start: Start | None, view: View, moved: Callable[[Point, View], Point]) -> Start | None:
    if start is not None and start.centre is not None:
        start = replace(start, centre=moved(start.centre, view))
    if start is not None and start.slices is not None:
        first, last = sorted(view.stored_slice(int(index)) for index in start.slices)
        start = replace(start, slices=(first, last))
    return start


def _to_view(point: Point, view: View) -> Point:
    """In a single slice, the slice coordinate is 0."""
    return as_point(np.append(0, view.from_ras(np.array(point)))[-3:])


def _from_view(point: Point, view: View) -> Point:
    return as_point(view.to_ras(np.array(point)[-view.dimensions :]))


def as_point(values: Floats) -> Point:
    """Three finite numbers, or a ValueError."""
    first, second, third = np.asarray_chkfinite(values, float).tolist()
    return first, second, third


def checksum(mask: Bools, view: View) -> int:
    """A number that changes with any voxel of a mask `[k, j, i]`."""
    return zlib.crc32(np.packbits(view.upright(mask)).data)


def packed(mask: Bools, view: View) -> str:
    """A mask `[k, j, i]` as short text; empty if the mask is."""
    if not mask.any():
        return ""
    return base64.b64encode(zlib.compress(np.packbits(view.upright(mask)).data, 1)).decode()


def unpacked(text: str, view: View) -> Bools:
    """The mask `[k, j, i]` that was `packed`."""
    mask = np.zeros(view.grid.shape, bool)
    if text:
        bits = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
        view.upright(mask)[...] = np.unpackbits(bits, count=mask.size).reshape(view.shape)
    return mask
