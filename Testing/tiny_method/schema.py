from tiny_method.outliner import MeanShapeOutliner

RECORDS = {"mean_shape.outliner": (MeanShapeOutliner, "shape_model error")}
