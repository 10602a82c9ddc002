"""A model's outline as landmarks or segments that the user can adjust."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _
from weritas.arrays import Floats
from weritas.core import Labels, Outline, Scan
from weritas.errors import WeritasError
from weritas.fitting import Fit, Result
from weritas.geometry import View
from weritas.shapes import Masked, outline_of
from WeritasLib.outlining.models import model_named

from WeritasTrainLib.annotating.conventions import Conventions, matching, numbered
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.guide import Guide

# Each outline is one more for the user to check; the slices between them are interpolated.
_MOST_SLICES = 7


def proposing(
    draft: Draft, scan: Scan, model: Path, guides: Mapping[str, Guide], conventions: Conventions
) -> Iterator[None]:
    """Outline a draft's scan in short steps, and give it the result. `guides` has one for each structure."""
    fit = Fit(scan, model_named(model))
    for _step in fit.steps():
        yield
    if draft.volume is None:  # It was deleted meanwhile.
        return
    result = fit.result()
    structures, labels = list(guides), result.labels
    theirs = [structure.name for structure in labels.structures]
    pairs = zip(structures, matching(structures, theirs, lone=True), strict=True)
    found = {own: theirs.index(name) for own, name in pairs if name is not None}
    if not found or conventions.needed(structures, found) != list(found):
        raise WeritasError(_("The model outlines other structures than this training set. Train it again."))
    if draft.kind == "segments":
        draft.add_segments(Labels(labels.masks[list(found.values())], labels.grid, numbered(found)))
    else:
        for structure, index in found.items():
            guide = guides[structure]
            rings = _landmarks(result, index, guide)
            draft.landmarks.add([Outline(structure, ring, guide.names) for ring in rings])
    draft.began_as("accepted")


def _landmarks(result: Result, index: int, guide: Guide) -> list[Floats]:
    """The guide's points `(n, 3)`, RAS, round a structure on its first and last slice, and some between."""
    view = View.of(result.labels.grid)
    mask = view.upright(result.labels.masks[index])
    if view.dimensions == 2:
        fitted = [o for o in result.landmarks if o.structure == result.labels.structures[index].name]
        if fitted and fitted[0].names == guide.names:  # The model has learned these very landmarks.
            return [fitted[0].points]
        return [view.to_ras(guide.laid_on(outline_of(Masked(mask, view.spacing))))]
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    if len(slices) > _MOST_SLICES:
        # Closer together towards the ends, where a rounded structure changes fastest.
        spread = (1 - np.cos(np.linspace(0, np.pi, _MOST_SLICES))) / 2
        slices = np.unique(slices[np.rint(spread * (len(slices) - 1)).astype(int)])
    rings = [guide.laid_on(outline_of(Masked(mask[number], view.spacing[1:]))) for number in slices]
    heights = slices * view.spacing[0]
    return [
        view.to_ras(np.insert(ring, 0, height, axis=1)) for ring, height in zip(rings, heights, strict=True)
    ]
