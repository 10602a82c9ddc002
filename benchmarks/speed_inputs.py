"""Synthetic scans, datasets and models to time, kept between runs; and the real scans."""

import hashlib
import os
from pathlib import Path

import numpy as np
import weritas
from speed_timing import HERE, OUT, Absent
from weritas.formats.images import write_image
from weritas.formats.phantom_dataset import write_phantom_dataset
from weritas.geometry.overlap import dice
from weritas.phantoms import phantom, phantom_cases, phantom_grid

# Voxels and their size in mm, by slice, row and column.
SIZES = {
    "one slice": ((1, 256, 256), (3.0, 0.55, 0.55)),
    "128 x 128 x 32": ((32, 128, 128), (2.5, 1.1, 1.1)),
    "384 x 384 x 24": ((24, 384, 384), (3.0, 0.5, 0.5)),
    "512 x 512 x 30": ((30, 512, 512), (3.0, 0.4, 0.4)),
    "512 x 512 x 200": ((200, 512, 512), (1.0, 0.7, 0.7)),
}
UNSEEN_SEED = 1000
ENGINE = Path(weritas.__file__).parent


def _kept(name, *sources):
    """Where an input is kept for as long as the code that makes it stays the same."""
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:10]
    folder = OUT / "inputs" / digest
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name.replace(" ", "")


def scan(size):
    """The files of an unseen phantom and of its true mask."""
    image, truth = (_kept(f"{size}{kind}.nii.gz", ENGINE / "phantoms.py") for kind in ("", "-truth"))
    if not truth.exists():
        (slices, *plane), spacing = SIZES[size]
        heights = (np.arange(slices) - (slices - 1) / 2) * spacing[0]
        # Slice by slice, or the largest would take gigabytes.
        parts = [phantom(UNSEEN_SEED, phantom_grid((1, *plane), spacing, centre=(0, 0, s))) for s in heights]
        grid = phantom_grid(*SIZES[size])
        write_image(
            weritas.Scan(np.concatenate([p.scan.voxels for p in parts]).astype(np.int16), grid), image
        )
        write_image(
            weritas.Scan(np.concatenate([p.labels.masks[0] for p in parts]).view(np.uint8), grid), truth
        )
    return image, truth


def dataset(count, size="128 x 128 x 32"):
    folder = _kept(f"{count}-of-{size}", ENGINE / "phantoms.py")
    if not (folder / "cases.csv").exists():
        write_phantom_dataset(folder, count, grid=phantom_grid(*SIZES[size]))
    return folder


def model(method, size):
    """A model of phantoms, trained with the default settings, that suits scans of this size."""
    size = size if size == "one slice" else "128 x 128 x 32"
    path = _kept(f"{method}-{size}.weritas", *sorted(ENGINE.rglob("*.py")))
    if not path.exists():
        cases = phantom_cases(10, grid=phantom_grid(*SIZES[size]))
        weritas.save_model(weritas.train(cases, method=method), path)
    return path


def real(name):
    folder = Path(os.environ.get("WERITAS_DATA", HERE.parents[1] / "shared" / "data"), name)
    if not folder.is_dir():
        raise Absent(f"the real scans '{name}'; set WERITAS_DATA to the folder that holds them")
    return folder.resolve()


def native_prostates():
    """Each full-resolution scan's file, with its truth's."""
    folder = real("prostate_native")
    return [(image, folder / "labels" / image.name) for image in sorted((folder / "images").iterdir())]


def breast_exam():
    """The real axial exam before and after contrast, enlarged to its original 448 x 448 x 160."""
    halved = (
        real("breast/volume") / "Breast_MRI_153_pre.nii.gz",
        real("breast_volumes/axial") / "Breast_MRI_153_post1.nii.gz",
    )
    for seed, source in enumerate(halved):
        if not (path := _kept(source.name, source)).exists():
            small = weritas.read_image(source)
            voxels = small.voxels.repeat(2, axis=1).repeat(2, axis=2).astype(np.int16)
            # Noise makes the file as slow to unpack as a scanner's.
            voxels += np.random.default_rng(seed).integers(0, 16, voxels.shape, np.int16)
            finer = small.grid.ijk_to_ras @ np.diag([0.5, 0.5, 1, 1])
            write_image(weritas.Scan(voxels, weritas.Grid(voxels.shape, finer)), path)
        yield path


def dice_of(result, truth):
    return dice(weritas.read_image(result).voxels > 0, weritas.read_image(truth).voxels > 0)
