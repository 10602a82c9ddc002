"""Segments that lie inside each other, and go on doing so while the user paints any of them."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import slicer
from weritas.arrays import Bools
from weritas.core import Structure, agreeing
from weritas.geometry import Plane, View
from weritas.shapes import Shape

from WeritasLib.segments import Segmentation, read_mask, write_masks
from WeritasLib.stepper import single_shot
from WeritasLib.volumes import Volume, grid_of

Mending = Callable[[Mapping[str, Bools]], dict[str, Bools]]
"""Makes new masks `[k, j, i]` for all segments, by ID, agree."""

_Packed = tuple[tuple[int, ...], bytes]
_AFTER_BRUSH_STROKE = 100  # milliseconds


class NestedSegments(slicer.util.VTKObservationMixin):
    """Mends the other segments shortly after each change to one. Without nesting, it only writes masks.

    Args:
        structures: gives those that are still there, by segment ID.
    """

    def __init__(
        self,
        node: Segmentation,
        volume: Volume,
        plane: Plane | None,
        structures: Callable[[], Mapping[str, Structure]],
    ) -> None:
        super().__init__()
        self._node, self._volume, self._plane, self._structures = node, volume, plane, structures
        self._before: dict[str, _Packed] = {}
        self._pending = False
        self._painted: str | None = None  # empty if something was, but not in Segment Editor
        self._timer = single_shot(self.settle)
        if self._nested():
            self._remember(self._read())
            self.addObserver(node, slicer.vtkSegmentation.SourceRepresentationModified, self._stroked)
            self.addObserver(node, slicer.vtkSegmentation.SegmentModified, self._changed)  # As by undo.

    def close(self) -> None:
        self.removeObservers()
        self._timer.stop()

    def settle(self) -> None:
        """Mend at once what is waiting to be."""
        if self._pending and self._nested():
            now, painted = self._read(), self._painted
            if all(self._before.get(key) == _packed(mask) for key, mask in now.items()):
                self._pending, self._painted = False, None
                return
            if painted == "":
                grown = [
                    key for key, mask in now.items() if (mask & ~_recalled(self._before, key, mask)).any()
                ]
                painted = grown[0] if len(grown) == 1 else None
            mended = self.mending(painted)(now)
            self._remember(mended)
            self.write({key: mask for key, mask in mended.items() if not np.array_equal(mask, now[key])})

    def mending(self, painted: str | None = None) -> Mending:
        """It can be called in a thread. The user worked on the segment `painted`."""
        if not self._nested():
            return dict
        view = View.of(grid_of(self._volume), self._plane)
        return partial(_mended, dict(self._before), self._structures(), view, painted)

    def write(self, masks: Mapping[str, Bools], surfaces: Mapping[str, Shape | None] = {}) -> None:
        """Replace segments by masks that agree. Both arguments are as for `write_masks`."""
        write_masks(self._node, masks, self._volume, surfaces)
        if self._nested():
            self._remember(masks)
        self._pending, self._painted = False, None

    def _nested(self) -> bool:
        present = self._volume.GetScene() is not None and self._volume.GetImageData() is not None
        return present and any(structure.inside for structure in self._structures().values())

    def _read(self) -> dict[str, Bools]:
        return {key: read_mask(self._node, key, self._volume) for key in self._structures()}

    def _remember(self, masks: Mapping[str, Bools]) -> None:
        self._before |= {key: _packed(mask) for key, mask in masks.items()}

    def _stroked(self, *_event: object) -> None:
        editors = slicer.util.getNodesByClass("vtkMRMLSegmentEditorNode")
        selected = (own.GetSelectedSegmentID() for own in editors if own.GetSegmentationNode() is self._node)
        self._painted = next(filter(None, selected), "")
        self._changed()

    def _changed(self, *_event: object) -> None:
        self._pending = True
        self._timer.start(_AFTER_BRUSH_STROKE)


def _packed(mask: Bools) -> _Packed:
    return mask.shape, np.packbits(mask).tobytes()


def _recalled(before: Mapping[str, _Packed], key: str, present: Bools) -> Bools:
    shape, bits = before.get(key, ((), b""))
    if shape != present.shape:
        return present
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=present.size).reshape(shape).view(bool)


def _mended(
    before: Mapping[str, _Packed],
    structures: Mapping[str, Structure],
    view: View,
    painted: str | None,
    masks: Mapping[str, Bools],
) -> dict[str, Bools]:
    keys = list(masks)
    mended = agreeing(
        np.array([_recalled(before, key, mask) for key, mask in masks.items()]),
        np.array(list(masks.values())),
        [structures[key] for key in keys],
        view,
        keys.index(painted) if painted in keys else None,
    )
    return dict(zip(keys, mended, strict=True))
