"""Run by check_install.py, inside a new environment: the installed command outlines a scan."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import weritas
from weritas.breast_phantom import breast_exam
from weritas.formats.images import write_image
from weritas.model_file.archive import READY_MODELS
from weritas.phantoms import phantom

assert Path(weritas.__file__).is_relative_to(sys.prefix), f"imported {weritas.__file__}"
example = phantom(0)
write_image(example.scan, Path("scan.nii.gz"))

# The ready models know real prostates and may refuse a phantom, unless the user points at its boundary.
inside = example.scan.grid.to_ras(np.argwhere(example.labels.masks[0]))
extremes = inside[[*inside.argmin(axis=0), *inside.argmax(axis=0)]]
points = [f"--point={r},{a},{s}" for r, a, s in extremes]
for model in (name for name in READY_MODELS if name != "breast"):
    output = Path(f"{model}.nii.gz")
    subprocess.run(
        [sys.argv[1], "segment", "scan.nii.gz", "-o", output, "--model", model, *points], check=True
    )
    found, truth = weritas.read_image(output).voxels > 0, example.labels.masks[0]
    dice = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    assert dice > 0.6, f"{model} reached a Dice of only {dice:.2f}"

exam = breast_exam()
write_image(exam.before, Path("breasts.nii.gz"))
subprocess.run([sys.argv[1], "segment", "breasts.nii.gz", "-o", "breast.nii.gz", "-m", "breast"], check=True)
assert (weritas.read_image("breast.nii.gz").voxels == exam.truth)[exam.truth > 0].mean() > 0.9
