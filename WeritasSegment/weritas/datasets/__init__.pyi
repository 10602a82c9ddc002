from weritas.datasets.dataset import naming_of as naming_of
from weritas.datasets.dataset import read_dataset as read_dataset
from weritas.datasets.dataset import reader_of as reader_of
from weritas.datasets.layouts import find_layout as find_layout
from weritas.datasets.layouts import folded as folded
from weritas.datasets.training_set import Entry as Entry
from weritas.datasets.training_set import TrainingSet as TrainingSet
