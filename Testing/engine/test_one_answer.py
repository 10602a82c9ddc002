"""However a scan is stored, it gets the same outline in patient space."""

import numpy as np
import pytest
import SimpleITK as sitk
from engine.synthetic_dicom import stored, write_enhanced, write_series
from weritas import Grid, Scan, load_model, read_image, segment, write_result
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.phantoms import phantom, phantom_grid


def reordered(scan, order, flip):
    voxels = np.flip(scan.voxels, flip).transpose(order)
    steps, first = scan.grid.steps.copy(), np.zeros(3)
    steps[list(flip)] *= -1
    first[list(flip)] = np.array(scan.grid.shape)[list(flip)] - 1
    return Scan(voxels, placed(voxels.shape, steps[list(order)], scan.grid.to_ras(first)))


def placed(shape, steps, origin):
    return Grid(shape, np.vstack([np.column_stack([steps[::-1].T, origin]), [0, 0, 0, 1]]))


def padded(scan):
    margins = (np.array([[0.2, 0], [0.4, 0.1], [0, 0.5]]) * np.array(scan.grid.shape)[:, None]).astype(int)
    voxels = np.pad(scan.voxels, margins)
    return Scan(voxels, placed(voxels.shape, scan.grid.steps, scan.grid.to_ras(-margins[:, 0])))


def off_centre(scan):
    first = np.array(scan.grid.shape) * (0, 1, 1) // 8
    voxels = scan.voxels[:, first[1] :, first[2] :]
    return Scan(voxels, placed(voxels.shape, scan.grid.steps, scan.grid.to_ras(first)))


def with_holes(scan):
    holes = np.random.default_rng(0).random(scan.grid.shape) < 0.001
    return Scan(np.where(holes, np.nan, scan.voxels * 0.003 - 40), scan.grid)


def skewed(scan):
    return Scan(scan.voxels, Grid(scan.grid.shape, scan.grid.ijk_to_ras.round(4)))


def as_file(name, change=lambda scan: scan):
    def write(folder, scan):
        write_image(change(scan), folder / name)
        return folder / name

    return write


def as_one_phase(folder, scan):
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage(as_file("a.nrrd")(folder, scan))]), folder / "a.nii")
    return folder / "a.nii"


FORMS = {
    "metaimage": as_file("Prüfung 前列腺/a b.c.MHA"),
    "permuted": as_file("a.nii.gz", lambda scan: reordered(scan, (2, 0, 1), (0, 1))),
    "left-handed": as_file("a.nrrd", lambda scan: reordered(scan, (0, 1, 2), (2,))),
    "skewed": as_file("a.nii", skewed),
    "negative with holes": as_file("a.nrrd", with_holes),
    "holes in nifti": as_file("a.nii", with_holes),
    "padded": as_file("a.nii", padded),
    "off-centre": as_file("a.nii", off_centre),
    "one phase": as_one_phase,
    "dicom": lambda folder, scan: write_series(folder / "a", stored(scan.voxels), scan.grid)[3],
    "enhanced": lambda folder, scan: write_enhanced(folder / "a.dcm", [stored(scan.voxels)], scan.grid),
}


def agreement(folder, form, scan, model, expected):
    other = read_image(FORMS[form](folder, scan))
    write_result(segment(other, model), other, folder / "mask.nii.gz")
    assert read_labels(folder / "mask.nii.gz")[0].grid.matches(other.grid)
    [mask] = read_labels(folder / "mask.nii.gz", scan.grid)[0].masks
    return 2 * (mask & expected).sum() / (mask.sum() + expected.sum())


@pytest.fixture(scope="module")
def synthetic(volume_model):
    scan = phantom(100, phantom_grid(tilt=(12, 0, 4))).scan
    return scan, volume_model, segment(scan, volume_model).mask > 0


@pytest.fixture(scope="module")
def real(real_data):
    scan, model = read_image(real_data / "formats" / "prostate_dicom" / "Prostate3T-03-0005"), load_model()
    return scan, model, segment(scan, model).mask > 0


@pytest.mark.parametrize("form", FORMS)
def test_a_phantom(tmp_path, synthetic, form):
    assert agreement(tmp_path, form, *synthetic) >= 0.97


@pytest.mark.parametrize("form", ["permuted", "negative with holes", "padded", "off-centre"])
def test_a_real_scan_with_the_ready_model(tmp_path, real, form):
    assert agreement(tmp_path, form, *real) >= 0.97
