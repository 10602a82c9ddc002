"""What a scan itself says against outlining it with a model, whatever the outline."""

from collections.abc import Callable

import numpy as np

from weritas.arrays import Array
from weritas.core.anatomy import PROSTATE
from weritas.core.card import Card
from weritas.core.scan import Scan
from weritas.core.sequences import weighting_named
from weritas.features.prepared import PreparedImage, Scales
from weritas.fitting.flags import Flag
from weritas.fitting.model import Model
from weritas.fitting.signal_void import has_void
from weritas.geometry.view import acquired_plane
from weritas.locating.presence import Detection
from weritas.locating.score_rule import ScoreRule
from weritas.wording import counted

_THICK_SLICES = 2.0  # times the pixel size: too coarse to be read in another plane
_ROUNDING = 3e-6  # of a header's numbers. A size that was worked out, and not made up, is seldom so near 1.
_SMOOTHER = 0.65


def mismatch(scan: Scan, card: Card) -> str:
    """Why the scan is of another kind than the model learned from; empty if nothing says so."""
    grid, plane = scan.grid, acquired_plane(scan.grid)
    thick = grid.dimensions == 2 or grid.spacing.max() > _THICK_SLICES * grid.spacing.min()
    if thick and plane not in (None, *card.planes):
        return f"The scan's slices are {plane}, but the model learned from {' and '.join(card.planes)} ones."
    learned, stated = weighting_named(card.settings.scan_kind), scan.source.weighting if scan.source else ""
    if learned and stated and learned != stated:
        return f"The scan's header says that it is {stated}, but the model learned from {learned} scans."
    return ""


def few_cases_flags(card: Card) -> tuple[Flag, ...]:
    """A model that knows little refuses no patient, so it doubts them all."""
    learned = counted(card.patients + card.earlier_patients, "patient")
    what = "every slice" if card.dimensions == 3 else "the whole outline"
    text = f"The model has learned from only {learned}, so this is a first proposal: check {what}."
    return (Flag("few_cases", text),) if card.knows_little else ()


def voxel_size_flags(scan: Scan, scales: Scales) -> tuple[Flag, ...]:
    """Software that drops a voxel size writes exactly 1 mm. A model that learned at 1 mm cannot tell."""
    grid = scan.grid
    reset = np.count_nonzero((np.abs(grid.spacing - 1) < _ROUNDING) & (np.array(grid.shape) > 1))
    from_scanner = scan.source is not None and bool(scan.source.series_uid)
    if grid.unit != "mm" or reset < 2 or from_scanner or abs(scales.pixel - 1) < 0.01:
        return ()
    if reset == 3 and _is_interpolated(scan.voxels):
        return ()
    text = (
        "The scan's voxel size is exactly 1 mm, as in a file that has lost it. "
        "If that is not the true size, every measurement is wrong."
    )
    return (Flag("voxel_size", text),)


def _is_interpolated(voxels: Array) -> bool:
    """Whether thick slices were resampled to cubes: one axis is then much smoother than both others."""
    middle = voxels[tuple(slice(size // 4, size - size // 4) for size in voxels.shape)].astype(np.float32)
    smoothest, *others = sorted(np.abs(np.diff(middle, axis=axis)).mean() for axis in range(3))
    return bool(smoothest < _SMOOTHER * others[0])


def appearance_flags(
    scan: Scan, image: PreparedImage, model: Model, detection: Detection, after_fit: Callable[[], Detection]
) -> tuple[Flag, ...]:
    """Why the scan round the organ that was found is unlike those that the model learned from, if it is."""
    assert model.presence is not None
    rule, card = model.presence.rule, model.card
    if not isinstance(rule, ScoreRule):  # The thresholds only accept or refuse.
        return ()
    in_pelvis = card.structures[0].anatomy == PROSTATE and (card.dimensions, card.plane) == (3, "axial")
    if in_pelvis and has_void(scan, image, detection.placement.centre):
        text = "Part of the scan beside the prostate has no signal, as near a hip implant: check the outline."
        return (Flag("signal_void", text),)
    if not rule.doubts(detection, after_fit):
        return ()
    if detection.texture_distance > rule.max_texture_distance:
        how = "is noisier or more blurred than those that the model learned from, or of another contrast"
    else:
        how = "looks unlike those that the model learned from, in its anatomy or by an artefact"
    return (Flag("unusual_scan", f"The scan {how}: check the outline."),)
