"""A film of a surface converging on the organ, seen in three planes."""

from itertools import pairwise
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from weritas.core.cases import Example
from weritas.fitting.fit import Fit
from weritas.fitting.steps import Step
from weritas.formats.atomic import atomic_path
from weritas.geometry.view import Plane, View
from weritas.reporting.drawing import TRUTH_COLOUR, Window, largest_slice, sheet, structure_colour
from weritas.shapes.shape import Shape

_PIXELS = 240
_GREYS = 32
_FRAME_MS, _FIRST_MS, _LAST_MS = 110, 900, 2200
_MM_PER_FRAME = 1.0


def write_animation(example: Example, fit: Fit, path: Path) -> None:
    """A GIF of a new fit of surfaces, step by step, and then of its result beside the truth."""
    scenes = [_Scene(example, plane) for plane in get_args(Plane)]

    def frame(shape: Shape, caption: str, with_truth: bool = False) -> Image.Image:
        row = sheet([scene.picture(shape, with_truth) for scene in scenes], columns=len(scenes))
        return sheet([row], [f"Synthetic scan. {caption}"], columns=1)

    stations = [(step.shape, _caption(step)) for step in fit.steps() if step.shape is not None]
    frames = [frame(*stations[0])]
    for (before, _), (after, caption) in pairwise(stations):
        # The surface glides to each step, so that the eye can follow it.
        count = 1 + int(np.linalg.norm(after.points - before.points, axis=1).max() / _MM_PER_FRAME)
        glide = np.linspace(before.points, after.points, count + 1)[1:]
        frames += [frame(after.at(points), caption) for points in glide]
    frames.append(frame(fit.result().shape, "The result in orange, the truth in blue.", with_truth=True))
    # One palette for all frames lets the file store only what changes.
    palette = Image.new("P", (1, 1))
    greys = np.repeat(np.linspace(0, 255, _GREYS).astype(int), 3).tolist()
    palette.putpalette([*greys, *structure_colour(0), *TRUTH_COLOUR])
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in frames)
    durations = [_FIRST_MS, *[_FRAME_MS] * (len(frames) - 2), _LAST_MS]
    with atomic_path(path) as temporary:
        first.save(temporary, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _caption(step: Step) -> str:
    if step.stage == "search":
        return f"Searching at resolution {step.level + 1}, step {step.iteration + 1}."
    return {"locate": "The mean shape, put down roughly.", "refine": "Refining."}.get(step.stage, "Filling.")


class _Scene:
    """The slice of one plane that holds most of the truth."""

    def __init__(self, example: Example, plane: Plane) -> None:
        view = View.of(example.scan.grid, plane)
        outlined = example.labels.label_map() > 0
        self._number = largest_slice(view, outlined)
        self._truth = view.upright(outlined)[self._number]
        self._window = Window.around(view, outlined, _PIXELS)
        self._grey = self._window.grey(view.upright(example.scan.voxels)[self._number])

    def picture(self, surface: Shape, with_truth: bool) -> Image.Image:
        picture = self._grey.copy()
        if with_truth:
            self._window.draw_mask(picture, self._truth, TRUTH_COLOUR)
        self._window.draw_surface(picture, surface, self._number, structure_colour(0))
        return picture
