"""The model's proposal for the scan in hand: making it, improving it, and putting it away."""

from collections.abc import Callable, Mapping, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import Card, Structure
from weritas.errors import OrganNotFound
from weritas.geometry import Grid
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.stepper import Stepper, Work
from WeritasLib.views import slice_logics
from WeritasLib.volumes import grid_of
from WeritasLib.widgets import REJECT_KEY, Button, Notice, row

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.guide import Guide
from WeritasTrainLib.annotating.proposal import (
    fitting,
    outlined_by,
    proposing_landmarks,
    refitting,
    take_proposal,
)
from WeritasTrainLib.running.ready import counterparts, ready_card, ready_model_for
from WeritasTrainLib.set_state import SetState


class Proposer:
    """A blank scan gets a proposal by itself. One that the user has touched changes only at their word.

    `changed` has to call `show`.

    Attributes:
        model: the set's newest, or else a ready one that outlines its structures; empty if there is neither.
        card: that model's.
    """

    def __init__(self, form: qt.QFormLayout, notice: Notice, changed: Callable[[], None]) -> None:
        self._notice, self._changed = notice, changed
        self._stepper = Stepper()
        self._draft: Draft | None = None
        self._guides: Mapping[str, Guide] = {}
        self.model, self._ready = "", False
        self.card: Card | None = None
        self._wanted: dict[str, Structure] = {}
        self._tried: object = None
        self._views_then: object = None
        self.button = Button(
            _("Propose an outline"), _("Let the model outline this scan, for you to correct."), self._propose
        )
        self.improve_button = Button(
            _("Update proposal"),
            _("Your model has learned more. Your corrections stay, and Undo goes back."),
            self._improve,
        )
        self.discard_button = Button(
            _("Draw it myself"),
            _("Remove the proposal, and draw a few slices."),
            self._discard,
            key=REJECT_KEY,
        )
        self._row = row(self.improve_button, self.button, self.discard_button)
        form.addRow(self._row)

    @property
    def running(self) -> bool:
        return self._stepper.running

    def choose_model(self, state: SetState, structures: Sequence[str]) -> None:
        """The set's own, unless a ready one knows more of the structures, such as zones just added."""
        self.model, self.card, self._wanted, self._ready = "", None, {}, False
        if state.training and state.card and (own := outlined_by(structures, state.card.structures)):
            self.model, self.card, self._wanted = str(state.training.model), state.card, own
        ready = ready_model_for(structures)
        if ready and len(known := counterparts(structures, ready_card(ready).structures)) > len(self._wanted):
            self.model, self.card, self._wanted, self._ready = ready, ready_card(ready), known, True

    def show(self, draft: Draft | None, guides: Mapping[str, Guide], *, in_hand: bool) -> None:
        """`guides` has one for each structure. `in_hand` says that a tool for correcting is in use."""
        self._draft, self._guides = draft, guides
        if draft is None or self.running:
            self._row.hide()
            return
        able, proposal = self._suits(grid_of(draft.volume)), draft.proposal
        worked_on = {*draft.outlined, *(curve.structure for curve in draft.curves())}
        begun = draft.kind == "segments" or bool(worked_on & {*self._wanted})
        better = able and not (self._ready or draft.was_saved)
        outdated = better and proposal is not None and proposal.record.model != self.model
        if self._tried != (draft, self.model):
            if able and not begun and draft.kind == "slices" and not draft.declined:
                if not self._adopt(draft):
                    self._propose()
                return
            unseen = not in_hand and self._views_then == _views()
            if outdated and unseen and proposal is not None and proposal.is_untouched():
                self._propose()
                return
        # Which voxels are the user's paint can be told only against the model that they painted over.
        improvable = outdated and proposal is not None and not any(map(proposal.is_painted, proposal.parts))
        self.button.setVisible(able and not begun)
        self.improve_button.setVisible(improvable)
        self.discard_button.setVisible(proposal is not None)
        self._row.setVisible((able and not begun) or proposal is not None)

    def stop(self) -> None:
        if self.running:
            self._tried = None
        self._stepper.stop()

    def _suits(self, grid: Grid) -> bool:
        card = self.card
        return card is not None and (card.dimensions, card.unit) == (grid.dimensions, grid.unit)

    def _adopt(self, draft: Draft) -> bool:
        """Go on with an outline that Weritas Segment made of this scan, if there is one."""
        for outline in reversed(SceneOutline.all(draft.volume)):
            if wanted := counterparts(list(self._guides), [part.structure for part in outline.parts]):
                take_proposal(draft, outline, wanted)
                self._changed()
                return True
        return False

    def _propose(self) -> None:
        if (draft := self._draft) is not None:
            self._start(self._proposing(draft, self.model, self._wanted))

    def _improve(self) -> None:
        draft = self._draft
        if draft is not None and (proposal := draft.proposal) is not None:
            if proposal.is_untouched():
                self._propose()
            else:
                self._start(refitting(proposal, self.model))

    def _discard(self) -> None:
        draft = self._draft
        if draft is None or (proposal := draft.proposal) is None:
            return
        question = _("Remove the proposal, with your corrections of it?")
        if proposal.is_untouched() or slicer.util.confirmOkCancelDisplay(question):
            self._notice.say("")
            draft.decline_proposal()
            self._changed()

    def _start(self, work: Work) -> None:
        self._tried = self._draft, self.model
        self._row.hide()
        self._stepper.start(self._reporting(work))
        self._changed()

    def _reporting(self, work: Work) -> Work:
        if self._draft is None or not self._draft.is_usable:
            return
        who = _("The ready model") if self._ready else _("Your model")
        with self._notice.catching():
            try:
                yield from work
            except OrganNotFound as refusal:
                text = _("{model} has no proposal. {reason}")
                self._notice.say(text.format(model=who, reason=refusal.reason))
        self._changed()

    def _proposing(self, draft: Draft, model: str, wanted: Mapping[str, Structure]) -> Work:
        run = yield from fitting(draft, model, wanted)
        if not draft.is_usable:  # The scan was deleted meanwhile.
            return
        if draft.kind == "landmarks":
            yield from proposing_landmarks(draft, run.result(), wanted, self._guides)
            draft.show_in_views()
            return
        earlier, outline = draft.proposal, run.keep()
        if earlier is not None and earlier.exists and earlier.is_untouched():
            name = earlier.segmentation.GetName()
            earlier.remove()
            outline.segmentation.SetName(name)
        take_proposal(draft, outline, wanted)
        yield None
        if earlier is None and outline.exists:
            outline.show_in_views()
            self._views_then = _views()
            yield None
        if outline.exists:
            outline.add_surface()


def _views() -> list[float]:
    """It changes when the user scrolls any view."""
    return [round(logic.GetSliceOffset(), 2) for logic in slice_logics()]
