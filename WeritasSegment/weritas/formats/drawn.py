"""A mask that the user drew on some slices, as corrections of a model's structures."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Array, Bools
from weritas.core.labels import Labels, Structure, ancestors, descendants
from weritas.errors import WeritasError
from weritas.fitting.corrections import Correction, drawn_slices
from weritas.fitting.fit import Fit
from weritas.formats.masks import read_labels
from weritas.formats.names import PathLike

MaskLike = Labels | Array | PathLike
_MOST_VALUES = 64


def drawn_corrections(fit: Fit, mask: MaskLike, structure: str = "") -> tuple[Correction, ...]:
    """Each slice of `mask` that holds anything, as the truth for that slice.

    Args:
        mask: a file, masks, or an array `[k, j, i]` of label values.
        structure: all that the mask holds is this one. By default its names or values are the model's.
    """
    labels, known = _labels_of(mask, fit), fit.model.card.structures
    if structure or len(known) == 1:
        masks = {structure: np.asarray(labels.masks.any(axis=0))}
    else:
        masks = _by_structure(labels, known)
    return drawn_slices(fit.model.view(fit.scan), masks)


def _labels_of(mask: MaskLike, fit: Fit) -> Labels:
    grid = fit.scan.grid
    if isinstance(mask, np.ndarray):
        if mask.shape != grid.shape:
            raise WeritasError(f"The drawn mask has the shape {mask.shape}, but the scan {grid.shape}.")
        values = np.unique(mask[mask != 0])
        if len(values) > _MOST_VALUES or (values % 1 != 0).any():
            raise WeritasError("The drawn mask must hold label values, not intensities.")
        return Labels.from_label_map(
            mask, grid, [Structure(str(int(n)), int(n)) for n in values.tolist() or [1]]
        )
    if not isinstance(mask, Labels):
        return read_labels(mask, fit.scan)[0]
    if not mask.grid.matches(grid):
        raise WeritasError("The drawn masks are on another grid than the scan.")
    return mask


def _by_structure(labels: Labels, known: Sequence[Structure]) -> dict[str, Bools]:
    """Those of `known` that were drawn. What the mask holds nowhere was not drawn, and is left to the model.

    In a plain label image, though, a value for one of the parts that fill a whole speaks for them all.
    """
    masks = np.zeros((len(known), *labels.grid.shape), bool)
    for own, mask in zip(labels.structures, labels.masks, strict=True):
        masks[_index_of(own, known)] |= mask
    drawn = {index for index, mask in enumerate(masks) if mask.any()}
    plain = all(own.name.isdigit() for own in labels.structures)
    for parent in {ancestors(known, index)[0] for index, own in enumerate(known) if own.remainder}:
        parts = set(descendants(known, parent))
        if parts <= drawn or (plain and parts & drawn):
            drawn |= parts | {parent}
    whole = Labels(masks, labels.grid, tuple(known))
    return {known[index].name: whole.whole(index) for index in sorted(drawn or {0})}


def _index_of(drawn: Structure, known: Sequence[Structure]) -> int:
    """By name, by anatomy and side, or else by value."""
    for index, own in enumerate(known):
        if own.name.casefold() == drawn.name.casefold():
            return index
    alike = [n for n, own in enumerate(known) if (own.anatomy, own.side) == (drawn.anatomy, drawn.side)]
    if len(alike) == 1 and (drawn.anatomy or drawn.side):
        return alike[0]
    if drawn.name.isdigit() and (valued := [n for n, own in enumerate(known) if own.label == drawn.label]):
        return valued[0]
    names = ", ".join(f"{own.name} ({own.label})" for own in known)
    raise WeritasError(
        f"The drawn mask holds '{drawn.name}', but the model outlines: {names}. Name the one meant."
    )
