"""Simulated users who correct outlines, each time where the outline is worst."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from weritas.arrays import Bools, Floats
from weritas.evaluation.boundaries import boundary_points, distances_to_mask
from weritas.evaluation.metrics import dice
from weritas.fitting.corrections import Correction, as_points, drawn_slices, end_slices
from weritas.fitting.fit import Fit
from weritas.geometry.boxes import bounding_box

Action = tuple[Correction, ...]


@dataclass
class Session:
    """One case's corrections of one structure, whose `truth` is `[k, j, i]`.

    Attributes:
        dice: before the first action, and after each.
        misses: after each, how far the mask's boundary lies from the click that it misses most, in slices.
        seconds: the processor time of each action.
    """

    fit: Fit
    truth: Bools
    structure: str = ""
    corrections: Action = ()
    dice: list[float] = field(default_factory=list)
    misses: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.view = self.fit.model.view(self.fit.scan)
        self.act(())
        self.seconds, self.misses = [], []

    def act(self, action: Action) -> None:
        self.corrections += action
        started = time.process_time()
        result = self.fit.result(corrections=self.corrections)
        self.seconds.append(time.process_time() - started)
        names = [own.name for own in result.labels.structures]
        self.mask = result.labels.masks[names.index(self.structure) if self.structure else 0]
        self.dice.append(dice(self.mask, self.truth))
        grid, points = self.view.grid, result.points
        miss = distances_to_mask(points, self.mask, grid).max() if len(points) else 0
        self.misses.append(miss / grid.spacing.max())

    @property
    def gain(self) -> float:
        return self.dice[-1] - self.dice[0]

    @property
    def obeyed(self) -> bool:
        """Whether drawn slices and ends are the truth's, and inside and outside points on their sides."""
        mask, truth = self.view.upright(self.mask), self.view.upright(self.truth)
        for own in self.corrections:
            voxel = tuple(np.rint(self.view.from_ras(own.point) / self.view.spacing).astype(int))
            if (
                (own.kind == "drawn" and not np.array_equal(mask[voxel[0]], truth[voxel[0]]))
                or (own.kind in ("inside", "outside") and mask[voxel] != (own.kind == "inside"))
                or (own.kind == "ends" and _ends(mask) != _ends(truth))
            ):
                return False
        return max(self.misses, default=0) <= 1


User = Callable[[Session], Iterator[Action]]


def clicking(count: int, off: float = 0, within_slices: bool = False) -> User:
    """Clicks the point of the true boundary that is farthest from the present one, or `off` mm beside it.

    That may lie between two slices, unless the user keeps `within_slices`.
    """

    def user(session: Session) -> Iterator[Action]:
        view, random = session.view, np.random.default_rng(0)
        candidates = boundary_points(session.truth, view.grid)
        if within_slices:
            heights = view.from_ras(candidates)[:, 0] / view.spacing[0]
            candidates = candidates[np.abs(heights - heights.round()) < 0.25]
        for _ in range(count):
            point = view.from_ras(candidates[_distances(candidates, session).argmax()])
            angle = random.uniform(0, 2 * np.pi)
            point[-2:] += off * np.array([np.sin(angle), np.cos(angle)])
            yield (Correction(as_points(view.to_ras(point))[0], session.structure),)

    return user


def marking(session: Session) -> Iterator[Action]:
    """Five points, inside or outside, each at the voxel that lies deepest in what is wrong."""
    view = session.view
    for _ in range(5):
        truth = view.upright(session.truth)
        wrong = view.upright(session.mask) != truth
        if (box := bounding_box(wrong, margin=1)) is None:
            return
        # A reader judges within a slice.
        depths = ndimage.distance_transform_edt(wrong[box], view.spacing * [100, 1, 1])
        voxel = np.add(np.unravel_index(depths.argmax(), depths.shape), [side.start for side in box])
        point = as_points(view.to_ras(voxel * view.spacing))[0]
        yield (Correction(point, session.structure, "inside" if truth[tuple(voxel)] else "outside"),)


def drawing(count: int, ends: bool = True) -> User:
    """Sets the true ends, and then draws so many slices, each the one with the most wrong voxels."""

    def user(session: Session) -> Iterator[Action]:
        view, truth = session.view, session.view.upright(session.truth)
        if ends:
            yield end_slices(view, [view.stored_slice(number) for number in _ends(truth)], session.structure)
        for _ in range(count):
            wrong = (view.upright(session.mask) != truth).sum(axis=(1, 2)) * truth.any(axis=(1, 2))
            drawn = np.zeros_like(session.truth)
            view.upright(drawn)[wrong.argmax()] = truth[wrong.argmax()]
            yield drawn_slices(view, {session.structure: drawn})

    return user


def in_turn(*users: User) -> User:
    return lambda session: (action for user in users for action in user(session))


def corrected(fit: Fit, truth: Bools, user: User, structure: str = "") -> Session:
    session = Session(fit, truth, structure)
    for action in user(session):
        session.act(action)
    return session


def _distances(points: Floats, session: Session) -> Floats:
    """`(n,)`, to the mask's boundary. Only the farthest few are measured to the faces, not their middles."""
    grid = session.view.grid
    rough = KDTree(boundary_points(session.mask, grid), balanced_tree=False).query(points)[0]
    far = rough >= rough.max() - np.linalg.norm(grid.spacing) / 2
    rough[far], rough[~far] = distances_to_mask(points[far], session.mask, grid), 0
    return rough


def _ends(mask: Bools) -> list[int]:
    return np.flatnonzero(mask.any(axis=(1, 2)))[[0, -1]].tolist()
