import numpy as np
from weritas.methods.cascade.correspondence import corresponding_shapes, representation
from weritas.methods.plan import TrainingPlan
from weritas.parallel import Task
from weritas.shapes.model import ShapeModel

from tiny_method.outliner import MeanShapeOutliner


def plan(inputs, progress):
    shapes, _ = corresponding_shapes(inputs.examples, inputs.survey, 24, inputs.jobs, progress)
    points = np.array([shape.points for shape in shapes])
    learning = Task(lambda _: ShapeModel.learn(shapes[0], points, inputs.settings.variance))
    return TrainingPlan(
        representation(inputs.examples, shapes),
        [learning],
        lambda _: MeanShapeOutliner(learning.outcome, inputs.survey.scales.pixel),
    )
