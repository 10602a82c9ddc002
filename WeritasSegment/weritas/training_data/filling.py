"""Filling one mask between the slices that it was drawn on, by its outlines and by the image."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.labels import Slices
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.shapes.between_slices import bend_to_slices, depth_through, section_depth

_MOST_VOXELS = 200_000
_LEVELS = 16
# Lengths are in widths: the square root of the largest outline's area.
_MARGIN = 0.6
_BAND = 0.3
_CELL = 0.15
_SMOOTHING = 0.035
_FREEDOM = 0.1  # how far one unit of the image's log odds moves the boundary
_REACH = 0.5  # of a drawn slice, where it overrules the shape and the image
_EVERYWHERE = 0.15  # the weight of all the slices, against that of the nearest outline
_UNSEEN = 0.08  # the chance of an intensity that no slice showed


def filled_depth(
    mask: Raster, slices: Slices, image: Raster, flat_ends: bool = False, whole: Bools | None = None
) -> Floats:
    """On the voxels of `mask`: about how deep each lies in the whole structure, mm, positive inside.

    It meets the outlines on the `slices`, none of which is empty. Between them it gives way to the `image`,
    as far as they show that the inside and the outside look different.
    For one part of a `whole`, which is drawn on the same slices, only the other parts count as outside.
    """
    spacing = mask.spacing
    width = max(
        float(np.sqrt(np.count_nonzero(mask.values.take(index, axis)) * np.delete(spacing, axis).prod()))
        for axis, index in slices
    )
    box = bounding_box(mask.values, np.ceil(_MARGIN * width / spacing).astype(int) + 1) or ()
    near, own = mask.part(box), tuple((axis, index - box[axis].start) for axis, index in slices)
    while (np.ptp(near.bounds, axis=0) / spacing).prod() > _MOST_VOXELS:
        spacing = np.maximum(spacing, 1.1 * spacing.min())
    image = image.part(box).in_whole_voxels(spacing)
    counted = np.ones_like(near.values) if whole is None else whole[box]
    evidence = replace(image, values=_log_odds(near, own, image, width, counted)).blurred(_SMOOTHING * width)
    depth = replace(image, values=depth_through(near, own, image, flat_ends) + _FREEDOM * width * evidence)
    found = np.full(mask.values.shape, -np.inf, np.float32)
    found[box] = depth.extended(2).on_lattice(near.origin, near.spacing, near.values.shape).values
    bend_to_slices(found[box], near, own, _REACH * width)
    return found


def _log_odds(mask: Raster, slices: Slices, image: Raster, width: float, counted: Bools) -> Floats:
    """For each voxel of the `image`: of being inside, by the intensities round the nearest outlines."""
    places, sides = [], []
    for axis, index in slices:
        section = mask.values.take(index, axis)
        spacing = np.delete(mask.spacing, axis)
        band = np.abs(section_depth(section, spacing)) < max(_BAND * width, spacing.max())
        band &= counted.take(index, axis)
        places.append(np.insert(np.argwhere(band), axis, index, axis=1))
        sides.append(section[band])
    points, inside = np.concatenate(places) * mask.spacing + mask.origin, np.concatenate(sides)
    if inside.all() or not inside.any():
        return np.zeros_like(image.values)
    low, high = np.percentile(image.sample(points), (1, 99))
    scaled = np.nan_to_num((image.values - low) / (high - low or 1))
    levels = replace(image, values=(scaled * (_LEVELS - 3) + 1).clip(0, _LEVELS - 1))
    sides_mm = np.ptp(image.bounds, axis=0)
    cell = max(_CELL * width, sides_mm.max() / 32)
    histograms = np.zeros((2, *(np.ceil(sides_mm / cell).astype(int) + 1), _LEVELS), np.float32)
    bins = np.column_stack([inside, (points - image.origin) / cell, levels.sample(points)])
    np.add.at(histograms, tuple(np.rint(bins).astype(int).clip(0).T), 1)
    histograms = ndimage.gaussian_filter(histograms, (0, 1.5, 1.5, 1.5, 0.8), mode="constant")
    histograms /= histograms.sum(axis=-1, keepdims=True).max(axis=(1, 2, 3), keepdims=True)
    overall = histograms.sum(axis=(1, 2, 3), keepdims=True)
    histograms += _EVERYWHERE * overall / overall.sum(axis=-1, keepdims=True)
    outer, inner = histograms / histograms.sum(axis=-1, keepdims=True) + _UNSEEN / _LEVELS
    cells = np.indices(levels.values.shape) * (image.spacing / cell)[:, None, None, None]
    return ndimage.map_coordinates(np.log(inner / outer), [*cells, levels.values], order=1, mode="nearest")
