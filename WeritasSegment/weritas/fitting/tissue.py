"""Tissue that has no typical shape, as the voxels of an outlined structure that pass a threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from weritas.arrays import Array
from weritas.core.labels import Labels
from weritas.errors import WeritasError
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.shape import Shape
from weritas.shapes.surface_nets import surface_nets

DEFAULT_THRESHOLD = 0.5
_RIM_BLUR, _RIM_LEVEL = 2.0, 0.86  # mm, and of the blurred outline: leaves out its outer 2 mm, the skin
_LEVELS = 255


@dataclass(frozen=True, eq=False)
class _Within:
    """The tissue's `probabilities`, cut to one `outline`, which is that in a `box` of the upright scan.

    Attributes:
        lattice: the result on the network's voxels.
        levels: the same, from 0 to 255, on those of the box.
        surfaces: the last that was made, by its threshold.
    """

    probabilities: Raster
    box: tuple[slice, ...]
    outline: Array
    lattice: Raster
    levels: Array
    surfaces: dict[float, Shape] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Tissue:
    """How likely each voxel of some outlines is to be the tissue, so that a threshold takes milliseconds.

    Attributes:
        probabilities: for each inner structure by name, in and round its parent; view coordinates.
    """

    view: View
    probabilities: Mapping[str, Raster]
    _within: Mapping[str, _Within]
    threshold: float = DEFAULT_THRESHOLD

    @classmethod
    def of(
        cls, view: View, probabilities: Mapping[str, Raster], labels: Labels, earlier: "Tissue | None" = None
    ) -> "Tissue":
        """Within the outer structures of `labels`. Once those change, make it anew from the `earlier`."""
        known = earlier._within if earlier else {}
        masks = {own.name: mask for own, mask in zip(labels.structures, labels.masks, strict=True)}
        within = {
            own.name: _cut_to(
                probabilities[own.name], view.upright(masks[own.inside]), view, known.get(own.name)
            )
            for own in labels.structures
            if own.name in probabilities and own.inside in masks
        }
        return cls(view, probabilities, within)

    def at(self, threshold: float) -> "Tissue":
        """With another threshold, between 0 and 1. A lower one gives more tissue."""
        if not 0 < threshold < 1:
            raise WeritasError(f"The tissue's threshold lies between 0 and 1, not at {threshold:g}.")
        return replace(self, threshold=threshold)

    def applied_to(self, labels: Labels) -> Labels:
        """With the masks of the tissue replaced."""
        masks = np.zeros(labels.masks.shape, bool)
        for structure, mask, before in zip(labels.structures, masks, labels.masks, strict=True):
            if own := self._within.get(structure.name):
                self.view.upright(mask)[own.box] = own.levels > int(self.threshold * _LEVELS)
            elif box := bounding_box(before):
                mask[box] = before[box]
        return replace(labels, masks=masks)

    def surface(self, name: str) -> Shape:
        """Round one inner structure, in view coordinates. One point holds the place of an empty one."""
        own = self._within[name]
        if self.threshold not in own.surfaces:
            own.surfaces.clear()
            own.surfaces[self.threshold] = _surface(own.lattice, self.threshold)
        return own.surfaces[self.threshold]

    def confidence(self, name: str) -> float:
        """The Dice that the probabilities of one inner structure imply."""
        values = self._within[name].lattice.values
        taken = values[values > self.threshold]
        return float(2 * taken.sum() / (taken.size + values.sum() + 1e-9))


def _cut_to(probabilities: Raster, outline: Array, view: View, known: _Within | None) -> _Within:
    box = bounding_box(outline) or (slice(0, 1),) * 3
    own = Raster(outline, np.zeros(3), view.spacing).part(box)
    if (
        known
        and known.probabilities is probabilities
        and known.box == box
        and (known.outline == own.values).all()
    ):
        return known
    coarse = own.on_lattice(probabilities.origin, probabilities.spacing, probabilities.values.shape)
    deep = np.clip(0.5 + 8 * (coarse.blurred(_RIM_BLUR) - _RIM_LEVEL), 0, 1)
    lattice = replace(probabilities, values=probabilities.values * deep)
    fine = lattice.extended(1).on_lattice(own.origin, own.spacing, own.values.shape).values
    fine *= _LEVELS
    return _Within(probabilities, box, own.values.copy(), lattice, fine.astype(np.uint8) * own.values)


def _surface(lattice: Raster, threshold: float) -> Shape:
    """At half the resolution, since strands would make it huge, and at the level that keeps its volume."""
    if (box := bounding_box(inside := lattice.values > threshold, margin=2)) is None:
        return Shape(lattice.bounds.mean(axis=0, keepdims=True), np.zeros((0, 3), int), np.zeros(1, int))
    shares = replace(lattice, values=inside).part(box).resampled(2 * lattice.spacing)
    ranked = np.sort(shares.values[shares.values > 0])[::-1]
    return surface_nets(
        shares, 0.999 * float(ranked[int(ranked.sum())]) if ranked.sum() < len(ranked) else 0.5
    )
