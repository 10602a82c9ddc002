"""Following one structure through the slices of a volume."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.features.prepared import PreparedImage
from weritas.fitting.outliner import Placement
from weritas.fitting.slice_model import Contours, Guess, SliceModel
from weritas.fitting.slice_outliner import Landmarks, in_box, zoom_of
from weritas.fitting.steps import Step
from weritas.stepping import mapped

FIRST_TRIES = (0.5, 0.35, 0.65)
MEMORY = 0.3
SMOOTHING = 0.06
CARRIED_ERROR = 1.0
CARRIED_LEVEL = 1


@dataclass(frozen=True, eq=False)
class Track:
    """One structure. A *share* is a height within it, from 0 where it begins to 1 where it ends.

    Attributes:
        zones: the models of its thirds, in the order of the slices: a prostate's apex, mid-gland and base.
        boxed: `(heights, n, 2)`, its mean contour in each of equal parts of its length, as shares of the
            box round all structures, from its centre.
        span: where it usually begins and ends in that box, from 0 to 1.
        size: of the usual box within a slice, mm.
        start_error: how far a mean contour in a box that was found lies from the truth, as a share of its size.
    """

    zones: tuple[SliceModel, ...]
    boxed: Floats
    span: tuple[float, float]
    size: float
    start_error: float
    landmarks: Landmarks

    def zone_at(self, share: float) -> SliceModel:
        return self.zones[int(np.clip(share * len(self.zones), 0, len(self.zones) - 1))]

    def mean_at(self, share: float) -> Floats:
        """`(n, 2)`, as `boxed`. Beyond the ends, the contour at the end."""
        place = np.clip(share * len(self.boxed) - 0.5, 0, len(self.boxed) - 1)
        return np.tensordot(np.maximum(1 - np.abs(np.arange(len(self.boxed)) - place), 0), self.boxed, 1)

    def follow(
        self, image: PreparedImage, placement: Placement, span: Floats, bound: Bools
    ) -> Generator[Step, None, dict[int, Contours]]:
        """The contour on each slice that holds the structure, by the view's slice number.

        Args:
            span: `(2,)`, the heights at which it is expected to begin and end, mm.
            bound: `(2,)`, which of the two the user has fixed.
        """
        thickness, last = image.view.spacing[0], image.view.shape[0] - 1
        zoom = zoom_of(placement, self.size)
        error = self.start_error * self.size * zoom
        length = span[1] - span[0]

        def share_of(number: int) -> float:
            return float((number * thickness - span[0]) / length)

        def mean_on(number: int) -> Floats:
            return in_box(self.mean_at(share_of(number)), placement)

        def fit(number: int, guess: Guess, level: int) -> Generator[Step, None, Contours]:
            zone = self.zone_at(share_of(number))
            work = zone.fit(image.slice(number), guess, min(level, len(zone.scorers) - 1))
            return mapped(work, lambda step: replace(step, slice=number))

        tries = {}
        for number in np.unique(
            np.clip(np.rint((span[0] + length * np.array(FIRST_TRIES)) / thickness), 0, last)
        ):
            tries[int(number)] = yield from fit(int(number), Guess(mean_on(number), error, zoom), 0)
        clearest = max(tries, key=lambda number: tries[number].match)
        found = {clearest: tries[clearest]}
        kept = np.exp(-thickness / (MEMORY * length))
        for direction in (-1, 1):
            number = clearest + direction
            while 0 <= number <= last and 0 <= share_of(number) <= 1:
                previous = number - direction
                points = mean_on(number) + kept * (found[previous].points - mean_on(previous))
                found[number] = yield from fit(
                    number, Guess(points, error * CARRIED_ERROR, zoom), CARRIED_LEVEL
                )
                number += direction
        if self.zones[0].as_written:
            return found
        numbers = np.array(sorted(found))
        means = np.array([mean_on(number) for number in numbers])
        departures = np.array([found[number].points for number in numbers]) - means
        nearness = np.exp(-(((numbers[:, None] - numbers) * thickness / (SMOOTHING * length)) ** 2) / 2)
        smooth = means + np.tensordot(nearness / nearness.sum(axis=1, keepdims=True), departures, 1)
        return {int(n): replace(found[n], points=points) for n, points in zip(numbers, smooth, strict=True)}
