"""What a scene keeps of how an outline was made, so that correcting can go on after reopening.

Slicer reverses the slices of some volumes on loading, and hardening a transform moves a volume. So positions
are kept in view coordinates, and masks upright (see `weritas.geometry.view`): neither changes those.
"""

import base64
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
from slicer.i18n import tr as _
from weritas.arrays import Bools, Floats
from weritas.errors import WeritasError
from weritas.fitting.steps import Start
from weritas.geometry.view import Plane, View
from weritas.model_file.plain import from_plain, to_plain

FORMAT = 1


@dataclass(frozen=True)
class Part:
    """One structure of an outline.

    Attributes:
        index: its place among the model's structures.
        name: as the model has it. The user may rename the segment.
        fitted: the `checksum` of the mask that the model and the correction points give.
        edited: the voxels that were set by other tools before the last correction, `packed`; or empty.
    """

    segment_id: str
    index: int
    name: str
    label: int
    fitted: int = 0
    edited: str = ""


@dataclass(frozen=True)
class OutlineRecord:
    """Kept as JSON in an attribute of the segmentation node.

    Attributes:
        model: a ready model's name, or a file.
        shape: of the volume, upright.
        start: with its centre in view coordinates and its slices counted upright.
        points: the corrections that the segments follow, in view coordinates.
    """

    model: str
    plane: Plane
    shape: tuple[int, ...]
    phase: int | None
    start: Start | None
    parts: tuple[Part, ...]
    points: tuple[tuple[float, ...], ...] = ()
    psa: float | None = None

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "record": to_plain(self, _no_arrays)})

    @classmethod
    def from_json(cls, text: str) -> "OutlineRecord":
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise WeritasError(
                    _("This outline is from a newer Weritas. Update the extension to correct it.")
                )
            return from_plain(cls, fields["record"], _no_arrays)
        except (ValueError, KeyError, TypeError) as error:
            raise WeritasError(_("The scene's record of how this outline was made is damaged.")) from error


def _no_arrays(_value: object) -> NoReturn:
    raise TypeError("a record holds no arrays")


def start_to_view(start: Start | None, view: View) -> Start | None:
    """A start as a record keeps it. In a single slice, its centre has 0 for the slice coordinate."""
    return _converted(start, view, lambda centre: np.append(0, view.from_ras(centre))[-3:])


def start_from_view(start: Start | None, view: View) -> Start | None:
    """A record's start as the engine takes it."""
    return _converted(start, view, lambda centre: view.to_ras(centre[-view.dimensions :]))


def _converted(start: Start | None, view: View, moved: Callable[[Floats], Floats]) -> Start | None:
    if start is not None and start.centre is not None:
        start = replace(start, centre=tuple(moved(np.array(start.centre)).tolist()))
    if start is not None and start.slices is not None:
        first, last = sorted(view.stored_slice(int(index)) for index in start.slices)
        start = replace(start, slices=(first, last))
    return start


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
