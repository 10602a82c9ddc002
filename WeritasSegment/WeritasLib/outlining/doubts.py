"""Where an outline is still worth a look, and what to tell the user of it."""

from dataclasses import dataclass

import numpy as np
from slicer.i18n import tr as _
from weritas.arrays import Bools
from weritas.fitting import DOUBTFUL_BELOW, DoubtfulSlice, Flag, Result, slices_in_words
from weritas.wording import listed

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.record import index_in


@dataclass(frozen=True, eq=False)
class Verdict:
    """What is known of an outline's quality.

    Attributes:
        warning: whether the report is doubtful, or a click would bring another outline.
        points: `(n,)`, which points of the fit's shape are doubtful; None until the fit has been rebuilt.
        slices: those to check, the most doubtful first.
    """

    text: str
    warning: bool
    points: Bools | None
    slices: list[DoubtfulSlice]


def verdict_on(outline: SceneOutline) -> Verdict:
    """The report's flags and notes, and the doubtful places if the fit is ready."""
    report, corrections = outline.report, outline.corrections
    result = corrections.result if corrections.ready else None
    changed = not outline.record.corrections and corrections.model_changed()
    points, slices = (None, []) if result is None or changed else _doubts(outline, result)
    sentences = [flag.text for flag in report.flags if flag.kind != "low_confidence"]
    if low := [flag.structure for flag in report.flags if flag.kind == "low_confidence"]:
        sentences.append(Flag.low_confidence(listed(low) if all(low) else "").text)
    if report.confidence is not None:
        sentences.insert(0, _("Confidence {confidence:.0%}.").format(confidence=report.confidence))
    if result is not None and slices:
        places = slices_in_words([doubtful.index for doubtful in slices], result.labels, result.plane)
        sentences.append(_("Check {places}.").format(places=places))
    if points is not None and points.any():
        sentences.append(_("Doubtful parts are yellow."))
    if changed:
        sentences.append(
            _("The model now gives another outline than this one. A click switches to it; Undo goes back.")
        )
    text = " ".join(dict.fromkeys([*sentences, *report.notes]))
    return Verdict(text, report.doubtful or changed, points, slices)


def _doubts(outline: SceneOutline, result: Result) -> tuple[Bools, list[DoubtfulSlice]]:
    """Left out are structures that the user has deleted, and places that the user has redrawn."""
    shape, view = result.shape, outline.view
    open_to_doubt = np.zeros(len(shape.points), bool)
    around = np.insert(np.indices((3, 3)).reshape(2, -1).T - 1, view.order[0], 0, axis=1)
    for part in outline.parts:
        index = index_in(result, part)
        own = shape.structure_index == index
        open_to_doubt |= own
        if outline.is_painted(part):
            voxels = np.round(view.grid.to_index(shape.points[own])).astype(int)[:, None] + around
            k, j, i = np.clip(voxels, 0, np.subtract(view.grid.shape, 1)).T
            open_to_doubt[own] = (outline.mask(part)[k, j, i] == result.labels.masks[index][k, j, i]).all(
                axis=0
            )
    doubtful, slices = result.point_confidence < DOUBTFUL_BELOW, []
    for suggested in result.slices_to_check:
        worst = np.linalg.norm(shape.points - suggested.position, axis=1).argmin()
        doubtful[worst] = True  # Even in a sure result, show where on that slice to look.
        if open_to_doubt[worst]:
            slices.append(suggested)
    return doubtful & open_to_doubt, slices
