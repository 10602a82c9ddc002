"""One shape for each training case, with point n the same place on all of them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from weritas.fitting.outliner import Landmarks
from weritas.geometry.overlap import dice
from weritas.geometry.raster import Raster
from weritas.parallel import Tick, run_tasks
from weritas.progress import Progress
from weritas.shapes.contours import correspondence
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape
from weritas.shapes.surfaces import Template
from weritas.training_data.examples import PreparedExample
from weritas.training_data.survey import Survey

CONTOUR_POINTS = 96


def corresponding_shapes(
    examples: Sequence[PreparedExample],
    survey: Survey,
    count: int | None,
    jobs: int | None,
    progress: Progress,
) -> tuple[list[Shape], tuple[Landmarks, ...]]:
    """Each case's shape in view coordinates, and, for single slices, each structure's landmarks.

    `count` is the number of points on a contour; None leaves it to the method.
    """
    structures = range(len(survey.structures))
    if survey.dimensions == 2:
        found = [
            correspondence([e.sources[n] for e in examples], count or CONTOUR_POINTS) for n in structures
        ]
        template = Shape.from_contours([own.points[0] for own in found])
        points = np.concatenate([own.points for own in found], axis=1)
        landmarks = [
            Landmarks(own.landmarks if own.names else np.arange(own.points.shape[1]), own.names)
            for own in found
        ]
        return [template.at(case) for case in points], tuple(landmarks)
    templates = [Template.of([example.masks[n] for example in examples]) for n in structures]

    def register(example: PreparedExample, _: Tick) -> Shape:
        pairs = zip(templates, example.masks, strict=True)
        return Shape.joined([template.shape.at(template.register(mask)) for template, mask in pairs])

    return run_tasks([partial(register, e) for e in examples], jobs, "Matching the shapes", progress), ()


def representation(examples: Sequence[PreparedExample], shapes: Sequence[Shape]) -> tuple[float, ...]:
    """For each structure, the mean Dice of the filled shapes with their masks."""
    scores = [
        [_dice(part, mask) for part, mask in zip(shape.parts(), example.masks, strict=True)]
        for example, shape in zip(examples, shapes, strict=True)
    ]
    return tuple(map(float, np.mean(scores, axis=0)))


def _dice(shape: Shape, mask: Raster, margin: int = 2) -> float:
    truth = np.pad(mask.values, margin)
    return dice(fill(shape.at(mask.to_index(shape.points) + margin), truth.shape), truth)
