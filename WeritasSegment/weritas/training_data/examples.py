"""Training cases as the methods take them: measured, upright and normalised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Floats
from weritas.core.cases import Case, Outline
from weritas.errors import WeritasError
from weritas.features.prepared import PreparedImage, prepare
from weritas.geometry.raster import Raster
from weritas.shapes.contours import ContourSource, contour_source
from weritas.stepping import finish
from weritas.training_data.masks import cut_masks
from weritas.training_data.survey import Survey


@dataclass(frozen=True, eq=False)
class PreparedExample:
    """One training case, in view coordinates.

    Attributes:
        masks: one for each of `Survey.structures`, with the scan's own voxels, all cut to the box round them.
        outlines: the placed landmarks, still in RAS; `image.view.from_ras` converts them.
        sources: for a single slice, what each structure's contour is made from.
        inner: the masks of `Survey.inner`, cut alike. One that was not annotated is empty.
    """

    name: str
    patient: str
    image: PreparedImage
    masks: tuple[Raster, ...]
    outlines: tuple[Outline, ...]
    sources: tuple[ContourSource, ...]
    inner: tuple[Raster, ...] = ()

    @property
    def box(self) -> Floats:
        """`(2, d)`: the low and high corner of the box round all structures, mm."""
        return self.masks[0].bounds


def typical_extent(examples: Sequence[PreparedExample]) -> Floats:
    """`(d,)`: the geometric mean of the sides of the cases' boxes, mm."""
    return np.exp(np.mean([np.log(np.ptp(example.box, axis=0)) for example in examples], axis=0))


def prepared_example(case: Case, common: Survey) -> PreparedExample:
    """Read and normalise one case."""
    example = case.load()
    try:
        image = finish(prepare(example.scan, common.plane, common.scales))
    except WeritasError as error:
        raise WeritasError(f"Case '{case.name}': {error}") from error
    example = replace(example, labels=common.completed(example.labels))
    every, count = cut_masks(case.name, example.labels, image.view), len(common.structures)
    for mask, structure in zip(every, common.structures, strict=False):
        if not mask.values.any():
            raise WeritasError(f"Case '{case.name}' has an empty mask for structure '{structure.name}'.")
    sources = (
        tuple(contour_source(example, image.view, n) for n in range(count)) if common.dimensions == 2 else ()
    )
    return PreparedExample(
        case.name, case.patient, image, every[:count], example.outlines, sources, every[count:]
    )
