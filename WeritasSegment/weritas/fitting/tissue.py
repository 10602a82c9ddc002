"""Tissue that has no typical shape, as the voxels of an outlined structure that pass a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from weritas.arrays import Array
from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.geometry.boxes import bounding_box, box_round
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.shape import Shape
from weritas.shapes.surface_nets import surface_round

DEFAULT_THRESHOLD = 0.5
_RIM_BLUR, _RIM_LEVEL = 2.0, 0.86  # mm, and of the blurred outline: leaves out its outer 2 mm, the skin
_RIM_REACH = np.array([[-8.0], [8.0]])  # mm round a change of the outline, beyond which the rim stays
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
        cls,
        view: View,
        probabilities: Mapping[str, Raster],
        labels: Labels,
        inner: Sequence[Structure],
        earlier: "Tissue | None" = None,
    ) -> "Tissue":
        """Of the `inner` structures, within their parents in `labels`. An `earlier` one saves work."""
        known, masks = earlier._within if earlier else {}, _masks_by_name(labels)
        within = {
            own.name: _cut_to(
                probabilities[own.name], view.upright(masks[own.inside]), view, known.get(own.name)
            )
            for own in inner
        }
        return cls(view, probabilities, within)

    def at(self, threshold: float) -> "Tissue":
        """With another threshold, between 0 and 1. A lower one gives more tissue."""
        if not 0 < threshold < 1:
            raise WeritasError(f"The tissue's threshold lies between 0 and 1, not at {threshold:g}.")
        return replace(self, threshold=threshold)

    def applied_to(self, labels: Labels, structures: Sequence[Structure] = ()) -> Labels:
        """With the masks of the tissue replaced; and as `structures`, if it has yet to be added."""
        structures, given = tuple(structures) or labels.structures, _masks_by_name(labels)
        masks = np.zeros((len(structures), *labels.grid.shape), bool)
        for structure, mask in zip(structures, masks, strict=True):
            if own := self._within.get(structure.name):
                np.greater(own.levels, int(self.threshold * _LEVELS), out=self.view.upright(mask)[own.box])
            elif box := bounding_box(given[structure.name]):
                mask[box] = given[structure.name][box]
        return replace(labels, masks=masks, structures=structures)

    def surface(self, name: str) -> Shape:
        """Round one inner structure, in view coordinates. One point holds the place of an empty one."""
        own = self._within[name]
        if self.threshold not in own.surfaces:
            own.surfaces.clear()
            # At half the resolution, since strands would make it huge.
            inside = replace(own.lattice, values=own.lattice.values > self.threshold)
            own.surfaces[self.threshold] = surface_round(inside, 2 * inside.spacing)
        return own.surfaces[self.threshold]

    def confidence(self, name: str) -> float:
        """The Dice that the probabilities of one inner structure imply."""
        values = self._within[name].lattice.values
        taken = values[values > self.threshold]
        return float(2 * taken.sum() / (taken.size + values.sum() + 1e-9))


def _masks_by_name(labels: Labels) -> dict[str, Array]:
    return {own.name: mask for own, mask in zip(labels.structures, labels.masks, strict=True)}


def _cut_to(probabilities: Raster, outline: Array, view: View, known: _Within | None) -> _Within:
    """Only the part that differs from what is `known` is made anew."""
    whole = Raster(outline, np.zeros(3), view.spacing)
    box = whole.box_of(probabilities.bounds)
    own = whole.part(box)
    if known and known.box == box and known.lattice.values.shape == probabilities.values.shape:
        changes = [replace(own, values=own.values != known.outline)]
        if probabilities is not known.probabilities:
            changes.append(replace(probabilities, values=probabilities.values != known.probabilities.values))
        corners = [raster.part(cells).bounds for raster in changes if (cells := bounding_box(raster.values))]
        if not corners:
            return known
        changed, values, levels = (
            box_round(np.vstack(corners)),
            known.lattice.values.copy(),
            known.levels.copy(),
        )
    else:
        changed, values = probabilities.bounds, np.zeros_like(probabilities.values)
        levels = np.zeros(own.values.shape, np.uint8)
    lattice = replace(probabilities, values=values)

    around, renewed = probabilities.cropped(changed + 2 * _RIM_REACH), lattice.cropped(changed + _RIM_REACH)
    coarse = whole.on_lattice(around.origin, around.spacing, around.values.shape)
    deep = np.clip(0.5 + 8 * (coarse.blurred(_RIM_BLUR) - _RIM_LEVEL), 0, 1)
    renewed.values[...] = replace(around, values=around.values * deep).cropped(changed + _RIM_REACH).values

    cells = own.box_of(changed + _RIM_REACH)
    part = own.part(cells)
    fine = lattice.extended(1).on_lattice(part.origin, part.spacing, part.values.shape).values
    fine *= _LEVELS
    levels[cells] = fine.astype(np.uint8) * part.values
    return _Within(probabilities, box, own.values.copy(), lattice, levels)
