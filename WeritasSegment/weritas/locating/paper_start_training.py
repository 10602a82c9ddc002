"""Preparing the papers' own starts."""

from collections.abc import Sequence

import numpy as np

from weritas.core.settings import StartKind
from weritas.locating.paper_start import TEMPLATE_PIXELS, PaperStart, template_spacing
from weritas.training_data.examples import PreparedExample, typical_extent


def train_paper_start(examples: Sequence[PreparedExample], start: StartKind) -> PaperStart | None:
    """What takes the learned locator's place, if anything does."""
    if start == "learned":
        return None
    extent = typical_extent(examples)
    if start == "centre":
        return PaperStart(extent, None)
    side = TEMPLATE_PIXELS[len(extent)]
    patches = []
    for example in examples:
        spacing = template_spacing(np.ptp(example.box, axis=0))
        origin = example.box.mean(axis=0) - side // 2 * spacing
        patches.append(example.image.raster.on_lattice(origin, spacing, (side,) * len(extent)).values)
    return PaperStart(extent, np.mean(patches, axis=0))
