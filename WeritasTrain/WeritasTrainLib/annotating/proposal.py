"""A model's outline for a draft: to correct by the click, or as landmarks to drag."""

from collections.abc import Generator, Mapping, Sequence
from functools import partial

import numpy as np
from weritas.arrays import Floats
from weritas.core import Outline, Structure
from weritas.fitting import Result
from weritas.geometry import View
from weritas.shapes import Masked, outline_of
from WeritasLib.logic import Run
from WeritasLib.outlining.models import loading_model
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.stepper import Work, in_thread

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.guide import Guide
from WeritasTrainLib.annotating.origin import began_as
from WeritasTrainLib.running.ready import counterparts

# Each outline is one more for the user to check; the slices between them are interpolated.
_MOST_SLICES = 7


def outlined_by(names: Sequence[str], theirs: Sequence[Structure]) -> dict[str, Structure]:
    """As `counterparts`, for the set's own model. Alone, one structure may go by any name."""
    return {names[0]: theirs[0]} if len(names) == len(theirs) == 1 else counterparts(names, theirs)


def fitting(draft: Draft, model: str, wanted: Mapping[str, Structure]) -> Generator[None, None, Run]:
    """Outline some of a model's structures on a draft's scan. The scene does not change."""
    yield from loading_model(model)
    run = Run(draft.volume, model, structures=[own.name for own in wanted.values()])
    yield from in_thread(run.result)
    return run


def take_proposal(draft: Draft, outline: SceneOutline, wanted: Mapping[str, Structure]) -> None:
    """Make an outline's segments the draft's. `wanted` gives the model's structure for each of the set's."""
    ids = {part.name: part.segment_id for part in outline.parts}
    segments = {name: ids[own.name] for name, own in wanted.items() if own.name in ids}
    draft.choose_segments(outline.segmentation, segments)
    draft.use("slices")


def refitting(outline: SceneOutline, model: str) -> Work:
    """Let another model give the outline, with the same corrections."""
    yield from loading_model(model)
    yield from outline.corrections.switching_to(model)


def proposing_landmarks(
    draft: Draft, result: Result, wanted: Mapping[str, Structure], guides: Mapping[str, Guide]
) -> Work:
    """Give the draft the guides' landmarks on a result."""
    names = [structure.name for structure in result.labels.structures]
    for structure, own in wanted.items():
        if own.name in names:
            guide = guides[structure]
            for ring in (yield from in_thread(partial(_landmarks, result, names.index(own.name), guide))):
                draft.landmarks.add([Outline(structure, ring, guide.names)])
    began_as(draft, "accepted")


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
