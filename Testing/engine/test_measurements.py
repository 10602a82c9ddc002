"""Sizes of phantoms whose true sizes are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from weritas import Labels, Structure, WeritasError, measure
from weritas.phantoms import phantom, phantom_grid, rotation

DIAMETERS = np.array([52.0, 34.0, 43.0])
VOLUME = np.pi / 6 * DIAMETERS.prod() / 1000


def ellipsoid(grid, tilt=(0, 0, 0), centre=(0, 0, 0), name="prostate", diameters=DIAMETERS):
    positions = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    inside = np.linalg.norm((positions - centre) @ rotation(tilt) / diameters, axis=-1) < 0.5
    return Labels(inside[None], grid, (Structure(name, 1),))


def lengths(measured):
    return np.array([diameter.length for diameter in measured.diameters])


angles = st.floats(-25, 25)


@given(
    st.tuples(angles, angles, angles), st.permutations(range(3)), st.sets(st.integers(0, 2)), st.booleans()
)
def test_a_tilted_gland_has_its_own_diameters(tilt, order, flip, scan_is_tilted):
    scan_tilt, gland_tilt = (tilt, (0, 0, 0)) if scan_is_tilted else ((0, 0, 0), tilt)
    grid = phantom_grid((40, 60, 70), (1.5, 1.0, 0.9), tilt=scan_tilt, order=order, flip=tuple(flip))
    (measured,) = measure(ellipsoid(grid, gland_tilt))
    assert measured.volume_ml == pytest.approx(VOLUME, rel=0.01)
    assert lengths(measured) == pytest.approx(DIAMETERS, abs=1.5)
    assert measured.ellipsoid_ml == pytest.approx(VOLUME, rel=0.05)
    ends = np.array([[d.start, d.end] for d in measured.diameters]).reshape(-1, 3)
    assert np.linalg.norm(ends @ rotation(gland_tilt) / DIAMETERS, axis=1) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("tilt", [0, 20])
def test_thick_slices_give_no_bias(tilt):
    grid = phantom_grid((16, 80, 90), (4.0, 0.7, 0.7))
    measured = [measure(ellipsoid(grid, (tilt, 0, 0), (0, 0, z)))[0] for z in np.arange(8) / 2 + 0.1]
    assert np.mean([m.volume_ml for m in measured]) == pytest.approx(VOLUME, rel=0.005)
    assert np.mean([lengths(m) for m in measured], axis=0) == pytest.approx(DIAMETERS, abs=0.6)
    assert np.abs([lengths(m) - DIAMETERS for m in measured]).max() < grid.spacing[0]


def test_a_round_gland_keeps_the_patients_axes():
    (measured,) = measure(ellipsoid(phantom_grid(), centre=(1, 2, 0.7), diameters=np.full(3, 40.0)))
    directions = [np.subtract(d.end, d.start) / d.length for d in measured.diameters]
    assert np.array(directions) == pytest.approx(np.eye(3), abs=0.15)


def test_psa_density_is_over_the_masks_volume():
    (measured,) = measure(ellipsoid(phantom_grid()))
    assert measured.numbers(6)["psa_density"] == pytest.approx(6 / VOLUME, rel=0.02)
    assert "psa_density" not in measured.numbers()
    with pytest.raises(WeritasError, match="PSA"):
        measured.psa_density(float("nan"))


def test_other_organs_get_no_prostate_measurements():
    (measured,) = measure(ellipsoid(phantom_grid(), name="parotid gland"))
    assert list(measured.numbers(6)) == ["volume_ml"]

    def is_prostate(name):
        return Structure(name, 1).anatomy == "prostate"

    assert all(map(is_prostate, ["Prostate", "gland", "Whole_gland", "prostate gland", "Prostata"]))
    assert not any(map(is_prostate, ["1", "", "whole", "prostate lesion", "breast"]))


def test_a_slice_has_an_area_and_a_picture_has_pixels():
    labels = ellipsoid(phantom_grid((1, 90, 100), (5.0, 0.6, 0.7), order=(1, 0, 2)))
    assert measure(labels)[0].numbers(6) == {"area_mm2": pytest.approx(np.pi / 4 * 52 * 34, rel=0.01)}
    (picture,) = measure(replace(labels, grid=replace(labels.grid, unit="px")))
    assert picture.numbers() == {"area_px": labels.masks.sum()}
    assert "no pixel size" in picture.lines()[0][1]


@pytest.mark.parametrize("voxels", [0, 1, 30])
def test_an_empty_or_tiny_mask_is_measured(voxels):
    labels = ellipsoid(phantom_grid())
    labels.masks[:] = False
    labels.masks[0, 3, 4, :voxels] = True
    (measured,) = measure(labels)
    assert measured.volume_ml == pytest.approx(voxels * labels.grid.voxel_volume / 1000)
    assert np.isfinite(list(measured.numbers(4).values())).all()


def test_a_phantom_is_one_patient_in_any_storage_order():
    plain = phantom(3)
    stored = phantom(3, phantom_grid(order=(2, 0, 1), flip=(0, 2)))
    assert stored.scan.voxels == pytest.approx(plain.scan.voxels[::-1, :, ::-1].transpose(2, 0, 1), abs=0.01)
    assert lengths(measure(stored.labels)[0]) == pytest.approx(lengths(measure(plain.labels)[0]), abs=0.3)


def test_a_phantoms_left_structure_is_on_the_patients_left():
    labels = phantom(0, pair=True).labels
    left, right = (labels.grid.to_ras(np.argwhere(mask)).mean(axis=0)[0] for mask in labels.masks)
    assert [s.name for s in labels.structures] == ["left", "right"]
    assert left < right - 20
