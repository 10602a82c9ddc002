"""What is asked of each frozen model, and the record of what the release that made it answered.

With a release's engine on the path, `python released_trials.py MODEL...` records its answers beside each
model. Never record a model again with later code: the record is what that code is held to.
"""

import hashlib
import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import scipy
import weritas
from weritas.phantoms import phantom, phantom_grid, slice_grid

LOW_CONFIDENCE = 0.88


@cache
def _scan(dimensions, pair, kind):
    """A phantom, and a point two voxels beyond the front of its organ."""
    shape, spacing = ((18, 72, 80), (3.6, 1.5, 1.4)) if dimensions == 3 else ((1, 96, 104), (3.6, 1.15, 1.1))
    grids = {
        "whole": phantom_grid() if dimensions == 3 else slice_grid(),
        "oblique": phantom_grid(shape, spacing, tilt=(9, -4, 6), order=(0, 2, 1), flip=(0, 1)),
        "cut at the side": phantom_grid((*shape[:2], shape[2] * 3 // 4), spacing, centre=(-22, 0, 0)),
        "cut at the top": phantom_grid((12, *shape[1:]), spacing, centre=(0, 0, -9)),
    }
    example = phantom(100, grids.get(kind, grids["whole"]), pair=pair, organ=kind != "no organ")
    inside = example.scan.grid.to_ras(np.argwhere(example.labels.masks[0]))
    click = inside[inside[:, 1].argmax()] + (0.3, 3, 0) if len(inside) else np.array([5.0, 15, 0])
    return example.scan, click


def _noise(scan):
    return replace(scan, voxels=np.random.default_rng(0).random(scan.grid.shape, np.float32))


def answers(path):
    """By trial: the masks `[structure, k, j, i]`, or None for a refusal, and the verdict."""
    model = weritas.load_model(path)
    dimensions, pair = model.card.dimensions, path.stem.startswith("model_pair")
    kinds = ["whole", "oblique", "no organ", "cut at the side"] + ["cut at the top"] * (dimensions == 3)
    found = {}
    for kind in kinds:
        scan, click = _scan(dimensions, pair, kind)
        fit = weritas.Fit(scan, model)
        found[kind] = _answer(fit)
        if kind in ("whole", "no organ"):
            found[f"{kind}, with a click"] = _answer(fit, [click])
    scan, _ = _scan(dimensions, pair, "whole")
    start = weritas.Start((2.0, -1.0, 0.0), 48, 8, (4, 13) if dimensions == 3 else None)
    found["placed by hand"] = _answer(weritas.Fit(scan, model, start))
    found["noise"] = _answer(weritas.Fit(_noise(scan), model))
    return found


def _answer(fit, points=()):
    # The sum tells a change in the phantoms from a change in the engine.
    verdict = {"scan": float(fit.scan.voxels.sum(dtype=float))}
    try:
        result = fit.result(points)
    except weritas.OrganNotFound:
        return None, verdict | {"refused": True}
    rings = [own for own in result.landmarks if not getattr(own, "on_surface", False)]
    overridden = any("Check the outline closely" in note for note in result.notes)
    doubted = overridden or result.confidence < LOW_CONFIDENCE or bool(result.cut_off)
    return result.labels.masks, verdict | {
        "refused": False,
        "overridden": overridden,
        "doubtful": getattr(result, "doubtful", doubted),  # 0.1.0 gave the reasons one by one
        "cut_off": list(result.cut_off),
        "confidence": result.confidence,
        "slices_to_check": [own.index for own in result.slices_to_check],
        "landmarks": [[own.structure, len(own.points), *own.names] for own in rings],
    }


def arithmetic():
    """A digest that differs between machines, and between libraries, that round differently."""
    values = np.random.default_rng(0).standard_normal((300, 300))
    single = values.astype(np.float32)
    sums = [single @ single, values @ values, np.exp(single), np.tanh(single), np.linalg.svd(values[:40])[1]]
    digest = hashlib.sha256(b"".join(own.tobytes() for own in sums)).hexdigest()[:12]
    return f"numpy {np.__version__}, scipy {scipy.__version__}, {digest}"


def record_of(path):
    """The arithmetic of the machine that recorded a model's answers, and those answers."""
    with np.load(path.with_suffix(".npz")) as stored:
        record = json.loads(stored["record"].tobytes())
        found = {trial: (stored.get(trial), verdict) for trial, verdict in record["verdicts"].items()}
    return record["arithmetic"], found


def _record(path):
    found = answers(path)
    verdicts = {trial: verdict for trial, (_, verdict) in found.items()}
    record = json.dumps({"arithmetic": arithmetic(), "verdicts": verdicts}).encode()
    masks = {trial: own for trial, (own, _) in found.items() if own is not None}
    with path.with_suffix(".npz").open("xb") as file:
        np.savez_compressed(file, record=np.frombuffer(record, np.uint8), **masks)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        _record(Path(name))
