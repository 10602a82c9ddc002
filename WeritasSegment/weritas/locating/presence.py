"""Telling a box that holds the organ from one that does not.

The locator searches thousands of places, so in any scan it finds one that looks right from afar. Two second
opinions look closely. *Agreement*: a network guesses where in or round the organ each small patch comes from,
which it can do only on the organ. *Strangeness*: how far the grain of the tissue is from the training scans'.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from weritas.arrays import Floats
from weritas.features.patches import PatchSource, centred, lattice, terms
from weritas.geometry.boxes import box_round, size_of
from weritas.geometry.raster import Raster
from weritas.locating.locator import OUTPUT_GAIN
from weritas.locating.placement import Placement
from weritas.nn.losses import laplace_parameters
from weritas.nn.network import Network

# Lengths are shares of the organ's size, and places shares of the sides of its box.
PIXEL = 1 / 30
FIELD = 0.7
_LEAST_SEEN = 0.2
_FAMILIAR = 4.0
_BEYOND_DOUBT = 0.65
_CUT_OFF = 0.8  # of a box lies within the scan


@cache
def patch_offsets(dimensions: int) -> Floats:
    """`(points, d)`: a patch about half as wide as the organ, in organ sizes."""
    if dimensions == 2:
        return lattice(centred(15, 0.035), centred(15, 0.035))
    return lattice(centred(3, 0.09), centred(11, 0.04), centred(11, 0.04))


def patch_size(sides: Floats, typical: float) -> Floats:
    """`(...)`, mm, for boxes of `sides` `(..., d)`. Tissue looks alike in organs of any size."""
    return typical * (size_of(sides) / typical) ** 0.3


def agreement(network: Network, typical: float, image: Raster, box: Floats) -> float:
    """How much likelier the network finds each patch round a box `(2, d)` in its place than elsewhere.

    It is the mean logarithm of that ratio, so chance is 0.
    """
    centre, sides = box.mean(axis=0), np.ptp(box, axis=0)
    count = 8 if len(sides) == 3 else 15
    places = lattice(*[centred(count, 2 * FIELD / count)] * len(sides))
    points = centre + places * sides
    size, offsets = float(patch_size(sides, typical)), patch_offsets(len(sides))
    # A patch that shows the edge of the scan could guess its place from that alone.
    reach = size * offsets.max(axis=0)
    seen = ((points - reach > image.bounds[0]) & (points + reach < image.bounds[1])).all(axis=1)
    if seen[np.abs(places).max(axis=1) < 0.5].mean() < _LEAST_SEEN:
        return -np.inf
    source = PatchSource.of(
        image, typical * PIXEL, centre + (FIELD * sides + size / 3) * np.array([[-1], [1]])
    )
    axes = np.broadcast_to(size * np.eye(len(sides)), (seen.sum(), len(sides), len(sides)))
    patches = source.read(np.concatenate([points[seen, None], axes], axis=1), terms(offsets))
    guesses, errors = (
        values[:, None] / OUTPUT_GAIN for values in laplace_parameters(network(patches).astype(float))
    )
    chances = softmax(-(np.abs(guesses - places[seen]) / (errors + 0.02)).sum(axis=2), axis=1)
    # One patch in ten may be a freak, and costs no more than that.
    return float(np.log(0.1 + 0.9 * seen.sum() * chances.diagonal()).mean())


def grain(image: Raster, box: Floats, typical: float) -> Floats:
    """`(9,)`: at three scales, how strong the faint and the bold detail round the box are, and its skew."""
    within_slice = np.arange(box.shape[1]) >= box.shape[1] - 2
    reach = np.ptp(box, axis=0) * np.where(within_slice, 0.8, 0.5)
    around = np.clip([box.mean(axis=0) - reach, box.mean(axis=0) + reach], *image.bounds)
    part = image.resampled(typical / np.where(within_slice, 32, 12), around)
    measures = []
    for finer, coarser in pairwise(part.blurred(within_slice * typical / n) for n in (48, 24, 12, 6)):
        band = finer - coarser
        sizes = np.abs(band)
        measures += [
            *np.log(np.quantile(sizes, [0.3, 0.9]) + 1e-3),
            (band * sizes).mean() / ((sizes**2).mean() + 1e-9),
        ]
    return np.array(measures)


@dataclass(frozen=True, eq=False)
class Signs:
    """What speaks for a box holding the organ.

    Attributes:
        logit: the locator's.
        agreement: about 1 on a typical organ, 0 by chance, and minus infinity outside the scan.
        strangeness: the Mahalanobis distance of the `grain`; about 2 in a typical scan.
        inside: the share of the box that lies within the scan.
    """

    placement: Placement
    logit: float
    agreement: float
    strangeness: float
    inside: float

    @property
    def evidence(self) -> float:
        """The agreement, less what the other signs hold against it."""
        return self.agreement - 0.06 * max(4 - self.logit, 0) - 0.1 * max(self.strangeness - _FAMILIAR, 0)


@dataclass(frozen=True, eq=False)
class Presence:
    """The learned test.

    Attributes:
        size: of a typical organ, mm.
        usual: the median `agreement` on the training scans.
        least: the evidence below which a scan is refused.
        least_logit: above which the locator's word excuses a lack of agreement, in familiar tissue.
        grain: `(9,)`, the training scans' mean.
        whitening: `(9, 9)`, turns a difference from that mean into standard deviations.
    """

    network: Network
    size: float
    usual: float
    least: float
    least_logit: float
    grain: Floats
    whitening: Floats

    def signs(self, image: Raster, placement: Placement, logit: float) -> Signs:
        """Look closely at one of the locator's boxes."""
        box = placement.box
        return Signs(
            placement,
            logit,
            agreement(self.network, self.size, image, box) / self.usual,
            float(np.linalg.norm(self.whitening @ (grain(image, box, self.size) - self.grain))),
            float(np.prod(np.ptp(np.clip(box, *image.bounds), axis=0) / placement.extent)),
        )

    def is_hopeless(self, signs: Signs) -> bool:
        """Whether it is not even worth outlining."""
        return self._only_surroundings(signs) or (signs.evidence < 0 and not self._excuses(signs))

    def holds(self, image: Raster, signs: Signs, outline: Floats) -> bool:
        """The verdict, which in a close case also hears the points `(n, d)` of the finished outline.

        On the organ the outline stays near the locator's box; elsewhere it wanders off.
        """
        if self._only_surroundings(signs):
            return False
        if signs.evidence > _BEYOND_DOUBT:
            return True
        second = agreement(self.network, self.size, image, box_round(outline)) / self.usual
        both = replace(signs, agreement=(signs.agreement + second) / 2)
        return both.evidence >= self.least or self._excuses(both)

    def _only_surroundings(self, signs: Signs) -> bool:
        """Whether a volume seems to end just short of the organ. Its surroundings agree well all the same."""
        cut_off = len(signs.placement.extent) == 3 and signs.inside < _CUT_OFF
        return cut_off and signs.logit < self.least_logit + 0.2 + 3 * (_CUT_OFF - signs.inside)

    def _excuses(self, signs: Signs) -> bool:
        """Whether it may be an odd or cut-off organ, whose patches lie in odd places."""
        # Any scan has many small places, and many at its edge, so one of them can easily fool the locator.
        smallness = max(0.75 - float(size_of(signs.placement.extent)) / self.size, 0)
        needed = self.least_logit + 5 * max(_CUT_OFF - signs.inside, 0) + 12 * smallness
        # The surer the locator, the odder the organ may be.
        least = -0.2 - 0.07 * np.clip(signs.logit - 1, 0, 3)
        return signs.logit > needed and signs.strangeness < _FAMILIAR and bool(signs.agreement > least)
