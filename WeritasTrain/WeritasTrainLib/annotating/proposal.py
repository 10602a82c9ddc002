"""A model's outline as landmarks or segments that the user can adjust."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from slicer.i18n import tr as _
from weritas.cases import Outline
from weritas.errors import WeritasError
from weritas.fitting.result import Result
from weritas.geometry.view import View
from weritas.scan import Labels
from weritas.shapes.curves import closed_curve, signed_area

from WeritasTrainLib.annotating.conventions import matching, numbered
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.guide import Guide

# Each outline is one more for the user to check; the slices between them are interpolated.
_MOST_SLICES = 7


def propose(draft: Draft, result: Result, guides: Mapping[str, Guide]) -> None:
    """Give a draft the outline that a model made of its volume. `guides` has one for each structure."""
    structures, labels = list(guides), result.labels
    theirs = [structure.name for structure in labels.structures]
    found = [name for name in matching(structures, theirs, lone=True) if name is not None]
    if len(found) < len(structures):
        raise WeritasError(_("The model outlines other structures than this training set. Train it again."))
    if draft.source == "segments":
        masks = labels.masks[[theirs.index(name) for name in found]]
        draft.add_segments(Labels(masks, labels.grid, numbered(structures)))
    elif labels.grid.dimensions == 3 and result.plane != View.of(labels.grid).plane:
        raise WeritasError(_("This scan was acquired in another plane than those the model learned from."))
    else:
        for structure, name in zip(structures, found, strict=True):
            outlines = _with_landmarks(result, name, guides[structure])
            draft.landmarks.add([replace(outline, structure=structure) for outline in outlines])
    draft.began_as("accepted")


def _with_landmarks(result: Result, structure: str, guide: Guide) -> list[Outline]:
    """One structure with the guide's landmarks: on its first and last slice, and on a few between."""
    view = View.of(result.labels.grid)
    fitted = [view.from_ras(outline.points) for outline in result.landmarks if outline.structure == structure]
    # The largest comes last, and so stands for a slice that cuts the structure more than once.
    fitted.sort(key=lambda ring: abs(signed_area(ring[:, -2:])))
    by_slice = {round(ring[0, 0] / view.spacing[0]) if view.dimensions == 3 else 0: ring for ring in fitted}
    rings = [by_slice[number] for number in sorted(by_slice)]
    if len(rings) > _MOST_SLICES:
        # Closer together towards the ends, where a rounded structure changes fastest.
        spread = (1 - np.cos(np.linspace(0, np.pi, _MOST_SLICES))) / 2
        rings = [rings[index] for index in np.unique(np.rint(spread * (len(rings) - 1)).astype(int))]
    outlines = []
    for ring in rings:
        flat = ring[:, -2:]
        if len(flat) != len(guide.points) or view.dimensions == 3:  # Else the model knows these landmarks.
            flat = guide.laid_on(closed_curve(flat))
        points = np.column_stack([np.tile(ring[0, :-2], (len(flat), 1)), flat])
        outlines.append(Outline(structure, view.to_ras(points), guide.names))
    return outlines
