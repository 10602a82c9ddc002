"""Finding the organ anywhere in the field of view."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from weritas.arrays import Floats
from weritas.features.patches import PatchLayout, PatchSource, centred, lattice
from weritas.geometry.boxes import size_of
from weritas.geometry.raster import Raster
from weritas.locating.placement import Placement
from weritas.locating.position_prior import PositionPrior
from weritas.locating.start_choice import StartChoice
from weritas.nn.losses import laplace_parameters
from weritas.nn.network import Network

# Lengths are fractions of the organ's size.
_START_SPACING = 0.3
_USUAL_SIZES = (1.0, 1.6)
_UNUSUAL_SIZES = (0.65, 2.2)
_SIZES_WITH_PRIOR = (0.7, 1.0, 1.45)  # A few patients may all be large.
_SUFFICIENT_LOGIT = 1.0  # below which unusual sizes are searched too
_TOP_STARTS = 64
_CANDIDATES = 3
_STARTS_PER_STEP = 1500


@dataclass(frozen=True)
class BoxTask:
    """What the locator's network reads and predicts. Lengths are in organ sizes.

    It gives the logit of being near the organ. Then come the `laplace_parameters` of the offset to the
    centre, and of the logarithm of each side of the box against a typical one at the patch's scale.

    Attributes:
        near: the distance from the centre that counts as near.
        output_gain: those values are times this, which brings them to a variance of about one.
    """

    patch: PatchLayout
    near: float = 0.35
    output_gain: float = 5.0

    def targets(self, offsets: Floats, log_sides: Floats) -> Floats:
        """`(m, 1 + 2d)` from two arrays `(m, d)`. Far from the organ, its box is unknown."""
        distance = np.linalg.norm(offsets, axis=1, keepdims=True)
        box = np.where(distance > 2 * self.near, np.nan, self.output_gain * np.hstack([offsets, log_sides]))
        return np.hstack([distance < self.near, box])

    def decode(self, outputs: Floats) -> tuple[Floats, Floats, Floats]:
        """The logits `(m,)`, and the offsets and log sides that `targets` encodes."""
        offsets, log_sides = np.split(laplace_parameters(outputs[:, 1:])[0] / self.output_gain, 2, axis=1)
        return outputs[:, 0], offsets, log_sides


@dataclass(frozen=True, eq=False)
class Locator:
    """From a coarse patch, tells whether the organ is near, where its centre is, and how large it is.

    Attributes:
        extent: `(d,)`, the sides of a typical box round the structures, mm.
        prior: if it learned from few patients. Only then does the `start_choice` count.
    """

    network: Network
    extent: Floats
    task: BoxTask
    prior: PositionPrior | None = None
    start_choice: StartChoice = field(default_factory=StartChoice)

    def __post_init__(self) -> None:
        if self.task.patch.offsets.shape != (len(self.network.weights[0]), len(self.extent)):
            raise ValueError("the locator's patch does not fit its network")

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

        They have to suit any points `near` `(p, d)` on the boundary, or else the `prior`.
        """

        def penalty(centres: Floats, extents: Floats) -> Floats:
            if near is not None:
                return _point_penalty(near, centres, extents)
            return self.prior.penalty(image, centres) if self.prior else np.zeros(len(centres))

        source = self.task.patch.source(image, self.size)
        found = yield from self._search(
            source, image, penalty, _SIZES_WITH_PRIOR if self.prior else _USUAL_SIZES
        )
        if found[0][1] < _SUFFICIENT_LOGIT and not self.prior:
            found += yield from self._search(source, image, penalty, _UNUSUAL_SIZES)
        return sorted(found, key=lambda candidate: -candidate[1])

    def _search(
        self,
        source: PatchSource,
        image: Raster,
        penalty: Callable[[Floats, Floats], Floats],
        sizes: tuple[float, ...],
    ) -> Generator[None, None, list[tuple[Placement, float]]]:
        """As `candidates`, starting everywhere at these multiples of the typical size."""
        spans = np.ptp(image.bounds, axis=0)
        predictions = []
        for size in self.size * np.array(sizes):
            step = size * _START_SPACING
            starts = image.bounds.mean(axis=0) + lattice(
                *(centred(int(span / step) + 1, step) for span in spans)
            )
            for part in np.array_split(starts, len(starts) // _STARTS_PER_STEP + 1):
                yield
                predictions.append(self._predict(source, part, np.full(len(part), size)))
        logits, centres, extents = (np.concatenate(values) for values in zip(*predictions, strict=True))
        best = np.argsort(-(logits - penalty(centres, extents)), kind="stable")[:_TOP_STARTS]
        centres, extents = centres[best], extents[best]
        for _ in range(3):
            logits, centres, extents = self._predict(source, centres, size_of(extents))
        logits = logits - penalty(centres, extents)
        neighbours = np.linalg.norm(centres[:, None] - centres, axis=2) < self.task.near * self.size
        votes = neighbours @ expit(logits) + 1e-9
        found: list[tuple[Placement, float]] = []
        while len(found) < _CANDIDATES and votes.max() > 0:
            yield
            winner = votes.argmax()
            placement, logit = self._mean_shift(source, centres[winner], extents[winner], rounds=3)
            found.append(
                (placement, logit - float(penalty(placement.centre[None], placement.extent[None])[0]))
            )
            votes[neighbours[winner]] = 0
        return sorted(found, key=lambda candidate: -candidate[1])

    def measure_at(self, image: Raster, centre: Floats) -> Floats:
        """`(d,)`: the sides of the box of an organ that is known to lie at `centre`."""
        source = self.task.patch.source(image, self.size)
        return self._mean_shift(source, centre, self.extent, rounds=1)[0].extent

    def logit_at(self, image: Raster, box: Floats) -> float:
        """How much a `box` `(2, d)` looks like the organ's."""
        centre, extent = box.mean(axis=0), np.ptp(box, axis=0) + 1e-6
        return self._mean_shift(self.task.patch.source(image, self.size), centre, extent, rounds=1)[1]

    def _mean_shift(
        self, source: PatchSource, centre: Floats, extent: Floats, rounds: int
    ) -> tuple[Placement, float]:
        """Move to the mean prediction of a stencil of patches, which is robust to small shifts."""
        stencil = lattice(*[centred(3, 0.1) if len(centre) == 3 else centred(5, 0.06)] * len(centre))
        for _ in range(rounds):
            size = size_of(extent)
            logits, centres, extents = self._predict(
                source, centre + stencil * size, np.full(len(stencil), size)
            )
            centre, extent = centres.mean(axis=0), extents.mean(axis=0)
        return Placement(centre, extent), float(logits.mean())

    def _predict(self, source: PatchSource, places: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        """From patches at `places` `(m, d)`: logits of being near, centres `(m, d)`, and sides `(m, d)`."""
        sizes = np.clip(sizes, self.size / 2.5, self.size * 2.5)[:, None]
        patches = self.task.patch.read(source, places, sizes[:, None] * np.eye(places.shape[1]))
        logits, offsets, log_sides = self.task.decode(self.network(patches).astype(float))
        sides = self.extent * sizes / self.size * np.exp(np.clip(log_sides, -1, 1))
        return logits, places + offsets * sizes, sides


def _point_penalty(points: Floats, centres: Floats, extents: Floats) -> Floats:
    """`(m,)`, in logits: how badly each box `(m, d)` suits points `(p, d)` that lie on the boundary."""
    reach = (np.abs(points[:, None] - centres) / (extents / 2)).max(axis=2)
    return 20 * np.maximum(reach - 1.4, 0).mean(axis=0)
