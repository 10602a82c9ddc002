"""Whether the points that people placed round a structure are the same landmarks in every outline."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.shapes.curves import STEPS_PER_SEGMENT, arc_positions, closed_curve, signed_area
from weritas.shapes.matching import renumberings

MAJORITY = 0.75


@dataclass(frozen=True, eq=False)
class Placed:
    """Landmarks `(n, 2)` in view coordinates, in the order placed, and their labels if they have any."""

    points: Floats
    names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Anchored:
    """A finely sampled ring, and how far round it, in rising turns, each landmark lies."""

    ring: Floats
    positions: Floats

    @classmethod
    def through(cls, points: Floats, anchors: Ints) -> "Anchored":
        ring = closed_curve(np.roll(points, -anchors[0], axis=0))
        return cls(ring, arc_positions(ring)[(anchors - anchors[0]) % len(points) * STEPS_PER_SEGMENT])

    @property
    def gaps(self) -> Floats:
        return np.diff(self.positions, append=self.positions[0] + 1)


def anchored_outlines(placed: dict[int, Placed]) -> tuple[dict[int, Anchored], tuple[str, ...]]:
    """Those of the numbered outlines whose landmarks correspond, and those landmarks' names."""
    if not placed:
        return {}, ()
    count = Counter(len(source.points) for source in placed.values()).most_common(1)[0][0]
    alike = {index: source for index, source in placed.items() if len(source.points) == count}
    given = {index: given_names(source.names) for index, source in placed.items()}
    usual = Counter(tuple(given[index].items()) for index in alike).most_common(1)[0]
    names = {number: name for name, number in usual[0]}

    if usual[1] < MAJORITY * len(placed) and (by_name := _anchored_by_name(placed, given))[0]:
        return by_name
    orders = renumberings([source.points for source in alike.values()])
    if len(alike) - len(orders) < MAJORITY * len(placed):
        return _anchored_by_name(placed, given)
    anchored = {
        index: Anchored.through(source.points[orders.get(n, slice(None))], np.arange(count))
        for n, (index, source) in enumerate(alike.items())
    }
    return anchored, tuple(names.get(number, str(number + 1)) for number in range(count))


def _anchored_by_name(
    placed: dict[int, Placed], given: dict[int, dict[str, int]]
) -> tuple[dict[int, Anchored], tuple[str, ...]]:
    named = [index for index in placed if given[index]]
    uses = Counter(name for index in named for name in given[index])
    shared = {
        name for name, cases in uses.items() if cases >= max(MAJORITY * len(named), min(2, len(placed)))
    }
    complete = [index for index in named if shared <= given[index].keys()]
    if not shared or not complete:
        return {}, ()
    first = min(shared, key=given[complete[0]].__getitem__)
    anticlockwise = np.mean([signed_area(placed[index].points) >= 0 for index in complete]) >= 0.5
    by_order: dict[tuple[str, ...], dict[int, Anchored]] = {}
    for index in complete:
        points, numbers = placed[index].points, given[index]
        if (signed_area(points) >= 0) != anticlockwise:
            points, numbers = points[::-1], {name: len(points) - 1 - n for name, n in numbers.items()}
        order = tuple(n for _, n in sorted(((numbers[n] - numbers[first]) % len(points), n) for n in shared))
        anchors = np.array([numbers[name] for name in order])
        by_order.setdefault(order, {})[index] = Anchored.through(points, anchors)
    order = max(by_order, key=lambda order: len(by_order[order]))
    return by_order[order], order


def given_names(labels: Sequence[str]) -> dict[str, int]:
    """The point that bears each label that a person chose. Labels such as "F-3" only count the points."""
    labels = [label.strip() for label in labels]
    stems = [re.sub(r"\d+$", "", label) for label in labels]
    if len(set(stems)) == 1:
        return {}
    uses = Counter(labels)
    return {
        label: number
        for number, (label, stem) in enumerate(zip(labels, stems, strict=True))
        if uses[label] == 1 and stem and not stem.endswith("-")
    }
