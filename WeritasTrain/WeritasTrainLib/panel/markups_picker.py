"""A list of the user's own point lists and closed curves, to take landmarks from."""

from collections.abc import Callable, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from weritas.shapes import MIN_LANDMARKS
from WeritasLib.markups import Markups
from WeritasLib.widgets import Button

from WeritasTrainLib.annotating.curves import curve_nodes
from WeritasTrainLib.panel.parts import collapsible_group

_KINDS = ("vtkMRMLMarkupsFiducialNode", "vtkMRMLMarkupsClosedCurveNode")


class MarkupsPicker:
    """It takes no room while the scene has none."""

    def __init__(self, form: qt.QFormLayout, take: Callable[[], None]) -> None:
        self._listed: list[tuple[str, str]] = []
        self.box, form = collapsible_group(form, _("Point lists and curves in the scene"))
        self.list = qt.QListWidget()
        self.list.setMaximumHeight(5 * (self.list.fontMetrics().height() + 4))
        self.button = Button(_("Use the ticked ones"), _("Copy them as landmarks of this structure."), take)
        form.addRow(self.list)
        form.addRow(self.button)

    def show(self) -> None:
        ours = curve_nodes()
        listed = [
            (node.GetID(), node.GetName())
            for kind in _KINDS
            for node in slicer.util.getNodesByClass(kind)
            if not (node in ours or node.GetHideFromEditors())
            and node.GetNumberOfControlPoints() >= MIN_LANDMARKS
        ]
        if listed != self._listed:
            self._listed = listed
            self.list.clear()
            for _node_id, name in listed:
                self.list.addItem(name)
                self.list.item(self.list.count - 1).setCheckState(qt.Qt.Unchecked)
        self.box.setVisible(bool(listed))

    def ticked(self) -> list[Markups]:
        return [
            slicer.mrmlScene.GetNodeByID(node_id)
            for number, (node_id, _name) in enumerate(self._listed)
            if self.list.item(number).checkState() == qt.Qt.Checked
        ]

    def put_away(self, nodes: Sequence[Markups]) -> None:
        """Hide nodes that were copied, so that a drag reaches the copy."""
        for node in nodes:
            node.SetDisplayVisibility(False)
        for number in range(self.list.count):
            self.list.item(number).setCheckState(qt.Qt.Unchecked)
