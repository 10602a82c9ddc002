"""Follow the mouse on one scan's landmarks: keep each point on its slice, and the preview true."""

from collections.abc import Callable

import slicer
from WeritasLib.markups import Markups, is_placing
from WeritasLib.screen import keep_to_scan

from WeritasTrainLib.annotating.curves import curve_nodes
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.preview import Preview

_PAUSE_IN_A_DRAG = 0.25  # seconds


class LandmarkWatcher(slicer.util.VTKObservationMixin):
    """Slicer is still at work on a point when it reports it, so events only ask for a later `update`.

    Args:
        later: called with the seconds after which `update` should be called.
    """

    def __init__(self, later: Callable[[float], None]) -> None:
        super().__init__()
        self.preview = Preview()
        self._later = later
        self._placed: dict[Markups, list[bool]] = {}
        self._dragged: set[Markups] = set()

    def update(self, draft: Draft | None) -> str:
        """Show this draft's landmarks, and no other's. Says why, if a point had to be taken back."""
        if draft is not None and draft.kind != "landmarks":
            draft = None
        own = [curve.node for curve in draft.landmarks.curves()] if draft else []
        for node in curve_nodes():
            node.SetDisplayVisibility(node in own)
        if draft is None:
            self.release()
            return ""
        landmarks, problem = draft.landmarks, ""
        for curve in landmarks.curves():
            before = self._placed.get(curve.node, curve.placed)
            for number, (was, now) in enumerate(zip(before, curve.placed, strict=False)):
                if now and not was:
                    problem = landmarks.check_placed_point(curve, number) or problem
            if curve.node in self._dragged:
                landmarks.snap_to_slice(curve)
            curve.draw_line()
            if not any(curve.placed) and not is_placing(curve.node):
                curve.remove()
        self._dragged.clear()
        self._watch({curve.node: curve.placed for curve in landmarks.curves()})
        # While the user clicks round a boundary, nothing should cover it.
        placing = any(map(is_placing, self._placed))
        self.preview.show([] if placing else landmarks.outlines(), draft.volume)
        keep_to_scan(draft.volume, [self.preview.node])
        return problem

    def release(self) -> None:
        self._watch({})
        self.preview.remove()

    def _watch(self, placed: dict[Markups, list[bool]]) -> None:
        if placed.keys() != self._placed.keys():
            self.removeObservers()
            for node in placed:
                self.addObserver(node, node.PointPositionDefinedEvent, self._placed_or_removed)
                self.addObserver(node, node.PointPositionUndefinedEvent, self._placed_or_removed)
                self.addObserver(node, node.PointModifiedEvent, self._moved)
                self.addObserver(node, node.PointEndInteractionEvent, self._dropped)
        self._placed = placed

    def _placed_or_removed(self, *_event: object) -> None:
        self._later(0)

    def _moved(self, node: Markups, _event: str) -> None:
        if not is_placing(node):
            self._later(_PAUSE_IN_A_DRAG)

    def _dropped(self, node: Markups, _event: str) -> None:
        self._dragged.add(node)
        self._later(0)
