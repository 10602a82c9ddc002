"""A case's masks as training takes them: upright, without specks, and cut to the box round them."""

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools
from weritas.core.labels import Labels
from weritas.errors import WeritasError
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.geometry.view import View


def cut_masks(name: str, labels: Labels, view: View) -> tuple[Raster, ...]:
    """Each structure of the case called `name`, in view coordinates."""
    whole = [view.upright(mask) for mask in labels.masks]
    if (rough := bounding_box(np.logical_or.reduce(whole))) is None:
        raise WeritasError(f"Case '{name}' has an empty mask for structure '{labels.structures[0].name}'.")
    masks = [without_specks(mask[rough]) for mask in whole]
    tight = bounding_box(np.logical_or.reduce(masks)) or ()
    origin = np.array([a.start + b.start for a, b in zip(rough, tight, strict=True)]) * view.spacing
    return tuple(Raster(mask[tight].copy(), origin, view.spacing) for mask in masks)


def without_specks(mask: Bools) -> Bools:
    """The pieces of a mask that training learns: those over 2% of the largest."""
    pieces, _ = ndimage.label(mask, np.ones((3,) * mask.ndim))
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    return (sizes > 0.02 * sizes.max())[pieces]
