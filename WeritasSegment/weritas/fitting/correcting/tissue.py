"""Corrections of tissue that is a class of voxels: they move its threshold, so it follows the image."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from weritas.core.labels import Labels, Structure
from weritas.fitting.correcting.statements import Statement, ends_of
from weritas.fitting.correcting.voxels import MaskEditor
from weritas.fitting.corrections import Correction, meant_structures
from weritas.geometry.raster import Raster
from weritas.geometry.view import View

_REACH = 6.0  # mm: the standard deviation of a point's bell
_MARGINS = {"inside": 1.5, "outside": -1.5, "boundary": 0.0, "stroke": 0.0}  # logits past the threshold
_SUREST = 1e-4


def tissue_statements(
    corrections: Sequence[Correction],
    structures: Sequence[Structure],
    view: View,
    probabilities: Mapping[str, Raster],
) -> list[Statement]:
    """Each of the nearest tissue among `structures` that its name means."""
    tissues, statements = [n for n, own in enumerate(structures) if own.name in probabilities], []
    for correction in corrections:
        statement = Statement.of(correction, view, _REACH)
        place = view.from_ras(correction.points.mean(axis=0))
        distances = {
            n: np.linalg.norm(probabilities[structures[n].name].bounds.mean(axis=0) - place)
            for n in meant_structures(structures, correction.structure, tissues)
        }
        statements.append(replace(statement, structure=min(distances, key=distances.__getitem__)))
    return statements


def shifted(probabilities: Raster, statements: Sequence[Statement], threshold: float) -> Raster:
    """With each point of the `statements` on its side of the `threshold`, or at it."""
    moved = replace(probabilities, values=probabilities.values.copy()) if statements else probabilities
    for statement in (own for own in statements if own.kind in _MARGINS):
        margin = _MARGINS[statement.kind]
        for point in statement.points:
            near = moved.cropped(point + np.array([[-3], [3]]) * _REACH)
            logits = replace(near, values=logit(near.values.clip(_SUREST, 1 - _SUREST)))
            lacking = logit(threshold) + margin - logits.sample(point[None])[0]
            if lacking * margin >= 0:
                bell = np.exp(-np.square(near.centres() - point).sum(axis=-1) / (2 * _REACH**2))
                near.values[...] = expit(logits.values + lacking * bell)
    return moved


def impose(statements: Sequence[Statement], labels: Labels, view: View) -> None:
    """Make points, ends and drawn slices hold voxel for voxel, in place."""
    masks = [view.upright(mask) for mask in labels.masks]
    ends = [end for n in {own.structure for own in statements} for end in ends_of(statements, n, masks[n])]
    MaskEditor(masks, labels.structures, (), view.spacing).obey(statements, ends)
