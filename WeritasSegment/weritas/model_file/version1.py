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
    "Network": "network",
    "UNet": "network",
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
# The counts, steps, pixel and radii of the patches of the locator, the presence test and the regressor.
_PATCHES: dict[int, list[tuple[list[int], list[float], float, list[float]]]] = {
    2: [
        ([19, 19], [0.11, 0.11], 1 / 10, []),
        ([15, 15], [0.035, 0.035], 1 / 30, []),
        ([13, 9], [1, 1.3], 1, []),
        ([13, 11], [3, 3.5], 3, []),
        ([9, 5], [2, 3], 1, []),
    ],
    3: [
        ([9, 13, 13], [0.18, 0.15, 0.15], 1 / 10, [0.8245, 0.97, 0.97]),
        ([3, 11, 11], [0.09, 0.04, 0.04], 1 / 30, []),
        ([9, 3, 3], [1, 2, 2], 1, []),
        ([9, 5, 5], [3.9, 6.3, 6.3], 3, [100, 16, 16]),
        ([7, 3, 3], [2, 4, 4], 1, []),
    ],
}
_NORMALISATION = {
    "floor_quantile": 2e-4, "typical_quantile": 0.75, "max_signal": 100, "field_spacing": 1 / 15,
    "brightness_blur": 0.3, "contrast_blur": 0.45, "brightness_offset": 0.02, "log_offset": 0.15,
    "min_contrast": 0.05, "limit": 4, "pixels_per_size": 64, "pixels_per_thickness": 8,
}  # fmt: skip
_TEXTURE = {
    "reach": [0.5, 0.8], "samples": [12, 32], "blurs": [48, 24, 12, 6], "quantiles": [0.3, 0.9],
    "floor": 1e-3,
}  # fmt: skip
_THRESHOLDS = {
    "early_min_score": 0, "sure_score": 0.65, "sure_logit": 4, "logit_penalty": 0.06,
    "max_texture_distance": 4, "texture_penalty": 0.1, "logits_per_score": 3, "min_inside": 0.8,
    "cut_off_margin": 0.2, "cut_off_slope": 3, "outside_slope": 5, "small_size": 0.75, "small_slope": 12,
    "min_agreement": -0.2, "relief_from": 1, "relief_span": 3, "relief_slope": 0.07,
}  # fmt: skip


def upgraded(description: Record, fetch: Callable[[str], Array]) -> Record:
    """The version-2 record of a model. `fetch` gives a stored array by its name."""
    model: Record = _retagged(description) | {"confines": False}
    card = model["card"]
    card["retrained"] = any(note.startswith("Its networks went on") for note in card["notes"])
    locator, presence, near, wide, roughness = (
        _record("patch", counts=counts, steps=steps, pixel=pixel, radii=radii)
        for counts, steps, pixel, radii in _PATCHES[card["dimensions"]]
    )
    model["scales"]["normalisation"] = _record("normalisation", **_NORMALISATION)
    model["locator"]["task"] = _record("box_task", patch=locator, near=0.35, output_gain=5)
    model["presence"] = _presence(model["presence"], presence, 8 if card["dimensions"] == 3 else 15)
    if regressor := model["outliner"].get("regressor"):
        patches = {"intensity": [near, wide], "roughness": [roughness]}
        regressor |= {
            "inputs": _record("cascade.regressor_inputs", **patches, zoom_exponent=0.35),
            "jitter": 0.7,
        }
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
    record["type"] = _TAGS.get(value["type"], value["type"])
    if value["type"] == "Network":
        hidden = [_layer(f"hidden{number}", kind="dense") for number in range(1, len(value["weights"]))]
        record["layers"] = [*hidden, _layer("output", kind="dense", relu=False)]
    elif value["type"] == "UNet":
        record["layers"] = _deep_unet() if record.pop("deep", False) else _small_unet()
    elif value["type"] == "Regions":
        deep = value["network"].get("deep", False)
        record["mirror"] = None if deep else record["mirror"]
        lattice = {"voxels": 128_000 if deep else 46_000, "aspect": [4 if deep else 2.4, 1, 1]}
        record["lattice"] = _record("cascade.lattice", **lattice, field=1.55, zoom_exponent=0.8)
        record["calibration"] = _record(
            "cascade.calibration", logit_offset=0.2, error_gain=2, error_floor=0.3
        )
    return record


def _record(tag: str, **keys: Any) -> Record:
    return {"type": tag, **keys}


def _presence(old: Record, patch: Record, samples: int) -> Record:
    task = _record(
        "position_task", patch=patch, size=old["size"], field=0.7, size_exponent=0.3, output_gain=5
    )
    scoring = {"samples": samples, "min_visible": 0.2, "error_floor": 0.02, "outlier_fraction": 0.1}
    return _record(
        "presence",
        agreement=_record("agreement", network=old["network"], task=task, median=old["usual"], **scoring),
        texture=_record("texture_statistics", **_TEXTURE),
        texture_mean=old["grain"],
        texture_whitening=old["whitening"],
        rule=_record("threshold_rule", min_score=old["least"], min_logit=old["least_logit"], **_THRESHOLDS),
        logit_margin=3,
    )


def _layer(name: str, **keys: Any) -> Record:
    blocks = {key: [1, 1, 1] for key in ("kernel", "space_to_depth", "depth_to_space")}
    plain = {"kind": "convolution", "source": "", "skip": "", "before": None, "relu": True}
    return _record("layer", name=name) | blocks | plain | keys


def _small_unet() -> list[Record]:
    return [
        _layer("down1", space_to_depth=[1, 2, 2], kernel=[1, 3, 3]),
        _layer("down2", space_to_depth=[2, 2, 2]),
        _layer("encoder2", kernel=[3, 3, 3], skip="down2"),
        _layer("down3", space_to_depth=[2, 2, 2]),
        _layer("bottom1", kernel=[3, 3, 3], skip="down3"),
        _layer("bottom2", kernel=[3, 3, 3], skip="bottom1"),
        _layer("up2", depth_to_space=[2, 2, 2], skip="encoder2"),
        _layer("decoder2", kernel=[3, 3, 3], skip="up2"),
        _layer("up1", depth_to_space=[2, 2, 2], skip="down1"),
        _layer("decoder1", kernel=[1, 3, 3], skip="up1"),
        _layer("logits", depth_to_space=[1, 2, 2], relu=False),
    ]


def _deep_unet() -> list[Record]:
    encoder = [_layer("convnext.stem", space_to_depth=[1, 4, 4], kernel=[3, 1, 1])]
    for stage, (side, blocks) in enumerate([(1, 2), (2, 2), (2, 6)]):
        encoder.append(_layer(f"convnext.{stage}.entry", space_to_depth=[1, side, side], before="layer_norm"))
        for block in (f"convnext.{stage}.{number}" for number in range(blocks)):
            encoder += [
                _layer(f"{block}.depthwise", kind="depthwise", kernel=[1, 7, 7]),
                _layer(f"{block}.expand", before="layer_norm"),
                _layer(f"{block}.project", before="gelu", skip=encoder[-1]["name"]),
            ]
    return [
        *(layer | {"relu": False} for layer in encoder),
        _layer("bridge", before="layer_norm"),
        _layer("down", space_to_depth=[2, 1, 1]),
        _layer("bottom1", kernel=[3, 3, 3], skip="down"),
        _layer("bottom2", kernel=[3, 3, 3], skip="bottom1"),
        _layer("up3", depth_to_space=[2, 1, 1], skip="bridge"),
        _layer("decoder3", kernel=[3, 3, 3], skip="up3"),
        _layer("up2", depth_to_space=[1, 2, 2], relu=False),
        _layer("join2", before="layer_norm", source="convnext.1.1.project", skip="up2"),
        _layer("decoder2", kernel=[3, 3, 3], skip="join2"),
        _layer("up1", depth_to_space=[1, 2, 2], relu=False),
        _layer("join1", before="layer_norm", source="convnext.0.1.project", skip="up1"),
        _layer("decoder1", kernel=[3, 3, 3], skip="join1"),
        _layer("logits", depth_to_space=[1, 4, 4], relu=False),
    ]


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
