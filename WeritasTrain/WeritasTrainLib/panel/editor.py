"""The second section: it joins the parts that work on the scan in hand, and keeps them in step with it."""

from collections.abc import Callable, Sequence
from functools import partial

import qt
import slicer
from slicer.i18n import tr as _
from WeritasLib.markups import interaction_node
from WeritasLib.screen import ScreenWatcher
from WeritasLib.stepper import single_shot
from WeritasLib.views import show_volume
from WeritasLib.widgets import ACCEPT_KEY, Button, Notice, Steps, row, text_label

from WeritasTrainLib.annotating.draft import Draft, OutlineKind
from WeritasTrainLib.annotating.handed import HandedOutline
from WeritasTrainLib.annotating.saving import obstacle_to_saving
from WeritasTrainLib.annotating.visibility import keep_draft_to_its_scan, watch_screen
from WeritasTrainLib.annotating.watcher import CurveWatcher
from WeritasTrainLib.panel.identity import Identity
from WeritasTrainLib.panel.next_scan import NextScan
from WeritasTrainLib.panel.outline_tools import OutlineTools
from WeritasTrainLib.panel.parts import group
from WeritasTrainLib.panel.saver import Saver
from WeritasTrainLib.panel.situation import Situation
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
        self.handed: HandedOutline | None = None  # until it has been saved
        self._kind: OutlineKind | None = None  # the user's choice, for the next scan
        self._soon = single_shot(self.update)
        self.watcher = CurveWatcher(self.update_soon)
        self.notice = Notice()
        self._saver = Saver(self.notice, trainer, self.update_soon)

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
        handed = self.handed
        if state is not None and handed and handed.in_scene and (another or not handed.tried):
            self._take_handed(handed, state)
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
        self.handed = None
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
        now = Situation(
            draft,
            state,
            obstacle,
            waiting=bool(self.next_scan.others_waiting()),
            opening=self.next_scan.opening,
            saving=self._saver.running,
            learning=self._trainer.running and not self.proposer.model,
        )
        hidden = obstacle or now.awaits_first_model
        self.tools.show(None if hidden else draft, structures, state.conventions.guides, held=now.moving_on)
        self._show_main_action(now)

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

    def hand_over(self, handed: HandedOutline) -> None:
        """The next `show_set` deals with it."""
        self.finish_saving()
        self.handed, self._state = handed, None
        self.identity.choose(handed.volume, keep_phase=True)

    def save(self, *, go_on: bool = True, without: Sequence[str] = ()) -> None:
        """With `go_on`, open the folder's next scan then. `without` names segments that are left out."""
        draft, state = self.draft, self._state
        if draft is None or state is None or self._saver.running:
            return
        self.tools.put_down()
        self.update()
        draft.set_patient(self.identity.patient)
        with self.notice.catching():
            self._saver.start(
                draft, state, self._needed(draft), partial(self._follow_save, draft, go_on, without)
            )
        self.update()

    def _follow_save(self, draft: Draft, go_on: bool, without: Sequence[str], case: str) -> None:
        self.handed = None
        self.next_scan.saved(draft)
        self._saved(draft, case)
        self.notice.say("")
        if go_on and self._entered and draft.queued_as and self.next_scan.others_waiting():
            self.next_scan.open_next()
        elif without:
            text = _("Saved as {case}, without {names}. To keep that too, add it under Structures.")
            self.notice.say(text.format(case=case, names=", ".join(without)))
        else:
            self.notice.say(_("Saved as {case}.").format(case=case), "good")

    def _take_handed(self, handed: HandedOutline, state: SetState) -> None:
        """Save it as a case at once; or, if anything is unclear, leave that to the user."""
        structures = self._structures.names if state.conventions.structures else ()
        structures = structures or self._structures.set_names(list(handed.names.values()))
        doubt = handed.lay_out(state.training_set, state.conventions, structures)
        self.identity.choose(handed.volume, keep_phase=True)
        self.update()
        if state.training_set is not None:
            self.box.collapsed = False
            if doubt:
                self.notice.say(doubt, "warning")
            else:
                self.save(go_on=False, without=handed.left_out())

    def _show_main_action(self, now: Situation) -> None:
        draft, done, proposing = now.draft, now.done, self.proposer.running
        self.advice.setText(_("The model is outlining the scan…") if proposing else now.advice)
        self.advice.setVisible(bool(self.advice.text))
        obstacle = now.obstacle or (_("Wait a moment.") if now.moving_on or proposing else "")
        obstacle = obstacle or (obstacle_to_saving(draft, self._needed(draft)) if draft else "")
        self.save_button.setText(f"{now.save_title} ({ACCEPT_KEY})")
        self.save_button.disable_with_reason(obstacle)
        self.save_button.setVisible(draft is not None)
        self.save_button.set_primary(not done and self.tools.is_enough() and not now.awaits_first_model)
        self._main.setEnabled(not now.saving)
        self.next_scan.offer_next(skipping=draft is not None and not now.case, primary=draft is None or done)
        self.next_scan.folder_button.disable_with_reason("" if now.state.training_set else obstacle)
        self.more_button.setVisible(draft is not None)
        self.more.setVisible(draft is not None and self.more_button.checked)

    @property
    def _usual_kind(self) -> OutlineKind:
        """The user's last choice; or else landmarks, in a set of them."""
        return self._kind or ("landmarks" if self._state and self._state.conventions.guides else "slices")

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
