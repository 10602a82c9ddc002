"""The second section: outline one scan, and save it as a case."""

from collections.abc import Callable, Collection, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from weritas.cases import OutlineOrigin
from weritas.errors import OrganNotFound, WeritasError
from weritas.fitting.fit import Fit
from weritas.formats.training_set import Entry, TrainingSet
from weritas.geometry.boxes import bounding_box
from WeritasLib.markups import interaction_node
from WeritasLib.outlining.models import model_named
from WeritasLib.segments import Segmentation, read_mask
from WeritasLib.stepper import Stepper, Work
from WeritasLib.views import show_point, show_volume
from WeritasLib.volumes import Volume, grid_of, scan_from_volume
from WeritasLib.widgets import Button, Notice, row, section

from WeritasTrainLib.annotating.conventions import Conventions
from WeritasTrainLib.annotating.draft import Draft, Source
from WeritasTrainLib.annotating.proposal import propose
from WeritasTrainLib.annotating.watcher import Watcher
from WeritasTrainLib.panel.identity import Identity
from WeritasTrainLib.panel.landmark_tools import LandmarkTools
from WeritasTrainLib.panel.segment_tools import SegmentTools, names_by_id, segments_for
from WeritasTrainLib.running.history import Training


class Editor(slicer.util.VTKObservationMixin):
    """It follows the scene only between `enter` and `leave`.

    `saved` is called with the name of each case, and `chosen` when a choice may have changed.

    Attributes:
        training: the newest, whose model proposes outlines.
        in_use: the cases that a running training reads, which must not change under it.
    """

    def __init__(self, layout: qt.QLayout, saved: Callable[[str], None], chosen: Callable[[], None]) -> None:
        super().__init__()
        self._saved, self._chosen = saved, chosen
        self._set: TrainingSet | None = None
        self._conventions = Conventions()
        self.training: Training | None = None
        self.in_use: Collection[str] = ()
        self.draft: Draft | None = None
        self._entered = False
        self._handed: tuple[Volume, Segmentation, Sequence[str]] | None = None  # waits for a suitable set
        self._proposer = Stepper()
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self.update)
        self.watcher = Watcher(self.update_soon)
        self.notice = Notice()

        self.box, form = section(layout, _("2. Outline a case"))
        self.identity = Identity(form, self.update_soon)
        self.landmarks_choice = self._choice(
            _("Landmarks"), _("Place points round the boundary."), "landmarks"
        )
        self.segments_choice = self._choice(
            _("Segments"), _("Use segments, as from Segment Editor."), "segments"
        )
        form.addRow(_("Outline with:"), row(self.landmarks_choice, self.segments_choice))
        self.propose_button = Button(
            _("Propose an outline"),
            _("Let your latest model outline this scan, for you to correct."),
            self._propose,
        )
        form.addRow(self.propose_button)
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
        return self._proposer.running or self._soon.isActive()

    def enter(self) -> None:
        self._entered = True
        self.update_soon()

    def leave(self) -> None:
        """Stop placing and proposing, and take the landmarks out of the views."""
        self._entered = False
        self.forget()
        self.removeObservers()
        self.watcher.update(None)

    def forget(self) -> None:
        """Let go of every node, as when the scene closes."""
        self._handed = None
        self._turn_to(None)
        self.watcher.release()
        self._soon.stop()

    def update_soon(self, delay: float = 0) -> None:
        """A later call puts a delayed update off, but never a prompt one."""
        if self._entered and not (self._soon.isActive() and self._soon.interval == 0):
            self._soon.start(round(1000 * delay))

    def update(self) -> None:
        """Bring the section and the views up to date with the scene."""
        if not self._entered or slicer.mrmlScene.IsBatchProcessing():
            return
        self._observe()
        busy = self.draft is not None and self.draft.volume is not None and self.draft.has_unsaved_landmarks
        volume, lack = self.identity.usable_volume(follow_new=not busy)
        self._turn_to(Draft.of(volume) if volume and self._set else None)
        draft, structures = self.draft, self.identity.structures
        self.identity.show(draft)
        self._chosen()
        with self.notice.catching():
            if problem := self.watcher.update(draft):
                self.notice.say(problem, "warning")
        if self._set is None:
            lack = _("Create or open a training set first.")
        elif self._proposer.running:
            lack = _("The model is outlining the scan.")
        source = draft.source if draft else "landmarks"
        (self.landmarks_choice if source == "landmarks" else self.segments_choice).setChecked(True)
        self.landmarks.box.setVisible(source == "landmarks")
        self.segments.box.setVisible(source == "segments")
        unnamed = "" if structures else _("Name the structure to outline first.")
        self.landmarks.show(draft, structures, self._conventions.guides, lack or unnamed)
        self.segments.show(draft, structures)

        case = draft.case_in(self._set) if draft and self._set else ""
        self.save_button.setText(
            _("Save changes to {case}").format(case=case.replace("&", "&&")) if case else _("Save case")
        )
        self.save_button.lacks(lack or self._obstacle())
        self.propose_button.setVisible(self.training is not None)
        outlined = draft is not None and source == "landmarks" and bool(draft.landmarks.curves())
        self.propose_button.lacks(
            lack or unnamed or (_("This scan has landmarks already.") if outlined else "")
        )

    def show_draft(self, draft: Draft) -> None:
        """Turn to a draft, with the middle of its outline in the views."""
        self.box.collapsed = False
        self.identity.choose(draft.volume)
        self.update()
        if draft.source == "landmarks" and (outlines := draft.landmarks.outlines()):
            show_point(draft.volume, outlines[len(outlines) // 2].points.mean(axis=0))
        elif draft.source == "segments" and draft.segmentation and draft.segments:
            mask = read_mask(draft.segmentation, next(iter(draft.segments.values())), draft.volume)
            if box := bounding_box(mask):
                show_point(
                    draft.volume, grid_of(draft.volume).to_ras([(s.start + s.stop - 1) / 2 for s in box])
                )

    def add_outline(
        self,
        volume: Volume,
        segmentation: Segmentation,
        segment_ids: Sequence[str],
        origin: OutlineOrigin | None = None,
    ) -> None:
        """Save segments as a case at once; or, if anything is unclear, lay them out for the user to save."""
        names = {key: name for key, name in names_by_id(segmentation).items() if key in segment_ids}
        structures = self._conventions.structures or self.identity.set_structures(list(names.values()))
        draft = Draft.of(volume)
        # By name only: a prostate must not slip into a set of breasts that happens to be open.
        draft.choose_segments(segmentation, segments_for(structures, names, lone=False))
        if origin and draft.segments:
            draft.began_as(origin)
        self.identity.choose(volume, keep_phase=True)
        self.box.collapsed = False
        self.update()
        self._handed = volume, segmentation, segment_ids
        if self._set is None:
            self.notice.say(_("Create or open a training set above, and the outline will be added to it."))
        elif draft.lacks(structures):
            text = _(
                "This training set outlines {wanted}, not {found}. Match the segments, or open another set."
            )
            self.notice.say(
                text.format(wanted=", ".join(structures), found=", ".join(names.values())), "warning"
            )
        else:
            self.save()

    def save(self) -> None:
        draft, structures = self.draft, self.identity.structures
        if draft is None or self._set is None:
            return
        with self.notice.catching():
            if obstacle := self._obstacle():
                raise WeritasError(obstacle)
            if draft.source == "landmarks" and not all(_ends_there(draft, name) for name in structures):
                return
            draft.set_patient(self.identity.patient)
            with slicer.util.WaitCursor():
                name = draft.save(self._set, structures)
            self._handed = None
            self._saved(name)
            text = _("Saved as {case}. Load or choose the next scan, or train.")
            self.notice.say(text.format(case=name), "good")

    def _obstacle(self) -> str:
        if self.draft is None or self._set is None:
            return ""
        if self.draft.case_in(self._set) in self.in_use:
            return _("Training is reading this case. Wait until it ends, or cancel it.")
        return self.draft.lacks(self.identity.structures)

    def _choice(self, text: str, tip: str, source: Source) -> qt.QRadioButton:
        def choose() -> None:
            self.landmarks.stop()
            self._proposer.stop()
            if self.draft is not None:
                self.draft.use(source)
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
            self._proposer.stop()
            self.draft = draft
            if draft is not None:
                self.notice.say("")
                show_volume(draft.volume)

    def _observe(self) -> None:
        scene, interaction = slicer.mrmlScene, interaction_node()
        events = [
            (scene, scene.NodeAddedEvent),
            (scene, scene.NodeRemovedEvent),
            (scene, scene.EndBatchProcessEvent),
        ]
        events.append((interaction, interaction.InteractionModeChangedEvent))
        events += [(node, "ModifiedEvent") for node in slicer.util.getNodesByClass("vtkMRMLSliceNode")]
        for subject, event in events:
            if not self.hasObserver(subject, event, self._scene_changed):
                self.addObserver(subject, event, self._scene_changed)

    def _scene_changed(self, *_event: object) -> None:
        self.update_soon()

    def _propose(self) -> None:
        if self.draft is not None and self.training is not None:
            self.notice.say("")
            self._proposer.start(self._proposing(self.draft, self.training))
            self.update()

    def _proposing(self, draft: Draft, training: Training) -> Work:
        try:
            with self.notice.catching():
                try:
                    fit = Fit(scan_from_volume(draft.volume), model_named(training.model))
                    for _step in fit.steps():
                        yield None
                except OrganNotFound:
                    raise WeritasError(
                        _("The model did not find the structure. Outline this scan yourself.")
                    ) from None
                if draft.volume is not None:
                    propose(
                        draft,
                        fit.result(),
                        {name: self.landmarks.guide(name) for name in self.identity.structures},
                    )
                    self.show_draft(draft)
                    self.notice.say(_("Check every slice, correct what is off, and save."))
        finally:
            self.update_soon()


def _ends_there(draft: Draft, structure: str) -> bool:
    """Ask about a large first or last outline: the slices beyond it will count as empty."""
    ends = draft.landmarks.abrupt_ends(structure)
    question = _(
        "The outline of {structure} is still large on slice {slices}, where it stops. "
        "The slices beyond will count as outside it.\n\nDoes it really end there?"
    )
    words = {"structure": structure, "slices": _(" and ").join(map(str, ends))}
    return not ends or slicer.util.confirmYesNoDisplay(question.format(**words))
