"""Times the Python API inside a running process. Prints {step: [wall seconds, CPU seconds]}."""

import json
import sys
import time
from functools import partial

import numpy as np
import weritas
from weritas.evaluation.workflow import train_in_stages

steps = {}


def timed(name, work, repeats=3):
    """Notes the median run, which leaves out the imports of the first."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        outcome = work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    steps[name] = sorted(runs)[repeats // 2]
    return outcome


def segment(image, model_name):
    scan = timed("read", partial(weritas.read_image, image))
    model = timed("load the model", partial(weritas.load_model, model_name))
    result = timed("segment", partial(weritas.segment, scan, model))
    fit = weritas.Fit(scan, model)
    fit.result()
    points = result.shape.points
    edge = points[points[:, 0].argmax()]
    drags = iter([[edge + np.array([millimetres, 0, 0])] for millimetres in (1, 2, 3)])
    timed("refit after moving a point", lambda: fit.result(next(drags)))
    timed("measure", partial(weritas.measure, result.labels))
    timed("write", partial(weritas.write_result, result, scan, "mask.nii.gz"))


def export(image, model_name):
    scan = weritas.read_image(image)
    result = weritas.segment(scan, weritas.load_model(model_name))
    for extension in ("nrrd", "seg.nrrd", "mha", "stl"):
        timed(f"write .{extension}", partial(weritas.write_result, result, scan, f"mask.{extension}"))


def train(folder, method, count):
    cases = list(weritas.read_dataset(folder))[: int(count)]
    model = timed("train", partial(weritas.train, cases, method=method), repeats=1)
    timed("save", partial(weritas.save_model, model, "model.weritas"), repeats=1)


def fold(folder, stage, name):
    """Train without one fold, to its first or finished model, and outline it. A refusal leaves no mask."""
    cases = weritas.read_dataset(folder)
    # As for the peer, the files are read before the clock starts.
    training = [weritas.Case.of(c.name, c.load(), c.patient) for c in cases if c.columns["fold"] != name]
    scans = {case.name: case.load().scan for case in cases if case.columns["fold"] == name}
    learn = {"first": lambda *a, **k: next(train_in_stages(*a, **k)), "finished": weritas.train}[stage]
    model = timed("train", partial(learn, training, jobs=1), repeats=1)

    def outline_all():
        masks = {}
        for case, scan in scans.items():
            try:
                masks[case] = weritas.segment(scan, model).labels.masks
            except weritas.OrganNotFound:
                continue
        return masks

    np.savez("masks.npz", **timed("fit", outline_all, repeats=1))


def haralick(levels_file):
    from weritas.features.texture_windows import haralick_maps

    np.save("ours.npy", timed("maps", partial(haralick_maps, np.load(levels_file), 5, 8), repeats=9))


if __name__ == "__main__":
    {job.__name__: job for job in (segment, export, train, fold, haralick)}[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(steps))
