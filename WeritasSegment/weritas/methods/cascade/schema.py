"""What a model file stores of `cascade`. `model_file/schema.py` says how to read and extend the table."""

from weritas.methods.cascade.outliner import CascadeOutliner
from weritas.methods.cascade.regions import Lattice, Regions
from weritas.methods.cascade.regressor import Regressor

RECORDS = {
    "cascade.outliner": (
        CascadeOutliner,
        "shape_model regressor landmarks segmenter=regions deep_segmenter=deep_regions",
    ),
    "cascade.regressor": (Regressor, "networks steps mirror"),
    "cascade.segmenter": (Regions, "network lattice extent mirror"),
    "cascade.lattice": (Lattice, "voxels aspect field zoom_exponent"),
}
