"""Upgrades the description of a version-1 model to version 2, as it is read.

Frozen: version 1 kept much of a model in the code, and the values here are that code's. They must not follow
the present defaults.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from weritas.arrays import Array

Record = dict[str, Any]

_TAGS = {
    "Model": "model",
    "Card": "card",
    "Settings": "settings",
    "Structure": "structure",
    "Accuracy": "accuracy",
    "Scales": "scales",
    "Locator": "locator",
    "Presence": "presence",
    "Network": "network",
    "UNet": "unet",
    "ShapeModel": "shape_model",
    "Shape": "shape",
    "Mirror": "mirror",
    "CascadeOutliner": "cascade.outliner",
    "Regressor": "cascade.regressor",
    "Regions": "cascade.segmenter",
    "SliceOutliner": "contours.slice_outliner",
    "StackOutliner": "contours.stack_outliner",
    "SliceModel": "contours.slice_model",
    "DiscScorer": "contours.disc_scorer",
    "ProfileScorer": "contours.profile_scorer",
    "Gaussians": "contours.gaussians",
    "Refiner": "contours.refiner",
    "Neighbours": "contours.neighbours",
    "Forest": "contours.forest",
    "Landmarks": "landmarks",
    "Track": "contours.track",
    "Branch": "contours.branch",
    "End": "contours.end",
    "PaperStart": "paper_start",
}
_KEYS = {
    "as_written": "paper_mode",
    "cells": "faces",
    "owner": "structure_index",
    "shares": "probabilities",
    "regions": "segmenter",
    "deep_regions": "deep_segmenter",
}


def upgraded(description: Record, fetch: Callable[[str], Array]) -> Record:
    """The version-2 record of a model. `fetch` gives a stored array by its name."""
    model: Record = _retagged(description) | {"confines": False}
    card = model["card"]
    card["retrained"] = any(note.startswith("Its networks went on") for note in card["notes"])
    if model["overlapping"]:
        for structure, parent in zip(card["structures"], _parents(model, fetch), strict=True):
            structure["inside"] = parent
    return model


def _retagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_retagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    record = {_KEYS.get(key, key): _retagged(own) for key, own in value.items()}
    return record | {"type": _TAGS.get(value["type"], value["type"])}


def _parents(model: Record, fetch: Callable[[str], Array]) -> list[str]:
    """For each structure, the name of the overlapping one whose mean shape holds its own, or nothing."""
    from weritas.core.labels import Structure
    from weritas.core.nesting import coverage, nested
    from weritas.shapes.fill import fill
    from weritas.shapes.shape import Shape

    outliner = model["outliner"]
    mean = outliner.get("model", outliner)["shape_model"]["mean"]
    points, faces, index = (fetch(mean[key]) for key in ("points", "faces", "structure_index"))
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0) * 63
    masks = np.array([fill(part, [64] * points.shape[1]) for part in Shape(points, faces, index).parts()])
    if tracks := outliner.get("tracks"):
        # A stack's mean shape is a contour for each structure, which holds for the slices that it spans.
        heights, spanned = np.linspace(0, 1, 64), np.zeros((len(masks), 64), bool)
        for track in tracks:
            low, high = track["span"]
            spanned[track["branch"]["structure"]] |= (low <= heights) & (heights <= high)
        masks = masks[..., None] & spanned[:, None, None]
    overlap = np.eye(len(masks), dtype=bool)
    overlap[tuple(np.transpose(model["overlapping"]))] = True
    structures = [Structure(own["name"], own["label"]) for own in model["card"]["structures"]]
    return [own.inside for own in nested(structures, coverage(masks) * (overlap | overlap.T), 0.9)]
