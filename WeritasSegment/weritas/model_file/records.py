"""The schema table of the parts that all methods share. `schema.py` says how to read and extend one."""

from weritas.features.patches import PatchLayout
from weritas.features.prepared import Normalisation, Scales
from weritas.fitting.model import Model
from weritas.fitting.outliner import Landmarks
from weritas.geometry.mirror import Mirror
from weritas.interiors.segmenter import InteriorSegmenter
from weritas.locating.agreement import Agreement, PositionTask
from weritas.locating.locator import BoxTask, Locator
from weritas.locating.paper_start import PaperStart
from weritas.locating.position_prior import PositionPrior
from weritas.locating.presence import Presence
from weritas.locating.score_rule import ScoreRule
from weritas.locating.start_choice import StartChoice
from weritas.locating.texture_statistics import TextureStatistics
from weritas.locating.threshold_rule import ThresholdRule
from weritas.model_file.schema import Table
from weritas.nn.network import Layer, Network
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape

RECORDS: Table = {
    "model": (
        Model,
        "card scales locator presence outliner overlapping start confines interior max_edge_section",
    ),
    "interior": (InteriorSegmenter, "network structures pixels field slices flips sliver"),
    "scales": (Scales, "size thickness pixel normalisation"),
    "normalisation": (
        Normalisation,
        "floor_quantile typical_quantile max_signal field_spacing brightness_blur contrast_blur "
        "brightness_offset log_offset min_contrast limit pixels_per_size pixels_per_thickness",
    ),
    "patch": (PatchLayout, "counts steps pixel radii"),
    "network": (Network, "layers weights biases"),
    "layer": (Layer, "name kind kernel space_to_depth=down depth_to_space=up source skip before relu"),
    "locator": (Locator, "network extent task prior start_choice"),
    "position_prior": (PositionPrior, "offset spread weight"),
    "start_choice": (StartChoice, "other_sizes agreement confidence size outside"),
    "box_task": (BoxTask, "patch near output_gain"),
    "presence": (Presence, "agreement texture texture_mean texture_whitening rule logit_margin"),
    "agreement": (Agreement, "network task samples median min_visible error_floor outlier_fraction"),
    "position_task": (PositionTask, "patch size field size_exponent output_gain"),
    "texture_statistics": (TextureStatistics, "reach samples blurs quantiles floor"),
    "score_rule": (
        ScoreRule,
        "weights bias refuse_below doubt_below lows highs placed_logit sure_logit logit_penalty "
        "max_texture_distance texture_penalty logits_per_score",
    ),
    "threshold_rule": (
        ThresholdRule,
        "min_score min_logit early_min_score sure_score sure_logit logit_penalty max_texture_distance "
        "texture_penalty logits_per_score min_inside cut_off_margin cut_off_slope outside_slope small_size "
        "small_slope min_agreement relief_from relief_span relief_slope",
    ),
    "shape_model": (ShapeModel, "mean modes variances weights rotation_spread scale_spread"),
    "shape": (Shape, "points faces structure_index"),
    "landmarks": (Landmarks, "indices names"),
    "paper_start": (PaperStart, "extent template"),
    "mirror": (Mirror, "axis partners"),
}
