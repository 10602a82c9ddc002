"""Finding the organ anywhere in the field of view."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from weritas.arrays import Floats
from weritas.features.patches import PatchSource, centred, lattice, terms
from weritas.geometry.boxes import size_of
from weritas.geometry.raster import Raster
from weritas.locating.placement import Placement
from weritas.nn.losses import laplace_parameters
from weritas.nn.network import Network

# Lengths are shares of the organ's size.
PIXEL = 1 / 10
NEAR = 0.35
_START_SPACING = 0.3
OUTPUT_GAIN = 5.0  # brings the network's targets to a spread of about one
_USUAL_SIZES = (1.0, 1.6)
_ODD_SIZES = (0.65, 2.2)
_CONVINCING = 1.0  # logit
_FOLLOWED = 64
_CANDIDATES = 3
_STARTS_PER_STEP = 1500


def patch_offsets(dimensions: int) -> Floats:
    """`(points, d)`: where the locator looks, in organ sizes. It sees about twice the organ's width."""
    if dimensions == 2:
        return lattice(centred(19, 0.11), centred(19, 0.11))
    box = lattice(centred(9, 0.18), centred(13, 0.15), centred(13, 0.15))
    return box[np.linalg.norm(box / [0.85, 1, 1], axis=1) < 0.97]


@dataclass(frozen=True, eq=False)
class Locator:
    """From a coarse patch, tells whether the organ is near, where its centre is, and how large it is.

    Attributes:
        network: gives the logit of being near, then estimates of the offset to the centre in patch sizes
            and of the logarithm of each side of the box.
        extent: `(d,)`, the sides of a typical box round the structures, mm.
    """

    network: Network
    extent: Floats

    @property
    def size(self) -> float:
        return float(size_of(self.extent))

    def locate(self, image: Raster, near: Floats | None = None) -> Generator[None, None, Placement]:
        """The likeliest box round the organ; see `candidates`."""
        return (yield from self.candidates(image, near))[0][0]

    def candidates(
        self, image: Raster, near: Floats | None = None
    ) -> Generator[None, None, list[tuple[Placement, float]]]:
        """A few separate boxes that may hold the organ, each with its logit, the likeliest first.

        They have to suit any points `near` `(p, d)` on the boundary.
        """
        source = PatchSource.of(image, self.size * PIXEL)
        found = yield from self._search(source, image, near, _USUAL_SIZES)
        if found[0][1] < _CONVINCING:
            found += yield from self._search(source, image, near, _ODD_SIZES)
        return sorted(found, key=lambda candidate: -candidate[1])

    def _search(
        self, source: PatchSource, image: Raster, near: Floats | None, sizes: tuple[float, ...]
    ) -> Generator[None, None, list[tuple[Placement, float]]]:
        """As `candidates`, starting everywhere at these multiples of the typical size."""
        spans = np.ptp(image.bounds, axis=0)
        looks = []
        for size in self.size * np.array(sizes):
            step = size * _START_SPACING
            starts = image.bounds.mean(axis=0) + lattice(
                *(centred(int(span / step) + 1, step) for span in spans)
            )
            for part in np.array_split(starts, len(starts) // _STARTS_PER_STEP + 1):
                yield
                looks.append(self._look(source, part, np.full(len(part), size)))
        logits, centres, extents = (np.concatenate(values) for values in zip(*looks, strict=True))
        best = np.argsort(-(logits - _misfit(near, centres, extents)), kind="stable")[:_FOLLOWED]
        centres, extents = centres[best], extents[best]
        for _ in range(3):
            logits, centres, extents = self._look(source, centres, size_of(extents))
        logits = logits - _misfit(near, centres, extents)
        neighbours = cdist(centres, centres) < NEAR * self.size
        votes = neighbours @ expit(logits) + 1e-9
        found: list[tuple[Placement, float]] = []
        while len(found) < _CANDIDATES and votes.max() > 0:
            yield
            winner = votes.argmax()
            placement, logit = self._settle(source, centres[winner], extents[winner], rounds=3)
            found.append(
                (placement, logit - float(_misfit(near, placement.centre[None], placement.extent[None])[0]))
            )
            votes[neighbours[winner]] = 0
        return sorted(found, key=lambda candidate: -candidate[1])

    def measure_at(self, image: Raster, centre: Floats) -> Floats:
        """`(d,)`: the sides of the box of an organ that is known to lie at `centre`."""
        return self._settle(PatchSource.of(image, self.size * PIXEL), centre, self.extent, rounds=1)[0].extent

    def _settle(
        self, source: PatchSource, centre: Floats, extent: Floats, rounds: int
    ) -> tuple[Placement, float]:
        """Average the answers from all round, which makes them steady against small shifts."""
        stencil = lattice(*[centred(3, 0.1) if len(centre) == 3 else centred(5, 0.06)] * len(centre))
        for _ in range(rounds):
            size = size_of(extent)
            logits, centres, extents = self._look(
                source, centre + stencil * size, np.full(len(stencil), size)
            )
            centre, extent = centres.mean(axis=0), extents.mean(axis=0)
        return Placement(centre, extent), float(logits.mean())

    def _look(self, source: PatchSource, places: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        """From patches at `places` `(m, d)`: logits of being near, centres `(m, d)`, and sides `(m, d)`."""
        sizes = np.clip(sizes, self.size / 2.5, self.size * 2.5)[:, None]
        maps = np.concatenate([places[:, None], sizes[:, None] * np.eye(places.shape[1])], axis=1)
        outputs = self.network(source.read(maps, self._basis)).astype(float)
        offsets, log_sides = np.split(laplace_parameters(outputs[:, 1:])[0] / OUTPUT_GAIN, 2, axis=1)
        sides = self.extent * sizes / self.size * np.exp(np.clip(log_sides, -1, 1))
        return outputs[:, 0], places + offsets * sizes, sides

    @cached_property
    def _basis(self) -> Floats:
        return terms(patch_offsets(len(self.extent)))


def _misfit(points: Floats | None, centres: Floats, extents: Floats) -> Floats:
    """`(m,)`, in logits: how badly each box `(m, d)` suits points `(p, d)` that lie on the boundary."""
    if points is None:
        return np.zeros(len(centres))
    reach = (np.abs(points[:, None] - centres) / (extents / 2)).max(axis=2)
    return 20 * np.maximum(reach - 1.4, 0).mean(axis=0)
