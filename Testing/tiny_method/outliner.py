from dataclasses import dataclass

import numpy as np
from weritas.fitting.outliner import Boundary
from weritas.fitting.steps import Step
from weritas.shapes.model import ShapeModel


@dataclass(frozen=True, eq=False)
class MeanShapeOutliner:
    shape_model: ShapeModel
    error: float

    def placed_mean(self, view, placement):
        model = self.shape_model
        return model.shape(model.placed(placement.centre, placement.extent, placement.rotation))

    def outline(self, image, placement):
        shape = self.placed_mean(image.view, placement)
        yield Step("search", shape)
        return Boundary(shape, np.full(len(shape.points), self.error))
