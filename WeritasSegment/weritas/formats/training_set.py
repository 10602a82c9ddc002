"""A documented import, whose code is in `weritas.datasets.training_set`."""

from weritas.datasets.training_set import TrainingSet

__all__ = ["TrainingSet"]
