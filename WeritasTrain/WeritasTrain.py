"""Slicer's entry to the Weritas Train module. The work is in WeritasTrainLib and weritas.

Slicer imports this file on every start, so the engine is imported only when it is first needed.
"""

import tempfile
from collections.abc import Sequence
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


def __getattr__(name: str) -> Any:
    if name != "WeritasTrainLogic":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from WeritasTrainLib.logic import WeritasTrainLogic

    return WeritasTrainLogic


class WeritasTrain(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Weritas Train")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["WeritasSegment"]
        parent.contributors = ["The Weritas contributors"]
        parent.helpText = _(
            "Teaches Weritas a structure of your own. Outline it on a few slices of one scan. From then on "
            "your model proposes each outline, and learns from your corrections. "
            "This is research software, not a medical device."
        )
        parent.acknowledgementText = _(
            "The contour methods follow WERITAS (Toth and others, 2009) and KNN-ASM (Ebhotemhen)."
        )
        # Not the panel's job: a scene can be opened and saved again without the panel being built.
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _scene_loaded)


def _scene_loaded(*_event: object) -> None:
    from WeritasTrainLib import DRAFT_ATTRIBUTE

    nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    if any(node.GetAttribute(DRAFT_ATTRIBUTE) for node in nodes):
        from WeritasTrainLib.annotating.loaded_scenes import follow_segments, mend_curves
        from WeritasTrainLib.annotating.visibility import watch_screen

        mend_curves()
        follow_segments()
        watch_screen()


class WeritasTrainWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from WeritasLib.widgets import FullHeight
        from WeritasTrainLib.logic import WeritasTrainLogic
        from WeritasTrainLib.panel.panel import TrainPanel

        ScriptedLoadableModuleWidget.setup(self)
        self._height = FullHeight(self.parent)
        self.logic = WeritasTrainLogic()
        self.panel = TrainPanel(self.layout, self.logic)
        if getattr(self.parent, "isEntered", False):  # Reloading does not enter the module again.
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self._height.close()
        self.panel.close()

    def add_outline(self, volume: Any, segmentation: Any, segment_ids: Sequence[str], origin: Any) -> None:
        """Add segments to the training set. `origin` is "drawn", "corrected" or "accepted"."""
        self.panel.add_outline(volume, segmentation, segment_ids, origin)


class WeritasTrainTest(ScriptedLoadableModuleTest):
    """Runs on generated scans, with no network. It leaves the user's sets and models alone."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def test_save_landmarks_as_a_case(self) -> None:
        import numpy as np
        from weritas import read_dataset
        from weritas.core import Outline
        from weritas.datasets import TrainingSet
        from weritas.phantoms import phantom
        from weritas.stepping import finish
        from WeritasLib.volumes import volume_from_scan
        from WeritasTrainLib.annotating.draft import Draft
        from WeritasTrainLib.annotating.guide import Guide
        from WeritasTrainLib.annotating.saving import saving

        scan = phantom(0).scan
        draft = Draft.of(volume_from_scan(scan, "Phantom"), "landmarks")
        ring = 36 + 10 * Guide.circle(8).points
        placed = [scan.grid.to_ras(np.insert(ring, 0, number, axis=1)) for number in (5, 8, 12)]
        draft.landmarks.add([Outline("gland", points) for points in placed])
        with tempfile.TemporaryDirectory() as folder:
            finish(saving(draft, TrainingSet.create(folder), ["gland"]))
            saved = read_dataset(folder)[0].load()
        self.assertTrue(np.allclose([outline.points for outline in saved.outlines], placed))
        self.assertEqual(np.flatnonzero(saved.labels.masks[0].any(axis=(1, 2))).tolist(), list(range(5, 13)))
        self.delayDisplay("Weritas Train saved a case.")

    def test_save_cases_with_and_without_their_zones(self) -> None:
        from weritas import read_dataset
        from weritas.datasets import TrainingSet
        from weritas.phantoms import zoned_phantom
        from weritas.stepping import finish
        from WeritasLib.volumes import volume_from_scan
        from WeritasTrainLib.annotating.conventions import Conventions
        from WeritasTrainLib.annotating.draft import Draft
        from WeritasTrainLib.annotating.saving import saving

        names = [structure.name for structure in zoned_phantom(0, dimensions=2).labels.structures]
        with tempfile.TemporaryDirectory() as folder:
            training_set = TrainingSet.create(folder)
            for seed, kept in enumerate([range(3), [0]]):
                example = zoned_phantom(seed, dimensions=2)
                draft = Draft.of(volume_from_scan(example.scan, "Phantom"))
                draft.add_segments(example.labels.only(kept))
                finish(
                    saving(draft, training_set, Conventions.of(training_set).needed(names, draft.outlined))
                )
            lacking = [case.load().labels.unannotated for case in read_dataset(folder)]
        self.assertEqual(lacking, [(), ("peripheral zone", "transition zone")])
        self.delayDisplay("Weritas Train saved cases with and without zones.")

    def test_draw_a_few_slices_then_correct_and_accept_proposals(self) -> None:
        from weritas import WeritasError
        from weritas.methods import DEFAULT_METHOD
        from WeritasTrainLib.logic import require_libraries
        from WeritasTrainLib.self_test import Journey, settings_kept

        if slicer.app.layoutManager() is None:
            self.skipTest("Slicer was started without its window.")
        lacking = ""
        try:
            require_libraries(DEFAULT_METHOD)
        except WeritasError as refusal:  # Under --testing, Slicer answers the question with no.
            lacking = str(refusal)
        with tempfile.TemporaryDirectory() as folder, settings_kept():
            Journey(Path(folder)).run(training=not lacking)
        if lacking:
            self.skipTest(f"Drawing and saving passed, but nothing was trained. {lacking}")
        self.delayDisplay("Weritas Train passed its test.")
