"""The mean shape where the user puts it, with two handles to move, scale and turn it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.arrays import Floats
from weritas.fitting import Model, Start
from weritas.geometry import View
from weritas.shapes import Shape

from WeritasLib.markups import placed_points, start_placing, stop_placing
from WeritasLib.shape_display import FITTING, ShapeDisplay, passing_node, remove_nodes
from WeritasLib.volumes import Volume, lies_in, scan_from_volume

_CENTRE, _EDGE = 0, 1
_SMALLEST = 4  # pixels across


class StartHandles(slicer.util.VTKObservationMixin):
    """Waits for a click on the organ's centre, and then follows the handles. Nothing of it is saved.

    Attributes:
        start: what the user has set so far, in the volume's own frame. The fit finds the rest.
        shape: the mean shape at `start`; None before the click.
    """

    def __init__(self, volume: Volume, model: Model, changed: Callable[[], None]) -> None:
        super().__init__()
        self.volume, self._model, self._changed = volume, model, changed
        self._scan = scan_from_volume(volume)
        self.view = model.view(self._scan)
        self.start = Start()
        self.shape: Shape | None = None
        self._natural_size = 0.0
        self._moving = False
        self._display = ShapeDisplay()

        display = passing_node("vtkMRMLMarkupsFiducialDisplayNode")
        display.SetSelectedColor(FITTING)
        display.SetVisibility3D(False)  # Their labels would overlap there.
        self.handles = passing_node("vtkMRMLMarkupsFiducialNode", display)
        self.handles.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        self.handles.SetControlPointLabelFormat(_("Move"))
        self.addObserver(self.handles, self.handles.PointPositionDefinedEvent, self._handle_moved)
        self.addObserver(self.handles, self.handles.PointModifiedEvent, self._handle_moved)
        start_placing(self.handles, several=False)

    @property
    def size(self) -> float:
        """The shape's width, mm: the user's, or else the model's."""
        return self.start.size or self._natural_size

    @property
    def size_limits(self) -> tuple[float, float]:
        pixel = float(self.view.spacing[-1])
        return _SMALLEST * pixel, self.view.shape[-1] * pixel

    @property
    def slices(self) -> tuple[int, int]:
        """The first and last slice: the user's, or else those that the shape reaches."""
        assert self.shape is not None
        return self.start.slices or slices_of(self.shape, self.view)

    def change(self, **settings: Any) -> None:
        """Set some fields of `start`, and draw the shape and its handles there."""
        start = replace(self.start, **settings)
        self.shape = self._model.placed_mean(self._scan, start)
        self.start = start
        self._natural_size = self._natural_size or float(np.ptp(self.view.from_ras(self.shape.points)[:, -1]))
        self._display.show(self.shape, self.volume, self.view.plane)
        self._put_handles()
        self._changed()

    def end_at(self, index: int, *, first: bool) -> None:
        """Make a slice the organ's first or last. If it lies beyond the other end, the two swap."""
        other = self.slices[1 if first else 0]
        self.change(slices=(min(index, other), max(index, other)))

    def set_visible(self, visible: bool) -> None:
        for node in (self.handles, self._display.node):
            if node is not None:
                node.SetDisplayVisibility(visible)

    def remove(self) -> None:
        """Take the shape and its handles out of the scene."""
        self.removeObservers()
        stop_placing(self.handles)
        self._display.remove()
        remove_nodes(self.handles)

    def _handle_moved(self, *_event: object) -> None:
        points = placed_points(self.handles, self.volume)
        if self._moving or not len(points):
            return
        if not lies_in(self.view.grid, points[_CENTRE]):
            if self.shape is not None:
                self._put_handles()
        elif self.start.centre is None or not np.allclose(points[_CENTRE], self.start.centre, 0, 1e-3):
            self.change(centre=tuple(points[_CENTRE].tolist()))
        elif len(points) > _EDGE and not np.allclose(points[_EDGE], self._edge(), 0, 1e-3):
            down, right = np.subtract(*self.view.from_ras(points[[_EDGE, _CENTRE]]))[-2:]
            size = np.clip(2 * np.hypot(down, right), *self.size_limits)
            self.change(size=float(size), rotation=float(np.degrees(np.arctan2(-down, right))))

    def _edge(self) -> Floats:
        """Where the second handle belongs: half a width from the centre, to the right if unturned."""
        angle = np.radians(self.start.rotation)
        position = self.view.from_ras(np.array(self.start.centre))
        position[-2:] += self.size / 2 * np.array([-np.sin(angle), np.cos(angle)])
        return self.view.to_ras(position)

    def _put_handles(self) -> None:
        self._moving = True
        try:
            places = ((np.array(self.start.centre), _("Move")), (self._edge(), _("Scale and turn")))
            for index, (position, label) in enumerate(places):
                if index == self.handles.GetNumberOfControlPoints():
                    self.handles.AddControlPoint(*position)
                self.handles.SetNthControlPointPosition(index, *position)
                self.handles.SetNthControlPointLabel(index, label)
            self.handles.SetFixedNumberOfControlPoints(True)
        finally:
            self._moving = False


def slices_of(shape: Shape, view: View) -> tuple[int, int]:
    """The array indices of the first and the last slice that a shape in RAS crosses."""
    axis = view.order[0]
    depths = view.grid.to_index(shape.points)[:, axis]
    ends = sorted([np.ceil(depths.min() - 0.01), np.floor(depths.max() + 0.01)])
    first, last = np.clip(ends, 0, view.grid.shape[axis] - 1)
    return int(first), int(last)
