"""Slicer's entry to the Weritas Segment module. The work is in WeritasLib and weritas.

Slicer imports this file on every start, so the engine is imported only when it is first needed.
"""

import tempfile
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
            "Outlines an organ with a shape model. Choose a scan and press Segment, then click on the true "
            "boundary wherever the outline is wrong. A prostate model is included; teach it other organs "
            "in Weritas Train. This is research software, not a medical device."
        )
        parent.acknowledgementText = _("Each model names its data and its terms under About the model.")
        if hasattr(slicer.modules, "sampledata"):  # A dropped folder is loaded long after Slicer has started.
            self._started()
        else:
            slicer.app.connect("startupCompleted()", self._started)

    def _started(self) -> None:
        register_sample(self.resourcePath("Icons/WeritasSegment.png"))
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _follow_outlines)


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
    """Runs on a generated scan, with no network and no window."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def test_segment_correct_and_measure(self) -> None:
        import numpy as np
        from weritas import Start
        from weritas.phantoms import phantom
        from WeritasLib.logic import WeritasSegmentLogic
        from WeritasLib.volumes import volume_from_scan

        example = phantom(100)
        truth, grid = example.labels.masks[0], example.scan.grid
        centre = grid.to_ras(np.argwhere(truth).mean(axis=0))
        logic = WeritasSegmentLogic()
        # The ready model learned from real glands, so it is told where the phantom's is.
        outline = logic.segment(volume_from_scan(example.scan, "Phantom"), start=Start(tuple(centre)))
        automatic = outline.labels().masks[0]
        self.assertGreater(2 * (automatic & truth).sum() / (automatic.sum() + truth.sum()), 0.7)
        volume_ml = automatic.sum() * grid.voxel_volume / 1000
        self.assertAlmostEqual(
            outline.table.GetTable().GetValueByName(0, "volume_ml").ToDouble(), volume_ml, 2
        )
        self.assertEqual(len(outline.diameter_lines), 3)

        voxels = np.argwhere(automatic)
        beside = voxels[voxels[:, 2].argmax()] + (0, 0, 1)
        logic.correct(outline, [grid.to_ras(beside + np.array([0, 0, 2]))])
        self.assertTrue(outline.labels().masks[0][tuple(beside)])
        outline.corrections.undo()
        self.assertTrue(np.array_equal(outline.labels().masks[0], automatic))
        self.delayDisplay("Weritas Segment outlined, corrected and measured a gland.")

    def test_zones_calipers_and_report(self) -> None:
        import numpy as np
        from weritas import Start
        from weritas.phantoms import zoned_phantom
        from WeritasLib.logic import WeritasSegmentLogic
        from WeritasLib.segments import write_mask
        from WeritasLib.volumes import volume_from_scan

        example, logic = zoned_phantom(100), WeritasSegmentLogic()
        centre = example.scan.grid.to_ras(np.argwhere(example.labels.masks[0]).mean(axis=0))
        volume = volume_from_scan(example.scan, "Phantom")
        outline = logic.segment(volume, "prostate-zones", start=Start(tuple(centre)))
        cut = outline.labels().masks[0]
        cut[np.argwhere(cut)[0, 0]] = False
        write_mask(outline.segmentation, outline.segment_ids[0], cut, volume)
        gland, peripheral, transition = outline.labels().masks
        self.assertTrue(np.array_equal(gland, cut) and transition.any())
        self.assertTrue(np.array_equal(peripheral.astype(int) + transition, gland))

        before = outline.measure()[0]
        start, end = np.array([before.diameters[0].start, before.diameters[0].end])
        outline.diameter_lines[0].SetNthControlPointPosition(1, *(start + 2 * (end - start)))
        outline.set_psa(6.5)
        with tempfile.TemporaryDirectory() as folder:
            logic.save_report(outline, Path(folder) / "report.txt")
            text = (Path(folder) / "report.txt").read_text("utf-8")
        self.assertIn(f"Ellipsoid volume: {2 * (before.ellipsoid_ml or 0):.1f} mL (edited)", text)
        self.assertIn(f"Transition zone index: {transition.sum() / gland.sum():.2f}", text)
        self.assertIn("Transition zone PSA density", text)
        outline.calipers.reset()
        self.assertEqual(outline.measure()[0].diameters, before.diameters)
        self.delayDisplay("Weritas Segment passed its test.")
