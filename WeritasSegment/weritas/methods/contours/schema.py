"""What a model file stores of the contour methods. `model_file/schema.py` says how to read the table."""

from weritas.methods.contours.branches import Branch
from weritas.methods.contours.classifiers import Forest, Neighbours, Refiner
from weritas.methods.contours.discs import DiscScorer
from weritas.methods.contours.ends import End
from weritas.methods.contours.mahalanobis import Gaussians
from weritas.methods.contours.profiles import ProfileScorer
from weritas.methods.contours.slice_model import SliceModel
from weritas.methods.contours.slice_outliner import SliceOutliner
from weritas.methods.contours.stack_outliner import StackOutliner
from weritas.methods.contours.track import Track

RECORDS = {
    "contours.slice_outliner": (SliceOutliner, "model boxed size start_error landmarks"),
    "contours.stack_outliner": (StackOutliner, "tracks shape_model"),
    "contours.slice_model": (SliceModel, "shape_model scorers refiner"),
    "contours.disc_scorer": (
        DiscScorer,
        "pixel radius paper_mode features gaussians weights gains usual correlations trials trial_moments",
    ),
    "contours.profile_scorer": (ProfileScorer, "pixel radius paper_mode gaussians gains usual"),
    "contours.gaussians": (Gaussians, "means whiteners"),
    "contours.refiner": (Refiner, "pixel radius paper_mode classifier"),
    "contours.neighbours": (Neighbours, "samples true k"),
    "contours.forest": (Forest, "roots children features thresholds probabilities"),
    "contours.track": (Track, "branch zones=sections boxed span size start_error landmarks ends"),
    "contours.branch": (Branch, "structure side axis cut"),
    "contours.end": (End, "threshold slope error"),
}
