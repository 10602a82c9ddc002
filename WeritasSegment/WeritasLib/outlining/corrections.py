"""Correct an outline by points, ends and drawn lines, one undoable step at a time."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from weritas.arrays import Floats
from weritas.errors import WeritasError
from weritas.fitting import END_KINDS, Correction, CorrectionKind, Fit, Result
from weritas.stepping import finish

from WeritasLib.markups import Markups
from WeritasLib.outlining.handles import (
    POINTS,
    corrections_at,
    moved_handles,
    positions,
    show_handles,
    without_superseded,
)
from WeritasLib.outlining.models import loading_model
from WeritasLib.outlining.record import (
    OutlineRecord,
    as_point,
    correction_from_view,
    correction_to_view,
    index_in,
    start_from_view,
    unpacked,
)
from WeritasLib.outlining.revision import Revision
from WeritasLib.outlining.stored import StoredOutline
from WeritasLib.outlining.surfaces import surface_of
from WeritasLib.segments import is_shown_in_3d
from WeritasLib.stepper import in_turn, steps_in_thread
from WeritasLib.volumes import lies_in, scan_from_volume

UNDO_STEPS = 100
# Of a structure's voxels. Another number of BLAS threads, as in Slicer against a batch, moves a few.
_SAME_OUTLINE = 0.01


def _result_of(fit: Fit, corrections: list[Correction], threshold: float) -> Generator[None, None, Result]:
    def result() -> Result:
        fit.threshold = threshold
        return fit.result(corrections=corrections)

    for _step in steps_in_thread(fit.steps(corrections=corrections)):
        yield
    return (yield from in_turn(result))


@dataclass(frozen=True)
class _State:
    """All that undo restores. `masks` are packed, by segment ID."""

    record: OutlineRecord
    masks: dict[str, str]


class Corrections:
    """The corrections of one outline. Edits made with other tools stay, and count as steps of their own.

    Attributes:
        result: the engine's result for the present points; None until the fit has been rebuilt.
        structure: the model's name of the one that new points correct; empty for the nearest.
        kind: what new points say.
    """

    def __init__(self, outline: StoredOutline, changed: Callable[[], None]) -> None:
        self._outline, self._changed = outline, changed
        self.structure = ""
        self.kind: CorrectionKind = "boundary"
        self._fit: Fit | None = None
        self.result: Result | None = None
        self._previewed: tuple[list[Correction], float, Result] | None = None
        self._revision: Revision | None = None
        self._history: list[_State] = []
        self._position = -1

    @property
    def applied(self) -> list[Correction]:
        """Those that the segments follow, in the volume's own frame."""
        view = self._outline.view
        return [correction_from_view(own, view) for own in self._outline.record.corrections]

    @property
    def points(self) -> Floats:
        """`(p, 3)`, RAS, mm: one for each correction."""
        return positions(self.applied)

    @property
    def node(self) -> Markups | None:
        """The point list that shows them, if there is one yet."""
        return self._outline.segmentation.GetNodeReference(POINTS)

    @property
    def ready(self) -> bool:
        """Whether a correction would take milliseconds. If not, `preparing` has work to do."""
        return self.result is not None and self.result.labels.grid.matches(self._outline.view.grid)

    @property
    def can_undo(self) -> bool:
        return self._position > 0 or bool(self._outline.record.corrections)

    @property
    def can_redo(self) -> bool:
        return self._position < len(self._history) - 1

    def model_changed(self) -> bool:
        """Whether the rebuilt fit would replace an unpainted segment by another, as after an update."""
        outline, result = self._outline, self.result
        if result is None:
            return False
        for part in outline.parts:
            current = outline.mask(part)
            differing = np.count_nonzero(current != result.labels.masks[index_in(result, part)])
            if differing > _SAME_OUTLINE * np.count_nonzero(current) and not outline.is_painted(part):
                return True
        return False

    def begin(self, fit: Fit, result: Result) -> None:
        """Write a finished fit into the outline's empty segments."""
        self._fit = fit
        self._write(result)

    def preparing(self) -> Generator[None, None, None]:
        """Rebuild the fit in short steps, if this outline has none in memory. The segments do not change."""
        if self.ready:
            return
        self.release()
        outline = self._outline
        record, view = outline.record, outline.view
        if view.shape != record.shape:
            raise WeritasError(_("The volume has changed since it was outlined. Segment it again."))
        model = yield from loading_model(record.model)
        names = [part.name for part in record.parts]
        if not {*names} <= {name for own in model.card.structures for name in (own.name, own.anatomy)}:
            raise WeritasError(
                _("'{model}' is no longer the model that made this outline.").format(model=record.model)
            )
        yield
        scan = scan_from_volume(outline.volume, record.phase)
        fit = Fit(scan, model, start_from_view(record.start, view), structures=names)
        result = yield from _result_of(fit, self.applied, record.threshold)
        self._fit, self.result = fit, result
        self._recover_verdict()
        yield
        self.note_edits()

    def switching_to(self, model: str) -> Iterator[None]:
        """Let another model follow the same corrections, as one step that can be undone. Paint is lost."""
        outline, earlier = self._outline, self._outline.record
        self.note_edits()
        outline.record = replace(earlier, model=model)
        self.release()
        try:
            yield from self.preparing()
        except (WeritasError, GeneratorExit):
            outline.record = earlier
            self.release()
            raise
        result, self.result = self.result, None  # With no result before, nothing is carried on.
        assert result is not None
        self._write(result)

    def release(self) -> None:
        """Free the fit's memory. Undo is kept."""
        self._fit = self.result = self._previewed = self._revision = None
        self._outline.release_masks()

    def searching(self, points: Floats, threshold: float | None = None) -> Generator[None, None, Result]:
        """What `apply` would fit, or `set_threshold`, in short steps and with no change to the scene."""
        yield from self.preparing()
        return (yield from self._fitting(self._at(points), threshold))

    def revising(self, result: Result) -> Iterator[None]:
        """Work out the segments for what `searching` gave, after which applying that takes little time."""
        revision = self._revision_to(result)
        yield from in_turn(lambda: revision.outcome)

    def preview(self, points: ArrayLike) -> Result:
        """`searching` at once."""
        return finish(self.searching(np.reshape(points, (-1, 3))))

    def apply(self, points: ArrayLike) -> None:
        """Follow the corrections at these points `(p, 3)`, in the volume's own frame, and no others."""
        result = self.preview(points)
        self.note_edits()
        self._write(result)

    def set_threshold(self, threshold: float) -> None:
        """Take a breast's tissue at another threshold, between 0 and 1. A lower one gives more."""
        finish(self.preparing())
        outline, tissue = self._outline, self.result.tissue if self.result else None
        if tissue is None:
            raise WeritasError(_("This outline has no tissue with a threshold."))
        if threshold != outline.record.threshold:
            self.note_edits()
            outline.record = replace(outline.record, threshold=tissue.at(threshold).threshold)
            self.apply(self.points)

    def adding(
        self, points: Floats, kind: CorrectionKind, structure: str = ""
    ) -> Generator[None, None, None]:
        """As one change: a correction at each of `points` `(p, 3)`, or one that is drawn along them."""
        yield from self.preparing()
        if kind in ("drawn", "stroke"):
            name = structure or self._remaining_near(points, kind)
            added = [(Correction.drawn if kind == "drawn" else Correction.stroke)(points, name)]
        else:
            added = [self._new(point, kind, structure) for point in points]
        result = yield from self._fitting(without_superseded([*self.applied, *added]))
        yield from self.revising(result)
        self.note_edits()
        self._write(result)

    def moved_points(self) -> Floats | None:
        """The point list's points `(p, 3)`, if the segments do not follow them yet."""
        return moved_handles(self._outline, self.applied)

    def undo(self) -> None:
        finish(self.undoing())

    def redo(self) -> None:
        finish(self.redoing())

    def applying(self, points: Floats) -> Generator[None, None, None]:
        """`apply` in short steps."""
        yield from self.revising((yield from self.searching(points)))
        self.apply(points)

    def undoing(self) -> Generator[None, None, None]:
        self.note_edits()
        if self._position > 0:
            yield from self._restoring(self._position - 1)
        elif self._outline.record.corrections:
            # A scene keeps no history, but its points can still be taken back, the last one first.
            later = self._history
            yield from self.applying(self.points[:-1])
            self._history, self._position = [self._history[-1], *later], 0

    def redoing(self) -> Generator[None, None, None]:
        self.note_edits()
        if self.can_redo:
            yield from self._restoring(self._position + 1)

    def note_edits(self) -> None:
        """If the segments have changed since the last step, make that a step."""
        outline = self._outline
        outline.segments.settle()
        masks = outline.packed_masks()
        known = self._history[self._position].masks if self._history else {}
        if not masks.items() <= known.items():
            self._remember(masks)

    def show_points(self) -> Markups:
        """Make the point list agree with `points`, adding one to the scene if need be, and return it."""
        return show_handles(self._outline, self.applied)

    def _at(self, points: Floats) -> list[Correction]:
        wanted = corrections_at(
            points, self.applied, lambda point: self._new(point, self.kind, self.structure)
        )
        return without_superseded(wanted)

    def _new(self, point: Floats, kind: CorrectionKind, structure: str) -> Correction:
        return Correction(as_point(point), structure or self._remaining_near(point[None], kind), kind)

    def _remaining_near(self, points: Floats, kind: CorrectionKind) -> str:
        """Empty, which leaves the choice to the engine, unless it might pick a deleted structure or all."""
        parts, result = self._outline.parts, self.result
        if result is None or (len(parts) == len(self._outline.record.parts) and kind not in END_KINDS):
            return ""
        if kind not in ("boundary", "stroke"):
            parts = [own for own in parts if own.structure.inside not in {part.name for part in parts}]
        shapes, middle = result.shape.parts(), points.mean(axis=0)
        distances = [np.linalg.norm(shapes[index_in(result, p)].points - middle, axis=1).min() for p in parts]
        return parts[np.argmin(distances)].name

    def _fitting(
        self, wanted: list[Correction], threshold: float | None = None
    ) -> Generator[None, None, Result]:
        """The last result is kept. Points far from the outline start a new search."""
        assert self._fit is not None
        if not all(lies_in(self._outline.view.grid, own.points) for own in wanted):
            raise WeritasError(_("That point lies outside the scan."))
        threshold = threshold or self._outline.record.threshold
        if self._previewed is None or self._previewed[:2] != (wanted, threshold):
            self._previewed = wanted, threshold, (yield from _result_of(self._fit, wanted, threshold))
        return self._previewed[2]

    def _revision_to(self, result: Result) -> Revision:
        """The last one is kept while it holds, so that its outcome is worked out only once."""
        outline = self._outline
        outline.segments.settle()
        parts = outline.parts
        written = parts if self.result or self._history else []  # At first the segments are empty.
        revision = Revision(
            result,
            self.result,
            self.applied,
            parts,
            list(filter(outline.is_painted, written)),
            {part.segment_id: outline.mask(part) for part in written},
            outline.view,
            outline.segments.mending(),
            is_shown_in_3d(outline.segmentation),
        )
        if self._revision is None or not revision.is_same(self._revision):
            self._revision = revision
        return self._revision

    def _write(self, result: Result) -> None:
        outline, outcome = self._outline, self._revision_to(result).outcome
        self.result, self._revision, view = result, None, outline.view
        outline.segments.write(outcome.masks, outcome.surfaces)
        outline.record = replace(
            outline.record,
            corrections=tuple(correction_to_view(own, view) for own in result.corrections),
            parts=tuple(outcome.parts.get(part.segment_id, part) for part in outline.record.parts),
        ).with_verdict(result)
        self._remember(outcome.packed)
        self._announce()

    def _remember(self, masks: dict[str, str]) -> None:
        steps = [*self._history[: self._position + 1], _State(self._outline.record, masks)]
        self._history = steps[-UNDO_STEPS - 1 :]
        self._position = len(self._history) - 1

    def _restoring(self, position: int) -> Generator[None, None, None]:
        outline, state = self._outline, self._history[position]
        if state.record.model != outline.record.model:  # Later clicks correct the fit of that model.
            self.release()
        if self.ready:
            wanted = [correction_from_view(own, outline.view) for own in state.record.corrections]
            self.result = yield from self._fitting(wanted, state.record.threshold)
        self._position = position
        outline.record = replace(state.record, psa=outline.record.psa)
        now, view, masks, surfaces = outline.packed_masks(), outline.view, {}, {}
        for part in outline.parts:
            if (earlier := state.masks.get(key := part.segment_id, now[key])) != now[key]:
                masks[key] = unpacked(earlier, view)
                if is_shown_in_3d(outline.segmentation):
                    surfaces[key] = surface_of(masks[key], part, view, self.result if self.ready else None)
        outline.segments.write(masks, surfaces)
        self._recover_verdict()
        self._announce()

    def _recover_verdict(self) -> None:
        """The first release's scenes kept no confidence or flags."""
        outline = self._outline
        if self.result is not None and outline.record.confidence is None and not self.model_changed():
            outline.record = outline.record.with_verdict(self.result)

    def _announce(self) -> None:
        if self.node is not None or self._outline.record.corrections:
            self.show_points()
        self._changed()
