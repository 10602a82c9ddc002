"""The tools for correcting: a button and a key for each kind of correction."""

from collections.abc import Callable
from functools import partial

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.arrays import Floats
from weritas.fitting import END_KINDS, CorrectionKind

from WeritasLib.markups import Markups, stop_placing
from WeritasLib.shape_display import CORRECTING
from WeritasLib.volumes import Volume, from_world
from WeritasLib.widgets import Button, column, quiet, row

CURVES = {"drawn": "vtkMRMLMarkupsClosedCurveNode", "stroke": "vtkMRMLMarkupsCurveNode"}


class Tools:
    """`pressed` gets the kind of the tool whose button or key was pressed."""

    def __init__(self, pressed: Callable[[CorrectionKind], None]) -> None:
        words: dict[CorrectionKind, tuple[str, str]] = {
            "boundary": (_("Boundary"), _("Click where the boundary should be.")),
            "inside": (_("Inside"), _("Click in what the outline misses.")),
            "outside": (_("Outside"), _("Click in what should be left out.")),
            "starts": (_("Starts here"), _("Click anywhere in the organ's first slice.")),
            "ends": (_("Ends here"), _("Click anywhere in the organ's last slice.")),
            "drawn": (_("Draw slice"), _("Click round the whole boundary.")),
            "stroke": (_("Draw part"), _("Click along a part of the boundary.")),
        }
        self._tips = {kind: tip for kind, (_text, tip) in words.items()}
        self.buttons: dict[CorrectionKind, Button] = {}
        for key, (kind, (text, tip)) in enumerate(words.items(), 1):
            self.buttons[kind] = Button(text, tip, partial(pressed, kind), key=str(key))
            self.buttons[kind].setCheckable(True)
        buttons = list(self.buttons.values())
        self.widget = column(row(*buttons[:3]), row(*buttons[3:5]), row(*buttons[5:]))

    def show(self, active: CorrectionKind | None, obstacle: str, dimensions: int) -> None:
        """Press just the `active` tool's button. An `obstacle` says why none can be used."""
        for kind, button in self.buttons.items():
            with quiet(button):
                button.setChecked(kind == active)
            button.disable_with_reason(obstacle)
            button.setVisible(dimensions == 3 or kind not in END_KINDS)

    def hint(self, kind: CorrectionKind) -> str:
        """What to do with a tool."""
        ending = _("Right-click to finish.") if kind in CURVES else _("Right-click to stop.")
        return self._tips[kind] + f" {ending}" * (kind not in END_KINDS)


def new_curve(kind: CorrectionKind) -> Markups:
    """An empty curve to draw with, which is never saved."""
    node = slicer.mrmlScene.AddNewNodeByClass(CURVES[kind], _("Drawing"))
    node.SetSaveWithScene(False)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSaveWithScene(False)
    display.SetSelectedColor(CORRECTING)
    display.SetPropertiesLabelVisibility(False)
    display.SetGlyphScale(1.5)
    return node


def finished_line(node: Markups, volume: Volume) -> Floats:
    """`(n, 3)`, in the volume's own frame: the curve as Slicer drew it; empty if it has too few points."""
    stop_placing(node)
    for index in reversed(range(node.GetNumberOfControlPoints())):
        if node.GetNthControlPointPositionStatus(index) != node.PositionDefined:
            node.RemoveNthControlPoint(index)
    if node.GetNumberOfControlPoints() < 2 + node.GetCurveClosed():
        return np.zeros((0, 3))
    return from_world(volume, slicer.util.arrayFromMarkupsCurvePoints(node, world=True).astype(float))
