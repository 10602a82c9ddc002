"""Saving the scan in hand as a case, after asking about whatever looks wrong."""

from collections.abc import Callable, Sequence

import slicer
from slicer.i18n import tr as _
from weritas.errors import WeritasError
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.widgets import Notice

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.saving import obstacle_to_saving, saving
from WeritasTrainLib.annotating.sketch import sketch_of
from WeritasTrainLib.panel.training import Trainer
from WeritasTrainLib.set_state import SetState


class Saver:
    """Saves one case at a time. `changed` is called at the end, whether it was saved or not."""

    def __init__(self, notice: Notice, trainer: Trainer, changed: Callable[[], None]) -> None:
        self._notice, self._trainer, self._changed = notice, trainer, changed
        self._stepper = Stepper()
        self._warned: object = None  # the outline whose fault the user has been told of

    @property
    def running(self) -> bool:
        return self._stepper.running

    def start(
        self, draft: Draft, state: SetState, structures: Sequence[str], saved: Callable[[str], None]
    ) -> None:
        """Save it with these structures in the set that `state` is of, and give `saved` the case's name."""
        if obstacle := obstacle_to_saving(draft, structures):
            self._notice.say(obstacle, "warning")
            return
        abrupt = [n for n in structures if draft.kind == "landmarks" and draft.landmarks.abrupt_ends(n)]
        if all(_ends_there(draft, name) for name in abrupt):
            self._stepper.start(self._saving(draft, state, structures, bool(abrupt), saved))

    def finish(self) -> None:
        self._stepper.finish()

    def _saving(
        self,
        draft: Draft,
        state: SetState,
        structures: Sequence[str],
        flat_ends: bool,
        saved: Callable[[str], None],
    ) -> Work:
        training_set, known = state.training_set, state.conventions.structures
        with self._notice.catching():
            fault = draft.is_usable and (yield from in_thread(sketch_of(draft, structures).fault))
            if training_set is not None and draft.is_usable:  # Its scan may have been deleted meanwhile.
                if fault:
                    self._warn_once(draft, fault)
                if draft.case_in(training_set):
                    self._trainer.cancel()  # It must not read a case that changes under it.
                added = [name for name in structures if known and name not in known]
                flat_ends |= bool(fault)
                saved((yield from saving(draft, training_set, structures, added=added, flat_ends=flat_ends)))
        self._changed()

    def _warn_once(self, draft: Draft, fault: str) -> None:
        warned, self._warned = self._warned, (draft, draft.state())
        if warned != self._warned:
            text = _("{fault}. Draw a slice near each end; or, if it is right, save again.")
            raise WeritasError(text.format(fault=fault))


def _ends_there(draft: Draft, structure: str) -> bool:
    """Ask about a large first or last outline: the slices beyond it will count as empty."""
    ends = draft.landmarks.abrupt_ends(structure)
    question = _(
        "The outline of {structure} is still large on slice {slices}, where it stops. "
        "The slices beyond will count as outside it.\n\nDoes it really end there?"
    )
    words = {"structure": structure, "slices": _(" and ").join(map(str, ends))}
    return slicer.util.confirmYesNoDisplay(question.format(**words))
