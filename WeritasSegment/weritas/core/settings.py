"""The settings of training."""

from dataclasses import dataclass
from typing import Literal, get_args

from weritas.errors import WeritasError

StartKind = Literal["learned", "template", "centre"]
FEW_PATIENTS = 5  # up to which priors stand in for what the cases cannot show
MOST_PATCH_EFFORT = 3.0  # beyond which the networks that read patches gain nothing
LIMITS: dict[str, tuple[float, float]] = {
    "landmarks": (4, 1000),
    "levels": (1, 6),
    "features": (1, 84),
    "radius": (1, 12),
    "variance": (0.1, 1),
    "effort": (0.01, 100),
}


@dataclass(frozen=True)
class Settings:
    """How a model is trained. None means "derive it from the training data".

    Attributes:
        landmarks: points on each contour.
        levels: resolutions that a contour method searches, coarse to fine.
        features: texture features that `weritas` and `mantra` keep for each landmark.
        radius: of the texture disc, in pixels of each level.
        variance: fraction of the shapes' variance that the PCA modes keep.
        start: how the first shape is placed. None is "learned", or the paper's way with `as_written`.
        as_written: run a contour method as its paper has it, without our changes.
        effort: scales the training of the networks. Beyond 3, only the region networks learn longer.
        pretrained: give `cascade` on volumes a deep network too, whose encoder is fetched from Hugging Face.
        mirror: whether mirrored scans are valid training examples.
        scan_kind: such as "T2". It picks a study's series, and the model refuses DICOM of another kind.
    """

    landmarks: int | None = None
    levels: int | None = None
    features: int = 5
    radius: int = 5
    variance: float = 0.98
    start: StartKind | None = None
    as_written: bool = False
    effort: float = 1.0
    mirror: bool | None = None
    scan_kind: str = ""
    pretrained: bool = False

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise WeritasError(f"The setting '{name}' must lie between {low} and {high}, not {value}.")
        if self.start not in (None, *get_args(StartKind)):
            kinds = ", ".join(get_args(StartKind))
            raise WeritasError(f"The setting 'start' must be one of {kinds}, not {self.start!r}.")
