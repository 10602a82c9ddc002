"""The schema table of the parts that all methods share. `schema.py` says how to read and extend one."""

from weritas.features.prepared import Scales
from weritas.fitting.model import Model
from weritas.fitting.outliner import Landmarks
from weritas.geometry.mirror import Mirror
from weritas.locating.locator import Locator
from weritas.locating.paper_start import PaperStart
from weritas.locating.presence import Presence
from weritas.model_file.schema import Table
from weritas.nn.network import Layer, Network
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape

RECORDS: Table = {
    "model": (Model, "card scales locator presence outliner overlapping start confines"),
    "scales": (Scales, "size thickness pixel"),
    "network": (Network, "layers weights biases"),
    "layer": (Layer, "name kind kernel space_to_depth=down depth_to_space=up source skip before relu"),
    "locator": (Locator, "network extent"),
    "presence": (Presence, "network size usual least least_logit grain whitening"),
    "shape_model": (ShapeModel, "mean modes variances weights rotation_spread scale_spread"),
    "shape": (Shape, "points faces=cells structure_index=owner"),
    "landmarks": (Landmarks, "indices names"),
    "paper_start": (PaperStart, "extent template"),
    "mirror": (Mirror, "axis partners"),
}
