"""The second section: outline or correct one scan, save it as a case, and go on to the next."""

from collections.abc import Callable, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import OutlineOrigin
from weritas.errors import WeritasError
from WeritasLib.markups import interaction_node
from WeritasLib.screen import ScreenWatcher
from WeritasLib.segments import Segmentation
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.views import show_volume
from WeritasLib.volumes import Volume
from WeritasLib.widgets import ACCEPT_KEY, Button, Notice, Steps, row, text_label

from WeritasTrainLib.annotating.draft import Draft, OutlineKind, segment_names
from WeritasTrainLib.annotating.origin import began_as
from WeritasTrainLib.annotating.saving import obstacle_to_saving, saving
from WeritasTrainLib.annotating.sketch import sketch_of
from WeritasTrainLib.annotating.visibility import keep_draft_to_its_scan, watch_screen
from WeritasTrainLib.annotating.watcher import CurveWatcher
from WeritasTrainLib.panel.identity import Identity
from WeritasTrainLib.panel.next_scan import NextScan
from WeritasTrainLib.panel.outline_tools import OutlineTools
from WeritasTrainLib.panel.parts import group
from WeritasTrainLib.panel.structure_names import StructureNames
from WeritasTrainLib.panel.training import Trainer
from WeritasTrainLib.set_state import SetState


class Editor(slicer.util.VTKObservationMixin):
    """It follows the scene only between `enter` and `leave`.

    `saved` is called with each draft that has become a case, and `chosen` when a choice may have changed.
    """

    def __init__(
        self,
        steps: Steps,
        structures: StructureNames,
        trainer: Trainer,
        saved: Callable[[Draft, str], None],
        chosen: Callable[[], None],
    ) -> None:
        super().__init__()
        self._structures, self._trainer, self._saved, self._chosen = structures, trainer, saved, chosen
        self._state: SetState | None = None  # None while another training set is being read
        self.draft: Draft | None = None
        self._entered = False
        self._handed: tuple[Volume, Segmentation, Sequence[str], OutlineOrigin] | None = None
        self._handed_tried = False  # If so, it waits for a set that suits it.
        self._kind: OutlineKind | None = None  # the user's choice, for the next scan
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self.update)
        self._saver = Stepper()
        self._warned: object = None  # the outline whose fault the user has been told of
        self.watcher = CurveWatcher(self.update_soon)
        self.notice = Notice()

        self.box, form = steps.add(_("2. Outline and correct"))
        self.identity = Identity(form, self.update_soon)
        self.next_scan = NextScan(form, self.notice, self._opened, self.update_soon)
        self.identity.add_beside(self.next_scan.folder_button)
        self.more, more = group(form)
        self.more_button = Button(
            _("More"), _("Outline with landmarks or segments, or give a patient code."), self.update
        )
        self.more_button.setCheckable(True)
        self.more_button.setSizePolicy(qt.QSizePolicy.Maximum, qt.QSizePolicy.Fixed)
        self.identity.add_beside(self.more_button)
        self.kind_choices = {
            "slices": self._choice(_("Slices"), _("Correct a proposal, or draw a few slices."), "slices"),
            "landmarks": self._choice(
                _("Landmarks"), _("Place numbered points round the boundary."), "landmarks"
            ),
            "segments": self._choice(_("Segments"), _("Use segments, as from Segment Editor."), "segments"),
        }
        more.addRow(_("Outline with:"), row(*self.kind_choices.values()))
        self.identity.add_patient_row(more)
        self._screen = ScreenWatcher(self.identity.follow_screen)
        watch_screen()
        self.advice = text_label()
        form.addRow(self.advice)
        self.tools = OutlineTools(form, self.notice, self._structures_of_segments, self.update_soon)
        self.proposer = self.tools.proposer
        self.save_button = Button(
            _("Save"), _("Keep this outline, and let your model learn from it."), self.save, key=ACCEPT_KEY
        )
        self._main = row(self.save_button, self.next_scan.next_button)
        form.addRow(self._main)
        form.addRow(self.notice)

    def show_set(self, state: SetState | None) -> None:
        """None while another one is being read."""
        another = self._state is None or state is None or state.training_set != self._state.training_set
        self._state = state
        if state is not None:
            self.identity.show_set(state.entries, state.conventions)
        due = state is not None and (another or not self._handed_tried)
        if due and self._handed and all(node.GetScene() for node in self._handed[:2]):
            self._add_outline(*self._handed)
        else:
            self.update()

    @property
    def busy(self) -> bool:
        """Whether any work is still under way, but for ranking."""
        parts = self.tools, self.next_scan, self.watcher.preview
        waiting = self._soon.isActive() or self._screen.pending
        return waiting or self._saver.running or any(part.busy for part in parts)

    def enter(self) -> None:
        self._entered = True
        self.update_soon()

    def leave(self) -> None:
        """Stop drawing and proposing, and take the curves out of the views."""
        self._entered = False
        self.forget()
        self.watcher.update(None)

    def close(self) -> None:
        self.leave()
        self.next_scan.stop()
        self._screen.close()

    def forget(self) -> None:
        """Let go of every node, as when the scene closes. A case that is being saved is saved whole."""
        self.finish_saving()
        self._handed = None
        self.next_scan.let_go()
        self._turn_to(None)
        self.watcher.release()
        self.removeObservers()
        self._soon.stop()

    def finish_saving(self) -> None:
        self._saver.finish()

    def update_soon(self, delay: float = 0) -> None:
        """A later call puts a delayed update off, but never a prompt one."""
        if self._entered and not (self._soon.isActive() and self._soon.interval == 0):
            self._soon.start(round(1000 * delay))

    def update(self) -> None:
        """Bring the section and the views up to date with the scene."""
        if not self._entered or slicer.mrmlScene.IsBatchProcessing():
            self._soon.stop()
            self.update_soon(0.1)
            return
        state, structures = self._state or SetState(), self._structures.names
        self.proposer.choose_model(state, structures)
        drawing = self.draft is not None and self.draft.is_usable and self.draft.has_unsaved_curves
        volume, no_scan = self.identity.usable_volume(self.proposer.card, follow_new=not drawing)
        kind = self._usual_kind
        self._turn_to(Draft.of(volume, kind) if volume and state.training_set else None)
        self._observe()
        draft = self.draft
        self.identity.show(draft)
        self._chosen()
        with self.notice.catching():
            if problem := self.watcher.update(draft):
                self.notice.say(problem, "warning")
        if draft is not None:
            keep_draft_to_its_scan(draft)
        if self._state is not None:
            model, card = self.proposer.model, self.proposer.card
            self.next_scan.show(state.training_set, draft, model, card, settled=not self._trainer.running)
        self.kind_choices[draft.kind if draft else kind].setChecked(True)

        obstacle = no_scan or ("" if structures else _("Name the structure to outline first."))
        if state.training_set is None:
            obstacle = _("Start or open a training set first.")
        moving_on = self._saver.running or self.next_scan.opening
        hidden = obstacle or self._awaits_first_model(draft)
        self.tools.show(None if hidden else draft, structures, state.conventions.guides, held=moving_on)
        self._show_main_action(obstacle, moving_on)

    def show_draft(self, draft: Draft) -> None:
        """Turn to a draft, with its outline in the views."""
        self.box.collapsed = False
        if not draft.outlined:
            draft.use(self._usual_kind)
        self.identity.choose(draft.volume)
        self._structures.set_names([*self._structures.names, *sorted(draft.outlined)])
        self.update()
        draft.show_own_segments()
        draft.show_in_views()

    def hand_over(
        self, volume: Volume, segmentation: Segmentation, segment_ids: Sequence[str], origin: OutlineOrigin
    ) -> None:
        """Take an outline from another module. The next `show_set` deals with it."""
        self.finish_saving()
        self._handed, self._handed_tried = (volume, segmentation, segment_ids, origin), False
        self._state = None
        self.identity.choose(volume, keep_phase=True)

    def _add_outline(
        self, volume: Volume, segmentation: Segmentation, segment_ids: Sequence[str], origin: OutlineOrigin
    ) -> None:
        """Save segments as a case at once; or, if anything is unclear, lay them out for the user to save."""
        names = {key: name for key, name in segment_names(segmentation).items() if key in segment_ids}
        state = self._state or SetState()
        structures = self._structures.names if state.conventions.structures else ()
        structures = structures or self._structures.set_names(list(names.values()))
        draft = Draft.of(volume)
        case = draft.case_in(state.training_set) if state.training_set else ""
        replaces = case and (draft.kind == "landmarks" or draft.segmentation is not segmentation)
        # By name only: a prostate must not slip into a set of breasts that happens to be open.
        draft.match_segments(segmentation, names, structures, lone=False)
        if draft.segments:
            began_as(draft, origin)
        self.identity.choose(volume, keep_phase=True)
        self._handed_tried = True
        self.update()
        if state.training_set is None:
            return
        self.box.collapsed = False
        if obstacle_to_saving(draft, self._needed(draft)):
            text = _(
                "This training set outlines {wanted}, not {found}. Match the segments, or open another set."
            )
            self.notice.say(
                text.format(wanted=", ".join(structures), found=", ".join(names.values())), "warning"
            )
        elif replaces:
            text = _("This scan is {case} already, with another outline. Save only if this one is better.")
            self.notice.say(text.format(case=case), "warning")
        else:
            self.save(
                go_on=False, without=[n for key, n in names.items() if key not in draft.segments.values()]
            )

    @property
    def outline_waits(self) -> bool:
        """Whether one that was handed over has yet to be saved."""
        return self._handed is not None

    def save(self, *, go_on: bool = True, without: Sequence[str] = ()) -> None:
        """With `go_on`, open the folder's next scan then. `without` names segments that are left out."""
        draft = self.draft
        if draft is None or self._saver.running:
            return
        self.tools.put_down()
        self.update()
        structures = self._needed(draft)
        with self.notice.catching():
            if obstacle := obstacle_to_saving(draft, structures):
                raise WeritasError(obstacle)
            abrupt = [n for n in structures if draft.kind == "landmarks" and draft.landmarks.abrupt_ends(n)]
            if all(_ends_there(draft, name) for name in abrupt):
                draft.set_patient(self.identity.patient)
                self._saver.start(self._saving(draft, structures, bool(abrupt), go_on, without))
                self.update()

    def _saving(
        self, draft: Draft, structures: Sequence[str], flat_ends: bool, go_on: bool, without: Sequence[str]
    ) -> Work:
        state = self._state or SetState()
        training_set, known = state.training_set, state.conventions.structures
        with self.notice.catching():
            if training_set is not None and draft.is_usable:
                if fault := (yield from in_thread(sketch_of(draft, structures).fault)):
                    warned, self._warned = self._warned, (draft, draft.state())
                    if warned != self._warned:
                        text = _("{fault}. Draw a slice near each end; or, if it is right, save again.")
                        raise WeritasError(text.format(fault=fault))
                if draft.case_in(training_set):
                    self._trainer.cancel()  # It must not read a case that changes under it.
                added = [name for name in structures if known and name not in known]
                name = yield from saving(
                    draft, training_set, structures, added=added, flat_ends=flat_ends or bool(fault)
                )
                self._handed = None
                self.next_scan.saved(draft, training_set)
                self._saved(draft, name)
                self.notice.say("")
                if go_on and self._entered and draft.queued_as and self.next_scan.others_waiting():
                    self.next_scan.open_next()
                elif without:
                    text = _("Saved as {case}, without {names}. To keep that too, add it under Structures.")
                    self.notice.say(text.format(case=name, names=", ".join(without)))
                else:
                    self.notice.say(_("Saved as {case}.").format(case=name), "good")
        self.update_soon()

    def _show_main_action(self, obstacle: str, moving_on: bool) -> None:
        draft, training_set = self.draft, self._state and self._state.training_set
        case = draft.case_in(training_set) if draft and training_set else ""
        no_scan = training_set is not None and draft is None
        waiting = bool(self.next_scan.others_waiting())
        done = bool(case) and draft is not None and not draft.has_unsaved_work
        if self.proposer.running:
            advice = _("The model is outlining the scan…")
        elif self._saver.running:
            advice = _("Saving…")
        elif no_scan and not (waiting or moving_on):
            advice = _("Choose a folder of scans, or load one scan with Slicer's Add Data or DICOM module.")
        elif done and not (waiting or moving_on):
            advice = _("Load the next scan, or choose a folder of them.")
        elif self._awaits_first_model(draft):
            advice = _("A proposal follows in a few seconds, once your model has learned.")
        else:
            advice = "" if no_scan else obstacle
        self.advice.setText(advice)
        self.advice.setVisible(bool(advice))

        title = _("Accept") if draft and draft.proposal else _("Save")
        if case:
            title = _("Save changes to {case}").format(case=case.replace("&", "&&"))
        elif draft and draft.queued_as and waiting:
            title = _("Accept and go on") if draft.proposal else _("Save and go on")
        self.save_button.setText(f"{title} ({ACCEPT_KEY})")
        if moving_on or self.proposer.running:
            obstacle = obstacle or _("Wait a moment.")
        obstacle = obstacle or (obstacle_to_saving(draft, self._needed(draft)) if draft else "")
        self.save_button.disable_with_reason(obstacle)
        self.save_button.setVisible(draft is not None)
        self.save_button.set_primary(
            not done and self.tools.is_enough() and not self._awaits_first_model(draft)
        )
        self._main.setEnabled(not self._saver.running)
        self.next_scan.offer_next(skipping=draft is not None and not case, primary=draft is None or done)
        self.next_scan.folder_button.disable_with_reason("" if training_set else obstacle)
        self.more_button.setVisible(draft is not None)
        self.more.setVisible(draft is not None and self.more_button.checked)

    @property
    def _usual_kind(self) -> OutlineKind:
        """The user's last choice; or else landmarks, in a set of them."""
        return self._kind or ("landmarks" if self._state and self._state.conventions.guides else "slices")

    def _awaits_first_model(self, draft: Draft | None) -> bool:
        blank = draft is not None and draft.kind == "slices" and not (draft.curves() or draft.segments)
        return blank and self._trainer.running and not self.proposer.model

    def _needed(self, draft: Draft) -> list[str]:
        return (self._state or SetState()).conventions.needed(self._structures.names, draft.outlined)

    def _opened(self, draft: Draft | None) -> None:
        """Turn to a folder's scan."""
        self._turn_to(None)
        if draft is not None and not draft.outlined:
            draft.use(self._usual_kind)
        self.identity.choose(draft.volume if draft else None)
        self.update_soon()

    def _choice(self, text: str, tip: str, kind: OutlineKind) -> qt.QRadioButton:
        def choose() -> None:
            self.tools.let_go()
            self._kind = kind
            if self.draft is not None:
                self.draft.use(kind)
                self.draft.show_own_segments()
            self.update()

        button = qt.QRadioButton(text)
        button.setToolTip(tip)
        button.connect("clicked()", choose)
        return button

    def _structures_of_segments(self, names: list[str]) -> Sequence[str]:
        return self._structures.names or self._structures.set_names(names)

    def _turn_to(self, draft: Draft | None) -> None:
        if draft != self.draft:
            self.tools.let_go()
            self.removeObservers()
            earlier, self.draft = self.draft, draft
            if draft is not None:
                if earlier is not None or draft.lost_landmarks:
                    self.notice.say(_warning_on_turning(earlier, draft), "warning")
                draft.show_own_segments()
                show_volume(draft.volume)

    def _observe(self) -> None:
        scene, interaction = slicer.mrmlScene, interaction_node()
        events = [
            (scene, scene.NodeAddedEvent),
            (scene, scene.NodeRemovedEvent),
            (interaction, interaction.InteractionModeChangedEvent),
        ]
        if self.draft is not None:
            events.append((self.draft.volume, self.draft.volume.ImageDataModifiedEvent))  # Another phase.
        events += [(node, "ModifiedEvent") for node in slicer.util.getNodesByClass("vtkMRMLSliceNode")]
        for subject, event in events:
            if not self.hasObserver(subject, event, self._scene_changed):
                self.addObserver(subject, event, self._scene_changed)

    def _scene_changed(self, *_event: object) -> None:
        self.update_soon()


def _warning_on_turning(earlier: Draft | None, draft: Draft) -> str:
    if draft.lost_landmarks:
        return _(
            "This scene lacks some of the scan's landmarks: Weritas 0.1.0 saved them all in one file. "
            "If you saved the case, the training set has them whole. Open it from the list."
        )
    if earlier is not None and earlier.is_usable and earlier.has_unsaved_curves:
        text = _("What you drew on '{scan}' is not saved yet. Choose that scan again to go on with it.")
        return text.format(scan=earlier.volume.GetName())
    return ""


def _ends_there(draft: Draft, structure: str) -> bool:
    """Ask about a large first or last outline: the slices beyond it will count as empty."""
    ends = draft.landmarks.abrupt_ends(structure)
    question = _(
        "The outline of {structure} is still large on slice {slices}, where it stops. "
        "The slices beyond will count as outside it.\n\nDoes it really end there?"
    )
    words = {"structure": structure, "slices": _(" and ").join(map(str, ends))}
    return slicer.util.confirmYesNoDisplay(question.format(**words))
