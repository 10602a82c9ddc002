"""The WeritasTrain panel: it joins the sections, and keeps them in step with the training set."""

from contextlib import suppress

import qt
import slicer
from weritas.datasets import Entry, TrainingSet
from weritas.errors import WeritasError

from WeritasTrainLib.annotating.conventions import Conventions, usable
from WeritasTrainLib.logic import WeritasTrainLogic
from WeritasTrainLib.panel.cases import Cases
from WeritasTrainLib.panel.editor import Editor
from WeritasTrainLib.panel.results import Results
from WeritasTrainLib.panel.training import Trainer
from WeritasTrainLib.running.job import TrainingJob

_JOB = "job"


class TrainPanel(slicer.util.VTKObservationMixin):
    """From top to bottom: a training set, outlining a case, training, and the model."""

    def __init__(self, layout: qt.QLayout, logic: WeritasTrainLogic) -> None:
        super().__init__()
        self._logic = logic
        self._restoring = True
        self._set: TrainingSet | None = None
        self._entries: list[Entry] = []
        self._conventions: Conventions | None = None
        self.cases = Cases(layout, logic, self.refresh, self.open_case)
        self.editor = Editor(layout, self._saved, self._store)
        self.trainer = Trainer(layout, logic, self.refresh, self._store, self.open_case)
        self.results = Results(layout, self.open_case)
        layout.addStretch(1)

        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self._restore)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._scene_closing)
        self.addObserver(scene, scene.StartImportEvent, self._scene_loading)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._scene_replaced)
        self._restore()

    def enter(self) -> None:
        self.refresh()
        self.editor.enter()

    def exit(self) -> None:
        """Training goes on while the user works in another module."""
        self.editor.leave()

    def close(self) -> None:
        """Stop all work, and let go of the scene."""
        self.trainer.cancel()
        self.editor.close()
        self.removeObservers()
        self._soon.stop()

    def refresh(self) -> None:
        """Read the training set again, and show it in every section."""
        if self._restoring:
            return
        training_set, entries = None, []
        if self._logic.folder is not None:
            with self.cases.notice.catching():
                entries = self._logic.training_set.entries()
                training_set = self._logic.open_set(self._logic.folder)
        another = training_set is not None and self._set is not None and training_set != self._set
        if training_set != self._set or entries != self._entries:
            self._conventions = None
        self._set, self._entries = training_set, entries
        if another:
            self.trainer.reset()
        if self._conventions is None:
            self._conventions = Conventions()
            with self.cases.notice.catching():
                self._conventions = Conventions.of(training_set) if training_set else Conventions()

        trainer, run = self.trainer, self.trainer.run if self.trainer.running else None
        trainer.show_set(entries)
        self.cases.show(training_set, entries, {finding.case: finding.text for finding in trainer.findings})
        training = self._logic.latest_training() if training_set else None
        self.results.show(training, measuring=run is not None and run.training is not None)
        self.editor.proposer.training = training
        if run is None:
            self.editor.in_use = ()
        elif not self.editor.in_use:
            self.editor.in_use = {entry.name for entry in usable(entries)}
        self.editor.show_set(training_set, entries, self._conventions)

    def open_case(self, name: str) -> None:
        self.cases.notice.say("")
        self.editor.notice.say("")
        with self.cases.notice.catching(), slicer.util.WaitCursor():
            draft, problem = self._logic.open_case(name, self.editor.identity.structures)
            self.cases.select(name)
            self.editor.show_draft(draft)
            if problem:
                self.editor.notice.say(problem, "warning")

    def _saved(self, name: str) -> None:
        self._conventions = None
        self.trainer.drop_findings(lambda finding: finding.case == name)
        self.refresh()
        self.cases.select(name)

    def _scene_closing(self, *_event: object) -> None:
        self._scene_loading()
        self.trainer.cancel()
        self.editor.notice.say("")

    def _scene_loading(self, *_event: object) -> None:
        self._restoring = True
        self.editor.forget()

    def _scene_replaced(self, *_event: object) -> None:
        self._soon.start(0)  # Not at once: the node lists catch up with the scene on this same event.

    def _store(self) -> None:
        if not self._restoring:
            settings = self._logic.getParameterNode()
            with slicer.util.NodeModify(settings):
                settings.SetParameter(_JOB, self.trainer.options.job.to_json())
                self.editor.identity.store(settings)

    def _restore(self) -> None:
        if slicer.mrmlScene.IsImporting() or slicer.mrmlScene.IsClosing():
            return
        settings = self._logic.getParameterNode()
        # A scene without these options, or from a release with others, keeps the present ones.
        with suppress(LookupError, TypeError, ValueError, WeritasError):
            self.trainer.options.show(TrainingJob.from_json(settings.GetParameter(_JOB)))
        self.editor.identity.restore(settings)
        self._restoring = False
        self.refresh()
