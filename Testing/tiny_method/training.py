import numpy as np
from weritas.methods.cascade.correspondence import corresponding_shapes, representation
from weritas.methods.plan import Learning, TrainingPlan
from weritas.parallel import Task
from weritas.shapes.model import ShapeModel

from tiny_method.outliner import MeanShapeOutliner


def plan(inputs, progress):
    shapes, _ = corresponding_shapes(inputs.examples, inputs.survey, 24, inputs.jobs, progress)
    points = np.array([shape.points for shape in shapes])
    task = Task(lambda _: ShapeModel.learn(shapes[0], points, inputs.settings.variance))
    learning = Learning([task], lambda _: MeanShapeOutliner(task.outcome, inputs.survey.scales.pixel))
    return TrainingPlan(representation(inputs.examples, shapes), lambda effort: learning)
