"""An outline as the scene stores it: ordinary segments, and the record of their making."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import slicer
from weritas.arrays import Bools, Floats
from weritas.core import Labels, OutlineOrigin, Structure, ancestors
from weritas.fitting import DEFAULT_THRESHOLD
from weritas.geometry import Grid, View, bounding_box

from WeritasLib import RECORD_ATTRIBUTE
from WeritasLib.nested_segments import NestedSegments
from WeritasLib.outlining.record import OutlineRecord, Part, checksum, packed
from WeritasLib.outlining.record_schema import record_from_json, record_to_json
from WeritasLib.segments import Segmentation, mask_state, read_mask
from WeritasLib.volumes import Volume, grid_of, voxel_checksum

VOLUME = "WeritasVolume"


def stored_record(segmentation: Segmentation) -> OutlineRecord:
    """The record in a node that has one, and whose volume is in the scene."""
    volume = segmentation.GetNodeReference(VOLUME)

    def mask_of(segment_id: str) -> Bools:
        if segmentation.GetSegmentation().GetSegment(segment_id) is None:
            return np.zeros(grid_of(volume).shape, bool)
        return read_mask(segmentation, segment_id, volume)

    return record_from_json(segmentation.GetAttribute(RECORD_ATTRIBUTE), mask_of)


@dataclass(frozen=True, eq=False)
class _Reading:
    """A segment as it was in some `mask_state`. Reading a large scan's takes many milliseconds."""

    state: object
    mask: Bools
    view: View

    @cached_property
    def checksum(self) -> int:
        return checksum(self.mask, self.view)

    @cached_property
    def packed(self) -> str:
        return packed(self.mask, self.view)

    @cached_property
    def box(self) -> tuple[slice, ...] | None:
        return bounding_box(self.mask)


class StoredOutline:
    """Reads the segments as they are now, whatever the user has done to them.

    Attributes:
        segments: writes them, and keeps inner structures inside their parents.
    """

    def __init__(self, segmentation: Segmentation, record: OutlineRecord) -> None:
        self.segmentation = segmentation
        self.record = record
        self._readings: dict[str, _Reading] = {}
        self.segments = NestedSegments(
            segmentation, self.volume, record.plane, lambda: {p.segment_id: p.structure for p in self.parts}
        )

    @property
    def record(self) -> OutlineRecord:
        return self._record

    @record.setter
    def record(self, record: OutlineRecord) -> None:
        self._record = record
        self.segmentation.SetAttribute(RECORD_ATTRIBUTE, record_to_json(record))

    @property
    def volume(self) -> Volume:
        """The volume that was outlined; None once it has left the scene."""
        return self.segmentation.GetNodeReference(VOLUME)

    @property
    def view(self) -> View:
        return View.of(grid_of(self.volume), self.record.plane)

    @property
    def scan_replaced(self) -> bool:
        """Whether the volume has other voxels now. Filters reuse their output node for the next patient."""
        volume, record = self.volume, self.record
        if volume is None or volume.GetImageData() is None or record.scan_checksum is None:
            return False
        return voxel_checksum(volume, record.phase) != record.scan_checksum

    @property
    def parts(self) -> list[Part]:
        """The structures whose segments the user has not deleted."""
        return [part for part in self.record.parts if self._segment(part)]

    @property
    def segment_ids(self) -> list[str]:
        return [part.segment_id for part in self.parts]

    @property
    def structures(self) -> tuple[Structure, ...]:
        """Of `parts`, under their segments' names. A name that states no anatomy keeps the model's."""
        names = {part.name: self._segment(part).GetName() for part in self.parts}
        models, structures = [part.structure for part in self.record.parts], []
        for index, own in enumerate(models):
            if own.name in names:
                parents = (names.get(models[parent].name) for parent in ancestors(models, index))
                stated = Structure(names[own.name], own.label)
                if stated.name == own.name or not (stated.anatomy or stated.side):
                    stated = replace(own, name=stated.name)
                structures.append(
                    replace(stated, inside=next(filter(None, parents), ""), remainder=own.remainder)
                )
        return tuple(structures)

    def mask(self, part: Part) -> Bools:
        """A segment as it is now, `[k, j, i]` on the volume's grid. It is read-only."""
        return self._reading(part).mask

    def packed_masks(self) -> dict[str, str]:
        """Each segment as it is now, `packed`, by its ID."""
        return {part.segment_id: self._reading(part).packed for part in self.parts}

    def release_masks(self) -> None:
        """Free the memory of those that were read."""
        self._readings.clear()

    def labels(self) -> Labels:
        """The segments with the model's label values. A parent includes its children."""
        return self.labels_later()()

    def labels_later(self) -> Callable[[], Labels]:
        """A function that gives the present `labels`, and can be called in a thread."""
        self.segments.settle()
        return partial(
            _labels, [self.mask(part) for part in self.parts], grid_of(self.volume), self.structures
        )

    def fill_parents(self) -> None:
        """Make the segments the same as `labels`, for whatever reads them itself."""
        pairs = zip(self.parts, self.labels().masks, strict=True)
        self.segments.write({p.segment_id: own for p, own in pairs if not np.array_equal(own, self.mask(p))})

    def is_painted(self, part: Part) -> bool:
        """Whether a segment is other than the model and the corrections made it."""
        return self._reading(part).checksum != part.fitted

    def origin(self) -> OutlineOrigin:
        """Whether the user has changed the boundary in any way, or left it as the model gave it."""
        changed = (
            self.record.corrections
            or self.record.threshold != DEFAULT_THRESHOLD
            or any(map(self.is_painted, self.parts))
        )
        return "corrected" if changed else "accepted"

    def is_untouched(self) -> bool:
        """Whether the node holds nothing of the user's: no correction, edit, new name or other segment."""
        return (
            self.segmentation.GetSegmentation().GetNumberOfSegments()
            == len(self.record.parts)
            == len(self.parts)
            and all(self._segment(part).GetName() == part.name for part in self.parts)
            and self.origin() == "accepted"
        )

    def middle(self) -> Floats | None:
        """`(3,)`, in the volume's own frame: the middle of the first segment; None if that is empty."""
        box = self._reading(self.parts[0]).box
        return self.view.grid.to_ras([(side.start + side.stop - 1) / 2 for side in box]) if box else None

    def _reading(self, part: Part) -> _Reading:
        where = self.segmentation, part.segment_id, self.volume
        state, reading = mask_state(*where), self._readings.get(part.segment_id)
        if reading is None or reading.state != state:
            reading = self._readings[part.segment_id] = _Reading(state, read_mask(*where), self.view)
            reading.mask.flags.writeable = False
        return reading

    def _segment(self, part: Part) -> slicer.vtkSegment:
        return self.segmentation.GetSegmentation().GetSegment(part.segment_id)


def _labels(masks: list[Bools], grid: Grid, structures: tuple[Structure, ...]) -> Labels:
    return Labels(np.stack(masks), grid, structures).with_whole_parents()
