"""Preparing the papers' own starts."""

from collections.abc import Sequence

import numpy as np

from weritas.core.settings import Settings
from weritas.locating.paper_start import TEMPLATE_PIXELS, PaperStart, template_spacing
from weritas.training_data.examples import PreparedExample


def start_of(method: str, settings: Settings) -> str:
    """How the first shape is placed: "learned", "template" or "centre"."""
    if settings.start is not None:
        return settings.start
    if not settings.as_written or method == "cascade":
        return "learned"
    return "template" if method.startswith("profile") else "centre"


def train_start(examples: Sequence[PreparedExample], method: str, settings: Settings) -> PaperStart | None:
    """What takes the learned locator's place, if anything does."""
    start = start_of(method, settings)
    if start == "learned":
        return None
    extent = np.exp(np.mean([np.log(np.ptp(example.box, axis=0)) for example in examples], axis=0))
    if start == "centre":
        return PaperStart(extent, None)
    side = TEMPLATE_PIXELS[len(extent)]
    patches = []
    for example in examples:
        spacing = template_spacing(np.ptp(example.box, axis=0))
        origin = example.box.mean(axis=0) - side // 2 * spacing
        patches.append(example.image.raster.on_lattice(origin, spacing, (side,) * len(extent)).values)
    return PaperStart(extent, np.mean(patches, axis=0))
