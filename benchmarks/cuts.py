"""Whether a model accepts scans that end in or beside the organ."""

from dataclasses import replace

import numpy as np
from weritas.api import segment
from weritas.core.cases import Example
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.geometry.boxes import bounding_box


def accepted_cuts(example: Example, model: Model, share: float) -> list[bool]:
    """For each side, with the scan blanked from there through that `share` of the organ's length."""
    answers = []
    for axis, span in enumerate(bounding_box(example.labels.masks.any(axis=0)) or ()):
        length = round(share * (span.stop - span.start))
        for blank in (slice(span.start + length), slice(span.stop - length, None)):
            voxels = example.scan.voxels.copy()
            np.moveaxis(voxels, axis, 0)[blank] = 0
            if voxels.any():
                answers.append(_accepts(replace(example.scan, voxels=voxels), model))
    return answers


def _accepts(scan: Scan, model: Model) -> bool:
    try:
        segment(scan, model)
    except WeritasError:
        return False
    return True
