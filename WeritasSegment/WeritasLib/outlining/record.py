"""What a scene keeps of how an outline was made, so that correcting can go on after reopening.

Slicer reverses the slices of some volumes on loading, and hardening a transform moves a volume. So positions
are kept in view coordinates, and masks upright (see `weritas.geometry.view`): neither changes those.
"""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, replace

import numpy as np
from slicer.i18n import tr as _
from weritas.arrays import Bools
from weritas.errors import WeritasError
from weritas.fitting.steps import Start
from weritas.geometry.view import Plane, View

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
class Record:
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
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "Record":
        try:
            fields = json.loads(text)
            if fields.pop("format") > FORMAT:
                raise WeritasError(
                    _("This outline is from a newer Weritas. Update the extension to correct it.")
                )
            start = fields["start"] and Start(**{k: _frozen(v) for k, v in fields["start"].items()})
            parts = tuple(Part(**part) for part in fields["parts"])
            return cls(**{k: _frozen(v) for k, v in fields.items()} | {"start": start, "parts": parts})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise WeritasError(_("The scene's record of how this outline was made is damaged.")) from error


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def start_to_view(start: Start | None, view: View) -> Start | None:
    """A start as a record keeps it."""
    return start and _renumbered(start, view, start.centre and view.from_ras(start.centre).tolist())


def start_from_view(start: Start | None, view: View) -> Start | None:
    """A record's start as the engine takes it."""
    return start and _renumbered(start, view, start.centre and view.to_ras(start.centre).tolist())


def _renumbered(start: Start, view: View, centre: list[float] | None) -> Start:
    slices = start.slices and sorted(view.stored_slice(int(index)) for index in start.slices)
    return replace(start, centre=_frozen(centre), slices=_frozen(slices))


def checksum(mask: Bools, view: View) -> int:
    """A number that changes with any voxel of a mask `[k, j, i]`."""
    return zlib.crc32(np.packbits(view.upright(mask)))


def packed(mask: Bools, view: View) -> str:
    """A mask `[k, j, i]` as short text; empty if the mask is."""
    if not mask.any():
        return ""
    return base64.b64encode(zlib.compress(np.packbits(view.upright(mask)), 1)).decode()


def unpacked(text: str, view: View) -> Bools:
    """The mask `[k, j, i]` that was `packed`."""
    mask = np.zeros(view.grid.shape, bool)
    if text:
        bits = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
        view.upright(mask)[...] = np.unpackbits(bits, count=mask.size).reshape(view.shape)
    return mask
