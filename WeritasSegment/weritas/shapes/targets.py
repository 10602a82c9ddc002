"""What a boundary scorer hands to the shape model."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats


@dataclass(frozen=True, eq=False)
class Targets:
    """Where each point should go, and how sure that is in each direction.

    Attributes:
        points: `(n, dimensions)`, view coordinates, mm.
        precision: `(n, dimensions, dimensions)`, inverse covariance, 1/mm². Zero ignores a target,
            and a very large one pins it.
    """

    points: Floats
    precision: Floats

    @classmethod
    def round(cls, points: Floats, error: Floats | float) -> "Targets":
        """Targets that are off by about `error` mm, `(n,)` or one number, in every direction."""
        weights = np.broadcast_to(np.asarray(error, float) ** -2, len(points))
        return cls(points, weights[:, None, None] * np.eye(points.shape[1]))

    @classmethod
    def along(
        cls, points: Floats, normals: Floats, error: Floats | float, sideways: Floats | float = np.inf
    ) -> "Targets":
        """Targets that are off by about `error` mm along unit `normals`, and by `sideways` across them."""
        across = cls.round(points, sideways).precision
        return cls(
            points,
            across + (cls.round(points, error).precision - across) @ (normals[:, :, None] * normals[:, None]),
        )

    def from_points(self, points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """Each `(n,)`: how far the targets lie from `points` along unit `normals`, mm, and the precision."""
        offsets = ((self.points - points) * normals).sum(axis=1)
        return offsets, np.einsum("ni,nij,nj->n", normals, self.precision, normals)

    def blended(self, other: "Targets", normals: Floats) -> "Targets":
        """A compromise along `normals`, nearer the surer of the two. Their discord adds to its error."""
        (gaps, theirs), (_, ours) = (own.from_points(self.points, normals) for own in (other, self))
        gain = theirs / (theirs + ours)
        errors = (theirs + ours) ** -0.5 + 2 * gain * (1 - gain) * np.abs(gaps)
        return Targets.along(self.points + (gain * gaps)[:, None] * normals, normals, errors)
