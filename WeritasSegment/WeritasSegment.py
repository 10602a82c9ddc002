"""Slicer's entry to the Weritas Segment module. The work is in WeritasLib and weritas.

Slicer imports this file on every start, so the engine is imported only when it is first needed.
"""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)
from WeritasLib import RECORD_ATTRIBUTE
from WeritasLib.sample import register_sample


def __getattr__(name: str) -> Any:
    if name != "WeritasSegmentLogic":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from WeritasLib.logic import WeritasSegmentLogic

    return WeritasSegmentLogic


class WeritasSegment(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Weritas Segment")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Markups", "SampleData", "Segmentations", "Sequences"]
        parent.contributors = ["The Weritas contributors"]
        parent.helpText = _(
            "Outlines and measures the prostate, its zones, or the breasts. Load an exam and press Segment, "
            "then click on the true boundary wherever the outline is wrong. Teach it other organs "
            "in Weritas Train. This is research software, not a medical device."
        )
        parent.acknowledgementText = _("Each model names its data and its terms in the panel's last section.")
        if hasattr(slicer.modules, "sampledata"):  # A dropped folder is loaded long after Slicer has started.
            self._started()
        else:
            slicer.app.connect("startupCompleted()", self._started)

    def _started(self) -> None:
        register_sample(self.resourcePath("Icons/WeritasSegment.png"))
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _follow_outlines)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, _remove_segmentations, -1.0)


def _remove_segmentations(scene: Any, _event: str) -> None:
    """Take ours out of a closing scene, after all other observers and before its subject hierarchy goes.

    When one segmentation goes, the slice views' bars turn to the next, and log an error if it has no item.
    """
    for node in reversed(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")):
        if any(name.startswith("Weritas.") for name in node.GetAttributeNames()):
            scene.RemoveNode(node)


def _follow_outlines(*_event: object) -> None:
    """Keep the measurements of a reopened scene true, even if this module is never opened."""
    segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    if any(node.GetAttribute(RECORD_ATTRIBUTE) for node in segmentations):
        from WeritasLib.outlining.outline import SceneOutline

        SceneOutline.all()


class WeritasSegmentWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from WeritasLib.logic import WeritasSegmentLogic
        from WeritasLib.panel.panel import SegmentPanel
        from WeritasLib.widgets import FullHeight

        ScriptedLoadableModuleWidget.setup(self)
        self._height = FullHeight(self.parent)
        self.logic = WeritasSegmentLogic()
        self.panel = SegmentPanel(self.layout, self.logic)
        if getattr(self.parent, "isEntered", False):  # Reloading does not enter the module again.
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self._height.close()
        self.panel.close()

    def use_model(self, model: str | Path) -> None:
        """Choose a model file, or a ready model by its name."""
        self.panel.use_model(model)


class WeritasSegmentTest(ScriptedLoadableModuleTest):
    """Runs on generated scans, with no network. It closes the scene, and changes no database or setting."""

    def test_a_script_needs_no_window(self) -> None:
        from WeritasLib.selftest.script import segment_correct_and_measure

        slicer.mrmlScene.Clear(0)
        segment_correct_and_measure()

    def test_correcting_with_each_tool(self) -> None:
        self._travel("correct_with_each_tool")

    def test_zones_report_and_scenes(self) -> None:
        self._travel("zones_report_and_scenes")

    def test_breasts(self) -> None:
        self._travel("breasts")

    def test_a_dicom_study(self) -> None:
        self._travel("dicom_study")

    def test_reviewing_a_batch(self) -> None:
        self._travel("review")

    def _travel(self, journey: str) -> None:
        if slicer.app.layoutManager() is None:
            self.skipTest("Slicer was started without its window.")
        from WeritasLib.selftest import journeys

        journeys.travel(getattr(journeys, journey))
