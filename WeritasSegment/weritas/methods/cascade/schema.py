"""What a model file stores of `cascade`. `model_file/schema.py` says how to read and extend the table."""

from weritas.methods.cascade.outliner import CascadeOutliner, Retries
from weritas.methods.cascade.regressor import Regressor, RegressorInputs
from weritas.methods.cascade.segmenter import Calibration, Lattice, Segmenter

RECORDS = {
    "cascade.outliner": (CascadeOutliner, "shape_model regressor landmarks segmenter deep_segmenter retries"),
    "cascade.retries": (Retries, "passes restarts max_drift"),
    "cascade.regressor": (Regressor, "networks steps mirror inputs jitter"),
    "cascade.regressor_inputs": (RegressorInputs, "intensity roughness zoom_exponent"),
    "cascade.segmenter": (Segmenter, "network lattice extent mirror calibration"),
    "cascade.lattice": (Lattice, "voxels aspect field zoom_exponent"),
    "cascade.calibration": (Calibration, "logit_offset error_gain error_floor"),
}
