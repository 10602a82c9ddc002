"""The filling between the outlined slices, shown as it will be trained on."""

import logging

import numpy as np
from weritas.errors import WeritasError
from weritas.reporting import structure_colour
from WeritasLib.screen import keep_to_scan
from WeritasLib.segments import Segmentation, passing_segmentation
from WeritasLib.shape_display import remove_nodes
from WeritasLib.stepper import Stepper, Work, in_thread

from WeritasTrainLib.annotating.draft import Draft


class Preview:
    """A segmentation that is neither listed nor saved. It is worked out between the window's events."""

    def __init__(self) -> None:
        self.node: Segmentation | None = None
        self._draft: Draft | None = None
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
        self._display(draft)
        if visible and not self.busy and draft.state() != self._shown:
            self._stepper.start(self._filling(draft))

    def remove(self) -> None:
        self._stepper.stop()
        node, self.node, self._draft, self._shown = self.node, None, None, None
        remove_nodes(node)

    def _filling(self, draft: Draft) -> Work:
        while draft.is_usable and (state := draft.state()) != self._shown:
            masks = {}
            try:
                if structures := draft.to_fill():
                    masks = yield from in_thread(draft.sketch(structures).filling)
            except WeritasError as error:  # Saving says the same, if it still holds then.
                logging.info("Weritas: %s", error)
            remove_nodes(self.node)
            self.node, self._shown = None, state
            if masks and draft.is_usable:
                colours = [tuple(np.divide(structure_colour(index), 255)) for index in range(len(masks))]
                self.node = passing_segmentation(masks, colours, draft.volume)
                self.node.GetDisplayNode().SetOpacity2DFill(0.15)
                self.node.GetDisplayNode().SetOpacity2DOutline(0.6)
                self._display(draft)

    def _display(self, draft: Draft) -> None:
        if self.node is not None:
            self.node.GetDisplayNode().SetVisibility2D(self._visible)
            keep_to_scan(draft.volume, [self.node])
