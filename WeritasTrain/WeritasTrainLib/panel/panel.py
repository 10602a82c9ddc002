"""The WeritasTrain panel: it joins the sections, and keeps them in step with the training set."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import OutlineOrigin
from weritas.datasets import TrainingSet
from weritas.errors import WeritasError
from WeritasLib.model_folder import model_folder
from WeritasLib.segments import Segmentation
from WeritasLib.sources import source_of
from WeritasLib.stepper import Stepper, Work, in_thread, single_shot
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Steps

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.handed import HandedOutline
from WeritasTrainLib.logic import WeritasTrainLogic
from WeritasTrainLib.memory import recall, remember
from WeritasTrainLib.panel.cases import Cases
from WeritasTrainLib.panel.editor import Editor
from WeritasTrainLib.panel.results import Results
from WeritasTrainLib.panel.training import Trainer
from WeritasTrainLib.running.job import TrainingJob
from WeritasTrainLib.set_state import SetState

_JOB = "job"


class TrainPanel(slicer.util.VTKObservationMixin):
    """Three steps, of which one is open: the training set, the scan in hand, and the model."""

    def __init__(self, layout: qt.QLayout, logic: WeritasTrainLogic) -> None:
        super().__init__()
        self._logic = logic
        self._restoring = True
        self.state = SetState()
        self._shown_folder: Path | str | None = "not yet"
        self._reader, self._opener, self._renamer = Stepper(), Stepper(), Stepper()
        self.steps = Steps(layout, self._step_changed)
        self.cases = Cases(
            self.steps, logic, self.refresh, self.open_case, self._structures_typed, self._rename
        )
        self.structures = self.cases.structures
        self.trainer = Trainer(logic, self.refresh, self.open_case)
        self.editor = Editor(self.steps, self.structures, self.trainer, self._saved, self._store)
        self.results = Results(self.steps, self.open_case)
        self.trainer.add_options(self.results.form, self._store)
        self.results.add_what_was_learned()
        layout.addWidget(self.trainer.progress)
        layout.addStretch(1)
        self._show(SetState())

        self._soon = single_shot(self._restore)
        scene = slicer.mrmlScene
        self.addObserver(
            scene, scene.StartCloseEvent, self._scene_closing, priority=1.0
        )  # Before the outlines go.
        self.addObserver(scene, scene.StartImportEvent, self._scene_loading)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._scene_replaced)
        self._restore()

    @property
    def busy(self) -> bool:
        """Whether any work is still under way, but for training and ranking."""
        steppers = self._reader, self._opener, self._renamer
        parts = self.cases, self.editor, self.results.modes
        return (
            any(part.busy for part in parts)
            or self._soon.isActive()
            or any(stepper.running for stepper in steppers)
        )

    def enter(self) -> None:
        self.refresh()
        self.editor.enter()

    def exit(self) -> None:
        """Training goes on while the user works in another module."""
        self._opener.stop()
        self.editor.leave()

    def close(self) -> None:
        """Finish writing, stop all other work, and let go of the scene."""
        self._renamer.finish()
        self.editor.close()
        self.trainer.cancel()
        self.removeObservers()
        for work in (self._soon, self._reader, self._opener):
            work.stop()

    def refresh(self) -> None:
        """Read the training set again, and show it in every section."""
        if self._restoring:
            return
        folder = self._logic.folder
        if folder != self._shown_folder:
            self.editor.finish_saving()
            self.trainer.reset()
            self.editor.show_set(None)
        self._reader.start(self._reading(folder))

    def open_case(self, name: str) -> None:
        self.cases.notice.say("")
        self.editor.notice.say("")
        self._opener.start(self._opening(name))

    def add_outline(
        self, volume: Volume, segmentation: Segmentation, segment_ids: Sequence[str], origin: OutlineOrigin
    ) -> None:
        """Save segments as a case, once the training set has been read."""
        self.editor.hand_over(HandedOutline(volume, segmentation, segment_ids, origin))
        self.refresh()

    def _reading(self, folder: Path | None) -> Work:
        state = SetState()
        if folder is not None and not folder.is_dir():
            state = SetState(problem=_("The training set {folder} is no longer there.").format(folder=folder))
        elif folder is not None:
            state = yield from in_thread(partial(SetState.read, folder, model_folder()))
        another, self._shown_folder = folder != self._shown_folder, folder
        if state.training_set is not None:
            self._logic.work_on(state.training_set)
        self._show(state, another=another)
        if self.editor.handed and state.training_set is None:
            self.cases.show_start()
            self.cases.notice.say(_("Start or open a training set, and the outline will be added to it."))
        if another or state.training_set is None:
            self.steps.open(
                self.editor.box if state.training_set and self.structures.names else self.cases.box
            )

    def _show(self, state: SetState, *, another: bool = False) -> None:
        self.state = state
        self.structures.show_set(state.conventions)
        if another and state.training_set and (named := recall(state.training_set.folder).structures):
            self.structures.set_names(named)
        self.trainer.show_set(state)
        self.cases.show(state, {own.case: own.text for own in self.trainer.findings if not own.expected})
        run = self.trainer.run if self.trainer.running else None
        self.results.show(
            state, measuring=run is not None and run.training is not None and bool(run.job.folds)
        )
        self.editor.box.setEnabled(state.training_set is not None)
        self.editor.show_set(state)

    def _opening(self, name: str) -> Work:
        with self.cases.notice.catching():
            draft, problem = yield from self._logic.opening_case(name, self.structures.names)
            self.cases.select(name)
            self.editor.show_draft(draft)
            if problem:
                self.editor.notice.say(problem, "warning")
            return
        self.steps.open(self.cases.box)

    def _saved(self, draft: Draft, name: str) -> None:
        source = source_of(draft.volume) if draft.is_usable else None
        if self.state.training_set is not None and source and source.weighting:
            folder = self.state.training_set.folder
            remember(folder, weightings=sorted({*recall(folder).weightings, source.weighting}))
        self.trainer.drop_findings(lambda finding: finding.case == name)
        self.trainer.cases_changed()
        self.refresh()

    def _structures_typed(self, earlier: Sequence[str]) -> None:
        draft = self.editor.draft
        if draft is not None and draft.is_usable:
            draft.follow_names(earlier, self.structures.names)
        self.editor.update_soon()

    def _rename(self) -> None:
        self.cases.notice.say("")
        with self.cases.notice.catching():
            if (new := self.structures.ask_new_names()) and self.state.training_set is not None:
                self.editor.finish_saving()
                self.trainer.cancel()
                self._renamer.finish()
                self._renamer.start(self._renaming(self.state.training_set, new))

    def _renaming(self, training_set: TrainingSet, new: Mapping[str, str]) -> Work:
        with self.cases.notice.catching():
            for before, after in new.items():
                yield from in_thread(partial(training_set.rename_structure, before, after))
                self.structures.rename(before, after)
                for draft in Draft.all():
                    draft.rename(before, after)
            self.trainer.cases_changed()
        self.refresh()

    def _step_changed(self) -> None:
        """No tool stays in hand, and no case half saved, while another step is open."""
        if not self._restoring and self.steps.current is not self.editor.box:
            self.editor.tools.put_down()
            self.editor.finish_saving()

    def _scene_closing(self, *_event: object) -> None:
        """Training goes on: users close the scene between patients."""
        self._scene_loading()
        self.editor.notice.say("")

    def _scene_loading(self, *_event: object) -> None:
        self._restoring = True
        self._reader.stop()
        self._opener.stop()
        self.editor.forget()

    def _scene_replaced(self, *_event: object) -> None:
        self._soon.start(0)  # Not at once: the node lists catch up with the scene on this same event.

    def _store(self) -> None:
        training_set, names = self.state.training_set, list(self.structures.names)
        if training_set is not None and names != list(recall(training_set.folder).structures):
            remember(training_set.folder, structures=names)
        if not self._restoring:
            settings = self._logic.getParameterNode()
            with slicer.util.NodeModify(settings):
                settings.SetParameter(_JOB, self.trainer.options.job.to_json())
                self.editor.identity.store(settings)
                self.structures.store(settings)

    def _restore(self) -> None:
        if slicer.mrmlScene.IsImporting() or slicer.mrmlScene.IsClosing():
            return
        settings = self._logic.getParameterNode()
        # A scene without these options, or from a release with others, keeps the present ones.
        with suppress(LookupError, TypeError, ValueError, WeritasError):
            self.trainer.options.show(TrainingJob.from_json(settings.GetParameter(_JOB)))
        self.editor.identity.restore(settings)
        self.structures.restore(settings)
        self._restoring = False
        self.refresh()
