"""A picture of how a case that was drawn on a few slices is filled in."""

from collections import Counter
from typing import get_args

import numpy as np
from PIL import Image

from weritas.core.cases import Example
from weritas.core.labels import Labels, all_of
from weritas.geometry.view import Plane, View
from weritas.reporting.drawing import Window, largest_slice, structure_colour, write
from weritas.training.case_problems import called
from weritas.wording import listed


def views_by_drawing(labels: Labels) -> list[View]:
    """The three views of a volume, with the one that most slices were drawn in first."""
    counts = Counter(axis for axis, _ in all_of(labels.annotated_slices.values()))
    views = [View.of(labels.grid, plane) for plane in get_args(Plane)]
    return sorted(views, key=lambda view: -counts[view.order[0]])


def drawn_in_words(labels: Labels) -> str:
    """Such as "axial 4, 8 and 12, sagittal 60", with the structures' names if their slices differ."""
    views, texts = views_by_drawing(labels), {}
    for name, slices in labels.annotated_slices.items():
        numbers = {view.plane: [str(n) for axis, n in slices if axis == view.order[0]] for view in views}
        texts[name] = ", ".join(f"{plane} {listed(own)}" for plane, own in numbers.items() if own)
    if len(set(texts.values())) == 1 and len(texts) == len(labels.structures):
        return min(texts.values())
    return "; ".join(f"{called(name)} on {text}" for name, text in texts.items())


def filling_tiles(example: Example, count: int, pixels: int) -> list[Image.Image]:
    """A cut across the drawn slices, then `count - 1` slices from one end to the other.

    What was drawn is solid, and what was filled in is dotted.
    """
    labels = example.labels
    outlined = np.logical_or.reduce(labels.masks)
    view, _, across = views_by_drawing(labels)
    slices = all_of(labels.annotated_slices.values())
    drawn = [view.stored_slice(index) for axis, index in slices if axis == view.order[0]]
    held = np.flatnonzero(view.upright(outlined).any(axis=(1, 2))).tolist() or drawn
    filled = [number for number in held if number not in drawn] or drawn
    numbers = {
        min(drawn if turn % 2 else filled, key=lambda number: abs(number - wanted))
        for turn, wanted in enumerate(np.quantile(held, np.linspace(0.05, 0.95, count - 1)))
    }
    shown = [(across, largest_slice(across, outlined)), *((view, number) for number in sorted(numbers))]
    return [_tile(example, Window.around(own, outlined, pixels), number) for own, number in shown]


def _tile(example: Example, window: Window, number: int) -> Image.Image:
    labels, view = example.labels, window.view
    tile = window.grey(view.upright(example.scan.voxels)[number])
    own = (view.order[0], view.stored_slice(number))
    for index, (structure, mask) in enumerate(zip(labels.structures, labels.masks, strict=True)):
        section, colour = view.upright(mask)[number], structure_colour(index)
        known = view.upright(labels.known(index))[number]
        window.draw_mask(tile, section, colour, dotted=not known.all())
        if own not in labels.annotated_slices.get(structure.name, [own]):
            window.draw_mask(tile, section & known, colour)
    state = "drawn" if own in all_of(labels.annotated_slices.values()) else "filled"
    write(tile, f"{view.plane} {own[1]}: {state}")
    return tile
