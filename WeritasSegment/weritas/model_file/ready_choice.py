"""Which ready model suits an exam, and which of its plain files suits a model."""

import re
from collections.abc import Sequence

import numpy as np

from weritas.arrays import Array
from weritas.core.card import Card
from weritas.core.sequences import SeriesFacts, suited_series, weighting_named
from weritas.geometry.grid import Grid
from weritas.geometry.view import View, acquired_plane

_ORGAN_WORDS = {"prostate-zones": r"prostat|pelvi", "breast": r"breast|mamma"}
_BEFORE, _AFTER = (
    re.compile(rf"(?<![a-z]){word}(?![a-z])", re.I) for word in ("pre", r"post[ _-]?[01]?(?!\d)")
)
_SAMPLING = 4.0  # mm
_AIR = 0.12  # of the brightest tissue
_CHEST = 250.0  # mm; an axial scan of breasts is wider
_MOUND = 30.0  # mm by which a breast stands out from the skin above or below it


def suited_ready_model(descriptions: Sequence[str], scans: Sequence[tuple[Array, Grid]]) -> str:
    """By the first of an exam's `descriptions` that names one organ, or else by its scans `[k, j, i]`."""
    for text in descriptions:
        named = [model for model, words in _ORGAN_WORDS.items() if re.search(words, text, re.I)]
        if len(named) == 1:
            return named[0]
    # The prostate's model takes no sagittal scan, so only a T2 speaks for it.
    if {acquired_plane(grid) for _, grid in scans} == {"sagittal"}:
        return "prostate-zones" if "T2" in map(weighting_named, descriptions) else "breast"
    return "breast" if _shows_a_mound(*max(scans, key=lambda scan: scan[0].size)) else "prostate-zones"


def suited_file(files: Sequence[SeriesFacts], shown: int, card: Card) -> int:
    """Of files of one folder that are described by their names, the one to outline.

    They need not be of one patient, so it is the `shown` one unless that is plainly unsuited.
    """
    names = [own.description for own in files]
    if card.measures_enhancement:
        return next((index for index, name in enumerate(names) if file_after(name, names) == shown), shown)
    kinds = ("", weighting_named(card.settings.scan_kind))

    def may_suit(index: int) -> bool:
        numbered_alike = all(number in names[shown] for number in re.findall(r"\d{2,}", names[index]))
        return numbered_alike and files[index].plane in card.planes and files[index].weighting in kinds

    suited = suited_series(files, card.plane, card.settings.scan_kind)
    return suited[0] if not may_suit(shown) and len(suited) == 1 and may_suit(suited[0]) else shown


def file_after(name: str, names: Sequence[str]) -> int | None:
    """The place among `names` of the one that is `name` with "post" or "post1" for "pre", if just one is."""
    wanted = _BEFORE.sub("\0", name)
    found = [index for index, own in enumerate(names) if name != wanted == _AFTER.sub("\0", own)]
    return found[0] if len(found) == 1 else None


def _shows_a_mound(voxels: Array, grid: Grid) -> bool:
    """Seen from the side, a breast juts into air. A pelvis fills the scan, or has a level front."""
    if voxels.ndim != 3 or grid.dimensions != 3:
        return False
    view = View.of(grid, "axial")
    if acquired_plane(grid) == "axial" and view.shape[2] * view.spacing[2] < _CHEST:
        return False
    strides = np.maximum(_SAMPLING // view.spacing, 1).astype(int)
    coarse = np.nan_to_num(view.upright(voxels)[tuple(slice(None, None, step) for step in strides)])
    darkest, brightest = np.percentile(coarse, [1, 99])
    body = coarse > darkest + _AIR * (brightest - darkest)
    profile = body.mean(axis=2) > 0.1  # [foot to head, front to back]
    skin = (np.cumsum(profile, axis=1) < 3).sum(axis=1) * strides[1] * view.spacing[1]
    in_front = body[:, : body.shape[1] // 3 + 1]
    return bool(in_front.mean() < 0.5 and np.ptp(np.percentile(skin, [5, 95])) > _MOUND)
