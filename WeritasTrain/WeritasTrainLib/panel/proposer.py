"""The button that lets the latest model outline the next case."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache

import qt
from slicer.i18n import tr as _
from weritas.core import Card, Scan
from weritas.errors import OrganNotFound, WeritasError
from weritas.model_file import read_card
from WeritasLib.stepper import Stepper, Work
from WeritasLib.volumes import scan_from_volume
from WeritasLib.widgets import Button, Notice

from WeritasTrainLib.annotating.conventions import Conventions
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.guide import Guide
from WeritasTrainLib.annotating.proposal import proposing
from WeritasTrainLib.running.history import Training

_card_of = lru_cache(maxsize=1)(read_card)  # Each training writes a file of its own.


class Proposer:
    """`changed` is called when the fit starts and ends, and `proposed` with a draft that got its outline.

    Attributes:
        training: the newest, whose model it uses. Without one, the button is hidden.
    """

    def __init__(
        self,
        form: qt.QFormLayout,
        notice: Notice,
        changed: Callable[[], None],
        proposed: Callable[[Draft], None],
    ) -> None:
        self._notice, self._changed, self._proposed = notice, changed, proposed
        self._stepper = Stepper()
        self._draft: Draft | None = None
        self._guides: Mapping[str, Guide] = {}
        self._conventions = Conventions()
        self.training: Training | None = None
        tip = _("Let your latest model outline this scan, for you to correct.")
        self.button = Button(_("Propose an outline"), tip, self._start)
        form.addRow(self.button)

    @property
    def running(self) -> bool:
        return self._stepper.running

    @property
    def card(self) -> Card | None:
        """Of its model; None without one that can be read."""
        with suppress(WeritasError):
            return _card_of(self.training.model) if self.training else None
        return None

    def show(
        self, draft: Draft | None, guides: Mapping[str, Guide], conventions: Conventions, obstacle: str
    ) -> None:
        """`guides` has one for each structure."""
        self._draft, self._guides, self._conventions = draft, guides, conventions
        outlined = draft is not None and draft.kind == "landmarks" and bool(draft.landmarks.curves())
        self.button.setVisible(self.training is not None)
        self.button.disable_with_reason(
            obstacle or (_("This scan has landmarks already.") if outlined else "")
        )

    def stop(self) -> None:
        self._stepper.stop()

    def _start(self) -> None:
        if self._draft is not None and self.training is not None:
            self._notice.say("")
            with self._notice.catching():
                scan = scan_from_volume(self._draft.volume)
                self._stepper.start(self._fitting(self._draft, scan, self.training))
            self._changed()

    def _fitting(self, draft: Draft, scan: Scan, training: Training) -> Work:
        with self._notice.catching():
            try:
                yield from proposing(draft, scan, training.model, self._guides, self._conventions)
                if draft.volume is not None:
                    self._proposed(draft)
                    self._notice.say(_("Check every slice, correct what is off, and save."))
            except OrganNotFound:
                self._notice.say(
                    _("The model did not find the structure. Outline this scan yourself."), "warning"
                )
            finally:
                self._changed()
