"""The tools that suit the scan in hand. One set of them is in view at a time."""

from collections.abc import Callable, Mapping, Sequence

import qt
from slicer.i18n import tr as _
from WeritasLib.markups import stop_placing
from WeritasLib.panel.correcting import Correcting
from WeritasLib.widgets import Notice, narrow_combo, offer

from WeritasTrainLib.annotating.curves import curve_nodes
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.guide import Guide
from WeritasTrainLib.panel.drawing_tools import DrawingTools
from WeritasTrainLib.panel.landmark_tools import LandmarkTools
from WeritasTrainLib.panel.parts import group
from WeritasTrainLib.panel.proposer import Proposer
from WeritasTrainLib.panel.segment_tools import SegmentTools

_PROPOSAL = ""


class OutlineTools:
    """`changed` has to call `show`. `structures_of` is as for `SegmentTools`."""

    def __init__(
        self,
        form: qt.QFormLayout,
        notice: Notice,
        structures_of: Callable[[list[str]], Sequence[str]],
        changed: Callable[[], None],
    ) -> None:
        self._changed = changed
        self._draft: Draft | None = None
        self.box, form = group(form)
        self.structure_box = narrow_combo(_("Which structure the tools work on."))
        self.structure_box.connect("currentIndexChanged(int)", lambda _index: self._structure_chosen())
        form.addRow(self.structure_box)
        self._correcting_box, inner = group(form)
        self.correcting = Correcting(inner)
        self.drawing = DrawingTools(form, notice, changed)
        self.landmarks = LandmarkTools(form, notice, changed)
        self.segments = SegmentTools(form, structures_of, changed)
        self.proposer = Proposer(form, notice, changed)

    @property
    def busy(self) -> bool:
        proposal = self._draft.proposal if self._draft and self._draft.is_usable else None
        return self.proposer.running or self.correcting.busy or bool(proposal and proposal.busy)

    def is_enough(self) -> bool:
        """Whether saving is now the thing to do."""
        return self.drawing.is_enough()

    def show(
        self, draft: Draft | None, structures: Sequence[str], guides: Mapping[str, Guide], *, held: bool
    ) -> None:
        """None hides them all. They are `held` while the draft is being saved, or left."""
        self._draft = draft
        kind = draft.kind if draft else None
        self.landmarks.use_guides(draft, guides)
        if not held:
            known = {name: self.landmarks.guide(name) for name in structures} if draft else {}
            self.proposer.show(draft, known, in_hand=bool(self.correcting.tool))
        proposal = draft.proposal if draft else None
        proposed = draft.segments if draft and proposal else {}
        titles = {_PROPOSAL: _("Correct the proposal")} if proposal else {}
        titles |= {name: _("Outline {name}").format(name=name) for name in structures if name not in proposed}
        chosen = self.structure_box.currentData if draft and not self.proposer.running else None
        structure = chosen if chosen in titles else next(iter(titles), _PROPOSAL)
        offer(self.structure_box, titles, structure)
        self.structure_box.setVisible(len(titles) > 1 and kind != "segments")

        correcting = proposal is not None and structure == _PROPOSAL
        self.correcting.work_on(proposal if correcting and not self.proposer.running else None)
        self._correcting_box.setVisible(correcting)
        drawing = kind == "slices" and not correcting and not self.proposer.running
        self.drawing.show(draft if drawing else None, structure)
        self.landmarks.show(draft if kind == "landmarks" else None, structure)
        self.segments.show(draft if kind == "segments" else None, structures)
        self.box.setVisible(draft is not None)
        self.box.setEnabled(not (held or self.proposer.running))

    def put_down(self) -> None:
        """Finish what is being drawn or corrected, and give the mouse back to the views."""
        self.correcting.put_down()
        for node in curve_nodes():
            stop_placing(node)

    def let_go(self) -> None:
        """Stop all work on the draft."""
        self.proposer.stop()
        self.put_down()
        self.correcting.work_on(None)
        self._draft = None
        offer(self.structure_box, {}, "")

    def _structure_chosen(self) -> None:
        self.put_down()
        self._changed()
