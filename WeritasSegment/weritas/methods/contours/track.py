"""Following one structure through the slices of a volume."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.features.prepared import PreparedImage
from weritas.fitting.outliner import Landmarks
from weritas.fitting.steps import Step
from weritas.locating.placement import Placement
from weritas.methods.contours.branches import Branch
from weritas.methods.contours.ends import End
from weritas.methods.contours.slice_model import Contours, Guess, SliceModel
from weritas.methods.contours.slice_outliner import in_box, zoom_of
from weritas.stepping import mapped

# These are fractions of the structure's length.
_FIRST_TRIES = (0.35, 0.5, 0.65)
_MEMORY = 0.3  # over which a contour's departure from the mean fades
_SMOOTHING = 0.06
_MOST_OVERSHOOT = 0.5


@dataclass(frozen=True, eq=False)
class Track:
    """One structure or branch. A *height* in it runs from 0 where it begins to 1 where it ends.

    Attributes:
        sections: the models of its thirds, in the order of the slices: a prostate's apex, mid-gland and base.
        boxed: `(heights, n, 2)`, its mean contour in each of equal parts of its length, as fractions of the
            box round all structures, from its centre.
        span: where it usually begins and ends in that box, from 0 to 1.
        size: of the usual box within a slice, mm.
        start_error: how far a mean contour in a box that was found is off, as a fraction of the box's size.
        ends: the low one and the high one.
    """

    branch: Branch
    sections: tuple[SliceModel, ...]
    boxed: Floats
    span: tuple[float, float]
    size: float
    start_error: float
    landmarks: Landmarks
    ends: tuple[End, End]

    def section_at(self, height: float) -> SliceModel:
        return self.sections[int(np.clip(height * len(self.sections), 0, len(self.sections) - 1))]

    def guess_at(self, height: float, placement: Placement) -> Guess:
        """The mean contour in the box. Beyond the ends, the contour at the end."""
        place = np.clip(height * len(self.boxed) - 0.5, 0, len(self.boxed) - 1)
        boxed = np.tensordot(np.maximum(1 - np.abs(np.arange(len(self.boxed)) - place), 0), self.boxed, 1)
        zoom = zoom_of(placement, self.size)
        return Guess(in_box(boxed, placement), self.start_error * self.size * zoom, zoom)

    def follow(
        self, image: PreparedImage, placement: Placement, span: Floats, bound: Bools
    ) -> Generator[Step, None, dict[int, Contours]]:
        """The contour on each slice that holds the structure, by the view's slice number.

        Args:
            span: `(2,)`, where along the slice axis it is expected to begin and end, mm.
            bound: `(2,)`, which of the two the user has fixed.
        """
        heights = (np.arange(image.view.shape[0]) * image.view.spacing[0] - span[0]) / (span[1] - span[0])
        walk = _Walk(self, image, placement, heights)
        tries = {}
        for number in sorted({int(np.abs(heights - height).argmin()) for height in _FIRST_TRIES}):
            tries[number] = yield from walk.fit(number, walk.guess(number), carried=False)
        clearest = max(tries, key=lambda number: tries[number].match)
        found: dict[int, Contours] = {}
        for direction, end, fixed in zip((-1, 1), self.ends, bound, strict=True):
            run = yield from walk.outwards(clearest, tries[clearest], direction, None if fixed else end)
            found |= {clearest + direction * offset: contours for offset, contours in enumerate(run)}
        return found if self.sections[0].paper_mode else walk.smoothed(found)


@dataclass(frozen=True, eq=False)
class _Walk:
    """A track in one scan. `heights` `(slices,)` are the expected heights of the view's slices in it."""

    track: Track
    image: PreparedImage
    placement: Placement
    heights: Floats

    def guess(self, number: int) -> Guess:
        return self.track.guess_at(self.heights[number], self.placement)

    def fit(self, number: int, guess: Guess, carried: bool) -> Generator[Step, None, Contours]:
        work = self.track.section_at(self.heights[number]).fit(self.image.slice(number), guess, near=carried)
        return mapped(work, lambda step: replace(step, slice=number))

    def outwards(
        self, first: int, contours: Contours, direction: int, end: End | None
    ) -> Generator[Step, None, list[Contours]]:
        """Carry `contours` on from slice `first` to the `end`; with None, to where it is expected."""
        step = self.heights[1] - self.heights[0]
        inside = self.heights if direction < 0 else 1 - self.heights
        run, held = [contours], 1
        for number in range(first + direction, -1 if direction < 0 else len(inside), direction):
            # Past the expected end, go on only for as long as every slice seems to hold the structure.
            if inside[number] < 0 and (end is None or held < len(run) or inside[number] < -_MOST_OVERSHOOT):
                break
            guess = self.guess(number)
            departure = (run[-1].points - self.guess(number - direction).points) * np.exp(-step / _MEMORY)
            run.append((yield from self.fit(number, replace(guess, points=guess.points + departure), True)))
            matches = np.array([one.match for one in run])
            held = len(run) if end is None else end.slices_held(matches, inside[first], step)
        return run[:held]

    def smoothed(self, found: dict[int, Contours]) -> dict[int, Contours]:
        """Neighbouring slices' departures from the mean averaged, since each has errors of its own."""
        numbers = list(found)
        means = np.array([self.guess(number).points for number in numbers])
        departures = np.array([found[number].points for number in numbers]) - means
        nearness = np.exp(-(((self.heights[numbers, None] - self.heights[numbers]) / _SMOOTHING) ** 2) / 2)
        smooth = means + np.tensordot(nearness / nearness.sum(axis=1, keepdims=True), departures, 1)
        return {n: replace(found[n], points=points) for n, points in zip(numbers, smooth, strict=True)}
