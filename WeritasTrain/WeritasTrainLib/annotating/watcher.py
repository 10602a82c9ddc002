"""Follow the mouse on one scan's curves: keep each point on its slice, and the preview true."""

from collections.abc import Callable

import slicer
from WeritasLib.markups import Markups, is_placing

from WeritasTrainLib.annotating.curves import curve_nodes
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.landmarks import LandmarkCurves
from WeritasTrainLib.annotating.preview import Preview
from WeritasTrainLib.annotating.slices import DrawnSlices

_PAUSE_IN_A_DRAG = 0.25  # seconds


class CurveWatcher(slicer.util.VTKObservationMixin):
    """Slicer is still at work on a point when it reports it, so events only ask for a later `update`.

    Args:
        later: called with the seconds after which `update` should be called.
    """

    def __init__(self, later: Callable[[float], None]) -> None:
        super().__init__()
        self.preview = Preview()
        self._later = later
        self._placed: dict[Markups, list[bool]] = {}
        self._unsettled: set[Markups] = set()  # drawn or dragged since it was last laid on its slice

    def update(self, draft: Draft | None) -> str:
        """Show this draft's curves, and no other's. Says why, if a point or a curve had to be taken back."""
        own = [curve.node for curve in draft.curves()] if draft else []
        for node in curve_nodes():
            node.SetDisplayVisibility(node in own)
        if draft is None:
            self.release()
            return ""
        problem = self._landmarks(draft.landmarks) if draft.kind == "landmarks" else self._drawn(draft.slices)
        self._watch({curve.node: curve.placed for curve in draft.curves()})
        self._unsettled = set(filter(is_placing, self._placed)) if draft.kind == "slices" else set()
        # While the user clicks round a boundary, nothing should cover it.
        self.preview.show(draft, visible=not any(map(is_placing, self._placed)))
        return problem

    def release(self) -> None:
        self._watch({})
        self.preview.remove()

    def _landmarks(self, landmarks: LandmarkCurves) -> str:
        problem = ""
        for curve in landmarks.curves():
            before = self._placed.get(curve.node, curve.placed)
            for number, (was, now) in enumerate(zip(before, curve.placed, strict=False)):
                if now and not was:
                    problem = landmarks.check_placed_point(curve, number) or problem
            if curve.node in self._unsettled:
                landmarks.snap_to_slice(curve)
            curve.draw_line()
            if not any(curve.placed) and not is_placing(curve.node):
                curve.remove()
        return problem

    def _drawn(self, slices: DrawnSlices) -> str:
        problem = ""
        for curve in slices.curves():
            changed = curve.node in self._unsettled or curve.placed != self._placed.get(curve.node)
            if changed and not is_placing(curve.node):
                problem = slices.settle(curve) or problem
        return problem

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
        self._unsettled.add(node)
        self._later(0)
