"""Where the work on the scan in hand stands, and so what the panel says to do next."""

from dataclasses import dataclass

from slicer.i18n import tr as _

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.set_state import SetState


@dataclass(frozen=True)
class Situation:
    """At one moment.

    Attributes:
        obstacle: why there is nothing to outline; empty if there is.
        waiting: whether the folder has other scans.
        opening: whether one of those is being opened.
        learning: whether the very first model is being trained.
    """

    draft: Draft | None
    state: SetState
    obstacle: str
    waiting: bool
    opening: bool
    saving: bool
    learning: bool

    @property
    def case(self) -> str:
        """The name that the draft has been saved under; empty if it has none."""
        training_set = self.state.training_set
        return self.draft.case_in(training_set) if self.draft and training_set else ""

    @property
    def done(self) -> bool:
        return self.draft is not None and bool(self.case) and not self.draft.has_unsaved_work

    @property
    def moving_on(self) -> bool:
        return self.saving or self.opening

    @property
    def awaits_first_model(self) -> bool:
        draft = self.draft
        blank = draft is not None and draft.kind == "slices" and not (draft.curves() or draft.segments)
        return blank and self.learning

    @property
    def advice(self) -> str:
        """Empty while the tools say what to do."""
        no_scan = self.state.training_set is not None and self.draft is None
        no_other = not (self.waiting or self.moving_on)
        if self.saving:
            return _("Saving…")
        if no_scan and no_other:
            return _("Choose a folder of scans, or load one scan with Slicer's Add Data or DICOM module.")
        if no_other and self.done:
            return _("Load the next scan, or choose a folder of them.")
        if self.awaits_first_model:
            return _("A proposal follows in a few seconds, once your model has learned.")
        return "" if no_scan else self.obstacle

    @property
    def save_title(self) -> str:
        """For a button."""
        draft = self.draft
        if self.case:
            return _("Save changes to {case}").format(case=self.case.replace("&", "&&"))
        if draft and draft.queued_as and self.waiting:
            return _("Accept and go on") if draft.proposal else _("Save and go on")
        return _("Accept") if draft and draft.proposal else _("Save")
