"""Spatial agreement: a network predicts where in or round the organ each small patch lies.

It can do so only on the organ, so its success measures whether a box holds one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from weritas.arrays import Floats
from weritas.features.patches import PatchLayout, centred, lattice
from weritas.geometry.boxes import size_of
from weritas.geometry.raster import Raster
from weritas.nn.losses import laplace_parameters
from weritas.nn.network import Network


@dataclass(frozen=True)
class PositionTask:
    """What the network reads and predicts. Positions are in sides of the organ's box, from its centre.

    Attributes:
        patch: in organ sizes.
        size: of a typical organ, mm.
        field: the farthest position along each axis.
        size_exponent: how a patch follows the organ's size. Tissue looks alike in organs of any size.
        output_gain: outputs are positions times this, which brings them to a variance of about one.
    """

    patch: PatchLayout
    size: float
    field: float = 0.7
    size_exponent: float = 0.3
    output_gain: float = 5.0

    def patch_size(self, sides: Floats) -> Floats:
        """`(...)`, mm: the unit of the patches round boxes of `sides` `(..., d)`."""
        return self.size * (size_of(sides) / self.size) ** self.size_exponent


@dataclass(frozen=True, eq=False)
class Agreement:
    """The trained network, and how its predictions are scored.

    Attributes:
        samples: patches along each axis of the field.
        median: of the log-likelihood ratio on the training scans, which is the score's unit.
        min_visible: the fraction of the box's patches that must lie within the scan.
        error_floor: is added to each predicted error.
        outlier_fraction: the prior of a uniform component, which bounds the cost of one odd patch.
    """

    network: Network
    task: PositionTask
    samples: int
    median: float = 1.0
    min_visible: float = 0.2
    error_floor: float = 0.02
    outlier_fraction: float = 0.1

    def __post_init__(self) -> None:
        if not (1 < self.samples ** len(self.task.patch.counts) <= 4096 and self.median > 0):
            raise ValueError("the agreement cannot be computed")
        if len(self.task.patch.offsets) != len(self.network.weights[0]):
            raise ValueError("the agreement's patch does not fit its network")

    def score(self, image: Raster, box: Floats) -> float:
        """The mean log-likelihood ratio of each patch's true position round `box` `(2, d)` against any.

        It is about 1 on a typical organ, 0 by chance, and minus infinity outside the scan.
        """
        task, centre, sides = self.task, box.mean(axis=0), np.ptp(box, axis=0)
        positions = lattice(*[centred(self.samples, 2 * task.field / self.samples)] * len(sides))
        points, size = centre + positions * sides, float(task.patch_size(sides))
        # A patch that shows the edge of the scan could tell its position from that alone.
        reach = size * task.patch.offsets.max(axis=0)
        seen = ((points - reach > image.bounds[0]) & (points + reach < image.bounds[1])).all(axis=1)
        if seen[np.abs(positions).max(axis=1) < 0.5].mean() < self.min_visible:
            return -np.inf
        around = centre + (task.field * sides + size / 3) * np.array([[-1], [1]])
        axes = np.broadcast_to(size * np.eye(len(sides)), (seen.sum(), len(sides), len(sides)))
        patches = task.patch.read(task.patch.source(image, task.size, around), points[seen], axes)
        outputs = self.network(patches).astype(float)
        predicted, errors = (own[:, None] / task.output_gain for own in laplace_parameters(outputs))
        distances = (np.abs(predicted - positions[seen]) / (errors + self.error_floor)).sum(axis=2)
        inliers = (1 - self.outlier_fraction) * seen.sum() * softmax(-distances, axis=1).diagonal()
        return float(np.log(self.outlier_fraction + inliers).mean()) / self.median
