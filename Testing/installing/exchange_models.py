"""Run by check_slicer_versions.py in each environment, in a folder that they share."""

import sys
from pathlib import Path

import numpy as np
import weritas
from weritas.formats.images import write_image
from weritas.phantoms import phantom, phantom_cases

SCAN = Path("unseen.nii.gz")


def outline(model_file):
    return weritas.segment(weritas.read_image(SCAN), weritas.load_model(model_file)).labels.masks


def train(version):
    if not SCAN.exists():
        write_image(phantom(100).scan, SCAN)
    for method in ("cascade", "weritas+knn", "profile+forest"):
        model_file = Path(f"{method} from {version}.weritas")
        model = weritas.train(phantom_cases(6), method=method, settings=weritas.Settings(effort=0.03))
        weritas.save_model(model, model_file)
        np.save(model_file.with_suffix(".npy"), outline(model_file))


def compare(version):
    others = [file for file in sorted(Path().glob("*.weritas")) if version not in file.name]
    assert others, "no other version left a model"
    for model_file in others:
        theirs = np.load(model_file.with_suffix(".npy"))
        differing = np.count_nonzero(outline(model_file) != theirs)
        print(f"{model_file.stem}, opened with {version}: {differing} of {theirs.sum()} voxels differ")
        assert theirs.any() and not differing


if __name__ == "__main__":
    {"train": train, "compare": compare}[sys.argv[1]](sys.argv[2])
