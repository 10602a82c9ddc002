"""The second section: outline one scan, and save it as a case."""

from collections.abc import Callable, Collection, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import OutlineOrigin
from weritas.datasets import Entry, TrainingSet
from weritas.errors import WeritasError
from WeritasLib.markups import interaction_node
from WeritasLib.screen import ScreenWatcher
from WeritasLib.segments import Segmentation
from WeritasLib.views import show_point, show_volume
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Button, Notice, row, section

from WeritasTrainLib.annotating.conventions import Conventions
from WeritasTrainLib.annotating.draft import Draft, OutlineKind, segment_names
from WeritasTrainLib.annotating.visibility import keep_draft_to_its_scan, watch_screen
from WeritasTrainLib.annotating.watcher import LandmarkWatcher
from WeritasTrainLib.panel.identity import Identity
from WeritasTrainLib.panel.landmark_tools import LandmarkTools
from WeritasTrainLib.panel.proposer import Proposer
from WeritasTrainLib.panel.segment_tools import SegmentTools


class Editor(slicer.util.VTKObservationMixin):
    """It follows the scene only between `enter` and `leave`.

    `saved` is called with the name of each case, and `chosen` when a choice may have changed.

    Attributes:
        in_use: the cases that a running training reads, which must not change under it.
    """

    def __init__(self, layout: qt.QLayout, saved: Callable[[str], None], chosen: Callable[[], None]) -> None:
        super().__init__()
        self._saved, self._chosen = saved, chosen
        self._set: TrainingSet | None = None
        self._conventions = Conventions()
        self.in_use: Collection[str] = ()
        self.draft: Draft | None = None
        self._entered = False
        self._handed: tuple[Volume, Segmentation, Sequence[str]] | None = None  # waits for a suitable set
        self._kind: OutlineKind = "landmarks"  # for the next scan
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self.update)
        self.watcher = LandmarkWatcher(self.update_soon)
        self.notice = Notice()

        self.box, form = section(layout, _("2. Outline a case"))
        self.identity = Identity(form, self.update_soon)
        self._screen = ScreenWatcher(self.identity.follow_screen)
        watch_screen()
        self.landmarks_choice = self._choice(
            _("Landmarks"), _("Place points round the boundary."), "landmarks"
        )
        self.segments_choice = self._choice(
            _("Segments"), _("Use segments, as from Segment Editor."), "segments"
        )
        form.addRow(_("Outline with:"), row(self.landmarks_choice, self.segments_choice))
        self.proposer = Proposer(form, self.notice, self.update_soon, self.show_draft)
        self.landmarks = LandmarkTools(form, self.notice, self.update)
        self.segments = SegmentTools(form, self._structures_of_segments, self.update_soon)
        self.save_button = Button(_("Save case"), _("Write it to the training set."), self.save, primary=True)
        form.addRow(self.save_button)
        form.addRow(self.notice)

    def show_set(
        self, training_set: TrainingSet | None, entries: Sequence[Entry], conventions: Conventions
    ) -> None:
        another = training_set != self._set
        if another:
            self.notice.say("")
        self._set, self._conventions = training_set, conventions
        self.identity.show_set(entries, conventions)
        self.update()
        if another and self._handed and all(node.GetScene() for node in self._handed[:2]):
            self.add_outline(*self._handed)

    @property
    def busy(self) -> bool:
        """Whether any work is still under way."""
        return self.proposer.running or self._soon.isActive() or self._screen.pending

    def enter(self) -> None:
        self._entered = True
        self.update_soon()

    def leave(self) -> None:
        """Stop placing and proposing, and take the landmarks out of the views."""
        self._entered = False
        self.forget()
        self.watcher.update(None)

    def close(self) -> None:
        self.leave()
        self._screen.close()

    def forget(self) -> None:
        """Let go of every node, as when the scene closes."""
        self._handed = None
        self._turn_to(None)
        self.watcher.release()
        self.removeObservers()
        self._soon.stop()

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
        busy = self.draft is not None and self.draft.volume is not None and self.draft.has_unsaved_landmarks
        volume, obstacle = self.identity.usable_volume(self.proposer.card, follow_new=not busy)
        self._turn_to(Draft.of(volume, self._kind) if volume and self._set else None)
        self._observe()
        draft, structures = self.draft, self.identity.structures
        self.identity.show(draft)
        self._chosen()
        with self.notice.catching():
            if problem := self.watcher.update(draft):
                self.notice.say(problem, "warning")
        if draft is not None:
            keep_draft_to_its_scan(draft)
        if self._set is None:
            obstacle = _("Create or open a training set first.")
        elif self.proposer.running:
            obstacle = _("The model is outlining the scan.")
        kind = draft.kind if draft else self._kind
        (self.landmarks_choice if kind == "landmarks" else self.segments_choice).setChecked(True)
        self.landmarks.box.setVisible(kind == "landmarks")
        self.segments.box.setVisible(kind == "segments")
        unnamed = "" if structures else _("Name the structure to outline first.")
        self.landmarks.show(draft, structures, self._conventions.guides, obstacle or unnamed)
        self.segments.show(draft, structures)

        case = draft.case_in(self._set) if draft and self._set else ""
        self.save_button.setText(
            _("Save changes to {case}").format(case=case.replace("&", "&&")) if case else _("Save case")
        )
        self.save_button.disable_with_reason(obstacle or self._obstacle())
        guides = {name: self.landmarks.guide(name) for name in structures}
        self.proposer.show(draft, guides, self._conventions, obstacle or unnamed)

    def show_draft(self, draft: Draft) -> None:
        """Turn to a draft, with the middle of its outline in the views."""
        self.box.collapsed = False
        self.identity.choose(draft.volume)
        self.identity.set_structures([*self.identity.structures, *sorted(draft.outlined)])
        self.update()
        draft.show_own_segments()
        if (middle := draft.middle()) is not None:
            show_point(draft.volume, middle)

    def add_outline(
        self,
        volume: Volume,
        segmentation: Segmentation,
        segment_ids: Sequence[str],
        origin: OutlineOrigin | None = None,
    ) -> None:
        """Save segments as a case at once; or, if anything is unclear, lay them out for the user to save."""
        names = {key: name for key, name in segment_names(segmentation).items() if key in segment_ids}
        structures = self.identity.structures if self._conventions.structures else ()
        structures = structures or self.identity.set_structures(list(names.values()))
        draft = Draft.of(volume)
        case = draft.case_in(self._set) if self._set else ""
        replaces = case and (draft.kind != "segments" or draft.segmentation is not segmentation)
        # By name only: a prostate must not slip into a set of breasts that happens to be open.
        draft.match_segments(segmentation, names, structures, lone=False)
        if origin and draft.segments:
            draft.began_as(origin)
        self.identity.choose(volume, keep_phase=True)
        self.box.collapsed = False
        self.update()
        self._handed = volume, segmentation, segment_ids
        if self._set is None:
            self.notice.say(_("Create or open a training set above, and the outline will be added to it."))
        elif draft.obstacle_to_saving(self._needed(draft)):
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
            self.save()
            left_out = [name for key, name in names.items() if key not in draft.segments.values()]
            if left_out and self._handed is None:
                text = _("Saved without {names}. To keep that too, add it under Structure and save again.")
                self.notice.say(text.format(names=", ".join(left_out)))

    def save(self) -> None:
        draft = self.draft
        if draft is None or self._set is None:
            return
        structures = self._needed(draft)
        with self.notice.catching():
            if obstacle := self._obstacle():
                raise WeritasError(obstacle)
            abrupt = [n for n in structures if draft.kind == "landmarks" and draft.landmarks.abrupt_ends(n)]
            if not all(_ends_there(draft, name) for name in abrupt):
                return
            draft.set_patient(self.identity.patient)
            with slicer.util.WaitCursor():
                name = draft.save(self._set, structures, flat_ends=bool(abrupt))
            self._handed = None
            self._saved(name)
            text = _("Saved as {case}. Load or choose the next scan, or train.")
            self.notice.say(text.format(case=name), "good")

    def _obstacle(self) -> str:
        if self.draft is None or self._set is None:
            return ""
        if self.draft.case_in(self._set) in self.in_use:
            return _("Training is reading this case. Wait until it ends, or cancel it.")
        return self.draft.obstacle_to_saving(self._needed(self.draft))

    def _needed(self, draft: Draft) -> list[str]:
        return self._conventions.needed(self.identity.structures, draft.outlined)

    def _choice(self, text: str, tip: str, kind: OutlineKind) -> qt.QRadioButton:
        def choose() -> None:
            self.landmarks.stop()
            self.proposer.stop()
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
        return self.identity.structures or self.identity.set_structures(names)

    def _turn_to(self, draft: Draft | None) -> None:
        if draft != self.draft:
            self.landmarks.stop()
            self.proposer.stop()
            self.removeObservers()
            earlier, self.draft = self.draft, draft
            if draft is not None:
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
    if earlier is not None and earlier.volume is not None and earlier.has_unsaved_landmarks:
        text = _("The landmarks on '{scan}' are not saved yet. Choose that scan again to go on with them.")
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
