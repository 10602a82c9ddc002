"""Outline the breasts in a whole scan, and the fibroglandular tissue in them."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.anatomy import BREAST, FIBROGLANDULAR, Side
from weritas.core.labels import Structure
from weritas.core.scan import Scan
from weritas.features.prepared import PreparedImage
from weritas.fitting.outliner import Boundary, WholeScanOutline
from weritas.fitting.steps import Step
from weritas.geometry.raster import Raster
from weritas.measuring.breast import is_cut
from weritas.methods.breast.lattice import LatticeSegmenter
from weritas.methods.breast.refiner import Refiner
from weritas.methods.breast.sides import BOTH_SIDES, separated, side_of_one
from weritas.shapes.shape import Shape
from weritas.shapes.surface_nets import surface_nets
from weritas.stepping import mapped

_AIR_IN_CT = (-1100, -850)  # Hounsfield units
_AIR = 0.15  # of a scan, at least
_DARKEST_WALL = 0.13  # of the breast's signal. Muscle has twice that even beside unsuppressed fat.
_CONTEXT = 10.0  # mm round a breast in which its tissue is looked for
_NONE = 0.01  # the probability that the network gives even to air
_LEAST_ERROR = 0.4  # mm


def structures_of(*sides: Side) -> tuple[Structure, ...]:
    """The breasts, and then the tissue in each. A breast of unknown side has the right one's values."""
    breasts = [Structure(f"{side} {BREAST}".strip(), 2 if side == "left" else 1) for side in sides]
    inner = [Structure(f"{b.side} {FIBROGLANDULAR}".strip(), b.label + 2, inside=b.name) for b in breasts]
    return (*breasts, *inner)


@dataclass(frozen=True, eq=False)
class BreastOutliner:
    """Two U-Nets: one reads the whole scan coarsely, and one each breast finely.

    Attributes:
        least_ml: anything smaller is no breast.
        least_certainty: the Dice that the first network must expect of itself, or the scan is refused.
        zooms: at which that network reads the scan again, as test-time augmentation. Each is below 1.
        mirrors: whether it then reads it mirrored.
        refiner: moves its surfaces onto the skin and the chest wall.
    """

    breast: LatticeSegmenter
    gland: LatticeSegmenter
    least_ml: float
    least_certainty: float
    zooms: tuple[float, ...] = ()
    mirrors: bool = False
    refiner: Refiner | None = None

    def find(self, scan: Scan, image: PreparedImage) -> Generator[Step, None, WholeScanOutline | None]:
        """See `WholeScanOutliner`."""
        lattice = self.coarse(image.raster)
        whole = yield from mapped(self._at_each_zoom(lattice), lambda _: Step("locate"))
        if not (breasts := separated(whole, self.least_ml)):
            return None
        yield Step("locate")
        sides: list[Side] = ["right", "left"]
        if len(breasts) == 1:
            sides = [side_of_one(breasts[0], image.view, scan.source.side if scan.source else "")]
        parts = [_surface(own, image.raster.bounds) for own in breasts]
        shape = coarse = Shape.joined(parts)
        yield Step("search", coarse)
        if self.refiner:
            # Where the breast goes on beyond a point, the midline or the scan's edge has closed it.
            free = whole.sample(coarse.points + whole.spacing * coarse.normals()) < 0.5
            work = self.refiner.refined(coarse, image.raster, free)
            shape = yield from mapped(work, lambda _: Step("search", coarse))
        structures, both = structures_of(*sides), np.ptp(image.raster.bounds[:, 2]) > BOTH_SIDES
        found = np.logical_or.reduce([own.values > 0.5 for own in breasts])
        certainty = 2 * whole.values[found].sum() / (found.sum() + whole.values[whole.values > _NONE].sum())
        return WholeScanOutline(
            Boundary(shape, _errors(whole, coarse)),
            structures,
            cut=tuple(
                structures[n].name for n, own in enumerate(breasts) if is_cut(own.values > 0.5, own.spacing)
            ),
            missing=tuple(
                f"{side} {BREAST}" for side in ("right", "left") if both and all(sides) and side not in sides
            ),
            convincing=bool(certainty >= self.least_certainty)
            and _has_chest_wall(lattice, found)
            and not _is_ct(scan),
            notes=() if all(sides) else ("The scan's header does not tell which breast this is.",),
        )

    def coarse(self, signal: Raster) -> Raster:
        """The scan as the first network reads it."""
        lattice = self.breast.lattice(signal, exact=True)
        # Scanners leave the borders of a picture black, beside which noisy air would pass for tissue.
        return replace(lattice, values=np.maximum(lattice.values, np.quantile(lattice.values, _AIR)))

    def tissue(self, image: PreparedImage, box: Floats) -> Generator[None, None, Raster]:
        """See `WholeScanOutliner`."""
        part = image.raster.cropped(box + np.array([[-_CONTEXT], [_CONTEXT]]))
        return self.gland.probabilities(self.gland.lattice(part, exact=False))

    def _at_each_zoom(self, lattice: Raster) -> Generator[None, None, Raster]:
        """The breast's mean probability."""
        total = (yield from self.breast.probabilities(lattice)).values
        side = np.s_[..., :: -1 if self.mirrors else 1]
        for zoom in self.zooms:
            own = lattice.in_whole_voxels(lattice.spacing / zoom)
            own = yield from self.breast.probabilities(replace(own, values=own.values[side]))
            own = replace(own, values=own.values[side])
            total += own.extended(2).on_lattice(lattice.origin, lattice.spacing, total.shape).values
        return replace(lattice, values=total / (1 + len(self.zooms)))


def _has_chest_wall(signal: Raster, breasts: Bools) -> bool:
    """An implant that shines alone has the shape of a breast, but nothing behind it."""
    rows = np.arange(breasts.shape[1])[:, None]
    last = np.where(breasts, rows, -np.inf).max(axis=1, keepdims=True)
    behind = signal.values[(rows > last + 1) & (rows <= last + 5)]
    return not behind.size or bool(np.median(behind) > _DARKEST_WALL * np.median(signal.values[breasts]))


def _is_ct(scan: Scan) -> bool:
    """MRI has no negative values. In a CT of the chest, much is air."""
    sample = scan.voxels[::3, ::5, ::5]
    return bool(np.mean((sample > _AIR_IN_CT[0]) & (sample < _AIR_IN_CT[1])) > 0.1)


def _surface(breast: Raster, bounds: Floats) -> Shape:
    """Where the scan cuts the breast, it is closed at the scan's `bounds` `(2, 3)`."""
    surface = surface_nets(breast.extended(1), 0.5)
    return surface.at(surface.points.clip(*bounds))


def _errors(probabilities: Raster, shape: Shape) -> Floats:
    """`(n,)`, mm: how wide the band is in which the network is undecided, beyond a sharp edge's blur."""
    step = probabilities.spacing[0] / 2
    along = np.arange(-7, 8)[:, None, None] * step * shape.normals()
    sampled = probabilities.sample(shape.points + along)
    return np.maximum(step * (2 * (sampled * (1 - sampled)).sum(axis=0) - 0.75), _LEAST_ERROR)
