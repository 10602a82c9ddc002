"""The schema table of the breast's outliner. `model_file/schema.py` says how to read and extend one."""

from weritas.methods.breast.lattice import LatticeSegmenter
from weritas.methods.breast.outliner import BreastOutliner
from weritas.methods.breast.refiner import Refiner

RECORDS = {
    "breast.outliner": (BreastOutliner, "breast gland least_ml least_certainty zooms refiner mirrors"),
    "breast.refiner": (Refiner, "network"),
    "breast.segmenter": (LatticeSegmenter, "network spacing shading_blur"),
}
