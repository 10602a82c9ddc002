"""Which scan is on the screen, and keeping what belongs to one scan off the others."""

from collections.abc import Callable, Iterable

import slicer
import vtk

from WeritasLib.sources import same_study
from WeritasLib.stepper import single_shot
from WeritasLib.views import slice_logics
from WeritasLib.volumes import Volume

_HIDDEN, _CONFINED = "Weritas.HiddenWithScan", "Weritas.ConfinedToScan"


class ScreenWatcher(slicer.util.VTKObservationMixin):
    """Calls `changed` after any view has turned to another scan, once Slicer has finished what did that."""

    def __init__(self, changed: Callable[[], None]) -> None:
        super().__init__()
        self._changed, self._shown = changed, _backgrounds()
        self._timer = single_shot(self._compare)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._node_added)
        for kind in ("vtkMRMLSliceCompositeNode", "vtkMRMLLayoutNode"):
            for node in slicer.util.getNodesByClass(kind):
                self.addObserver(node, "ModifiedEvent", self._compare_soon)

    @property
    def pending(self) -> bool:
        return self._timer.isActive()

    def close(self) -> None:
        self.removeObservers()
        self._timer.stop()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _node_added(self, _scene: object, _event: str, node: slicer.vtkMRMLNode) -> None:
        if node.IsA("vtkMRMLSliceCompositeNode"):
            self.addObserver(node, "ModifiedEvent", self._compare_soon)

    def _compare_soon(self, *_event: object) -> None:
        self._timer.start(0)

    def _compare(self) -> None:
        before, self._shown = self._shown, _backgrounds()
        if self._shown != before:
            self._changed()


def scan_on_screen(current: Volume | None = None) -> Volume | None:
    """`current` while any view shows it, so that scans can be compared; otherwise the first view's scan."""
    shown = [volume for volume in _backgrounds().values() if not volume.IsA("vtkMRMLLabelMapVolumeNode")]
    return current if current in shown else next(iter(shown), None)


def keep_to_scan(volume: Volume, nodes: Iterable[slicer.vtkMRMLDisplayableNode | None]) -> None:
    """Draw the nodes in no view that shows another study. What the user has hidden stays hidden."""
    shown = _backgrounds()
    own = [view for view, background in shown.items() if same_study(volume, background)]
    for display in filter(None, (node.GetDisplayNode() for node in nodes if node is not None)):
        if display.GetAttribute(_CONFINED):
            display.RemoveAttribute(_CONFINED)
            display.RemoveAllViewNodeIDs()
        if shown and not own:
            if display.GetVisibility():
                display.SetAttribute(_HIDDEN, "1")
                display.SetVisibility(False)
            continue
        if display.GetAttribute(_HIDDEN):
            display.RemoveAttribute(_HIDDEN)
            display.SetVisibility(True)
        if len(own) < len(shown):
            display.SetAttribute(_CONFINED, "1")
            display.SetViewNodeIDs(own + [v.GetID() for v in slicer.util.getNodesByClass("vtkMRMLViewNode")])


def _backgrounds() -> dict[str, Volume]:
    """The scan in each slice view of the present layout, by the ID of the view's node."""
    return {
        logic.GetSliceNode().GetID(): volume
        for logic in slice_logics()
        if logic.GetSliceNode().IsMappedInLayout()
        and (volume := logic.GetBackgroundLayer().GetVolumeNode()) is not None
    }
