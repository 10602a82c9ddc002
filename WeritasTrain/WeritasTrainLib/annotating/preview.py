"""The filling between the outlined slices, shown as it will be trained on."""

import logging

import numpy as np
from weritas.arrays import Bools
from weritas.errors import WeritasError
from weritas.reporting import structure_colour
from WeritasLib.segments import Segmentation, passing_segmentation
from WeritasLib.shape_display import remove_nodes
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.views import slice_logics

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.sketch import sketch_of

_FILL = 0.15  # The boundary has to be judged through it.


class Preview:
    """A segmentation that is neither listed nor saved. It is worked out between the window's events."""

    def __init__(self) -> None:
        self.node: Segmentation | None = None
        self._draft: Draft | None = None
        self._masks: dict[str, Bools] = {}
        self._filled: object = None  # the state of the draft that the masks are of
        self._shown: object = None
        self._visible = True
        self._stepper = Stepper()

    @property
    def busy(self) -> bool:
        return self._stepper.running

    def show(self, draft: Draft, *, visible: bool) -> None:
        """An unchanged outline costs nothing."""
        if draft != self._draft or (self.node is not None and self.node.GetScene() is None):
            self.remove()
        self._draft, self._visible = draft, visible
        if not visible or draft.state() == self._filled:
            self._display(draft)
        elif not self.busy:
            self._stepper.start(self._filling(draft))

    def remove(self) -> None:
        self._stepper.stop()
        node, self.node, self._masks = self.node, None, {}
        self._draft = self._filled = self._shown = None
        remove_nodes(node)

    def _filling(self, draft: Draft) -> Work:
        while self._visible and draft.is_usable and (state := draft.state()) != self._filled:
            masks = {}
            try:
                if structures := _to_fill(draft):
                    masks = yield from in_thread(sketch_of(draft, structures).filling)
            except WeritasError as error:  # Saving says the same, if it still holds then.
                logging.info("Weritas: %s", error)
            self._masks, self._filled = masks, state
        if draft.is_usable:
            self._display(draft)

    def _display(self, draft: Draft) -> None:
        scans = [logic.GetSliceCompositeNode().GetBackgroundVolumeID() for logic in slice_logics()]
        wanted = (self._filled, scans) if self._visible and self._masks else None
        if wanted != self._shown:
            remove_nodes(self.node)
            self.node, self._shown = None, wanted
            if wanted:
                colours = [tuple(np.divide(structure_colour(n), 255)) for n in range(len(self._masks))]
                self.node = passing_segmentation(self._masks, colours, draft.volume, _FILL)


def _to_fill(draft: Draft) -> list[str]:
    """The structures that may have slices to fill in: all that are outlined, but for a proposal's."""
    names = [*(curve.structure for curve in draft.curves()), *([] if draft.proposal else draft.segments)]
    return [name for name in dict.fromkeys(names) if name in draft.outlined]
