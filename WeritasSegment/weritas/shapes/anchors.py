"""Whether the points that people placed round a structure are the same landmarks in every outline."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.shapes.curves import (
    STEPS_PER_SEGMENT,
    arc_positions,
    closed_curve,
    equally_spaced,
    signed_area,
)
from weritas.shapes.matching import renumberings

_EDGE_POINTS = 512


@dataclass(frozen=True, eq=False)
class Placed:
    """Landmarks round one structure on one slice.

    Attributes:
        points: `(n, 2)`, view coordinates, mm, in the order placed.
        names: their labels, if they have any.
        edge: `(m, 2)`, anticlockwise: the structure's outline, where a mask gives it.
    """

    points: Floats
    names: tuple[str, ...] = ()
    edge: Floats | None = None

    def curve(self) -> Floats:
        """`(m, 2)`: the whole outline."""
        return closed_curve(self.points) if self.edge is None else self.edge


@dataclass(frozen=True, eq=False)
class Anchored:
    """An outline on which the landmarks are known.

    Attributes:
        ring: `(m, 2)`, finely sampled.
        positions: `(k,)`, how far round the ring each landmark lies, in rising turns.
        renumbered: whether the points were placed in another order than the rest.
    """

    ring: Floats
    positions: Floats
    renumbered: bool = False

    @classmethod
    def through(cls, placed: Placed, order: Ints, anchors: Ints, renumbered: bool = False) -> "Anchored":
        """Take the points in `order`. The landmarks are those at the rising indices `anchors`, from 0."""
        points = placed.points[order]
        ring, knots = _along(placed.edge, points) or (
            closed_curve(points),
            np.arange(len(points)) * STEPS_PER_SEGMENT,
        )
        return cls(ring, arc_positions(ring)[knots[anchors]], renumbered)

    @property
    def gaps(self) -> Floats:
        """`(k,)`: from each landmark to the next, in turns."""
        return np.diff(self.positions, append=self.positions[0] + 1)


def _along(edge: Floats | None, points: Floats) -> tuple[Floats, Ints] | None:
    """The edge, bent through points that lie in order along it, and the index of each. Otherwise None."""
    if edge is None:
        return None
    even = equally_spaced(edge if signed_area(points) >= 0 else edge[::-1], _EDGE_POINTS)
    nearest = np.linalg.norm(points[:, None] - even, axis=2).argmin(axis=1)
    knots = (nearest - nearest[0]) % _EDGE_POINTS
    if np.any(np.diff(knots) <= 0):
        return None
    ring = np.roll(even, -nearest[0], axis=0)
    misses = (points - ring[knots]).T
    bend = [np.interp(np.arange(_EDGE_POINTS), knots, miss, period=_EDGE_POINTS) for miss in misses]
    return ring + np.column_stack(bend), knots


def anchored_outlines(placed: dict[int, Placed]) -> tuple[dict[int, Anchored], tuple[str, ...]]:
    """Those of the numbered outlines whose landmarks correspond, and the names of the landmarks.

    Points correspond by number where nearly all outlines agree, or else by name. Free outlines give none.
    """
    if not placed:
        return {}, ()
    given = {index: given_names(source.names) for index, source in placed.items()}
    count = Counter(len(source.points) for source in placed.values()).most_common(1)[0][0]
    alike = [index for index, source in placed.items() if len(source.points) == count]
    namings = Counter(tuple(given[index].items()) for index in alike if given[index])
    usual = dict(max(namings, key=namings.__getitem__, default=()))
    # Names outrank numbers: an outline that puts a name on another point does not match by number.
    alike = [index for index in alike if all(usual.get(name, n) == n for name, n in given[index].items())]
    orders = renumberings([placed[index].points for index in alike])
    by_name = _anchored_by_name(placed, given)
    if not _nearly_all(len(alike) - len(orders), len(placed)) or (
        len(by_name[1]) == count and len(by_name[0]) > len(alike)
    ):
        return by_name
    every = np.arange(count)
    anchored = {
        index: Anchored.through(placed[index], orders.get(n, every), every, n in orders)
        for n, index in enumerate(alike)
    }
    names = {number: name for name, number in usual.items()}
    return anchored, tuple(names.get(number, str(number + 1)) for number in range(count))


def _nearly_all(some: int, total: int) -> bool:
    return some >= 0.75 * total or some == total - 1 >= 2


def _anchored_by_name(
    placed: dict[int, Placed], given: dict[int, dict[str, int]]
) -> tuple[dict[int, Anchored], tuple[str, ...]]:
    named = [index for index in placed if given[index]]
    uses = Counter(name for index in named for name in given[index])
    shared = [name for name, cases in uses.items() if cases >= 2 and _nearly_all(cases, len(named))]
    complete = [index for index in named if given[index].keys() >= set(shared)]
    if not shared or not complete:
        return {}, ()
    anticlockwise = np.mean([signed_area(placed[index].points) >= 0 for index in complete]) >= 0.5
    by_order: dict[tuple[str, ...], dict[int, Anchored]] = {}
    for index in complete:
        source, numbers = placed[index], given[index]
        step = 1 if (signed_area(source.points) >= 0) == anticlockwise else -1
        order = (numbers[shared[0]] + step * np.arange(len(source.points))) % len(source.points)
        places = np.argsort(order)[[numbers[name] for name in shared]]
        names = tuple(shared[n] for n in np.argsort(places))
        by_order.setdefault(names, {})[index] = Anchored.through(source, order, np.sort(places))
    names = max(by_order, key=lambda names: len(by_order[names]))
    return by_order[names], names


def given_names(labels: Sequence[str]) -> dict[str, int]:
    """The point that bears each label that a person chose. Labels such as "F-3" only count the points."""
    labels = [label.strip() for label in labels]
    stems = [re.sub(r"(?<!\d)\d+$", "", label) for label in labels]
    if len(set(stems)) == 1:
        return {}
    uses = Counter(labels)
    return {
        label: number
        for number, (label, stem) in enumerate(zip(labels, stems, strict=True))
        if uses[label] == 1 and stem and not stem.endswith("-")
    }
