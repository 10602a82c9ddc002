"""The ready breast model on a synthetic exam: sides, missing and cut breasts, tissue and enhancement."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from hypothesis import given
from hypothesis import strategies as st
from weritas import Correction, Labels, OrganNotFound, Scan, Start, WeritasError
from weritas.breast_phantom import AXIAL, breast_exam, sagittal_grid
from weritas.core.scan import Source
from weritas.describe import describe
from weritas.fitting.corrections import drawn_slices
from weritas.fitting.tissue import Tissue
from weritas.fitting.turning import Turn
from weritas.geometry.overlap import dice
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.measuring import Enhancement
from weritas.methods.breast.outliner import structures_of
from weritas.methods.breast.sides import separated
from weritas.model_file.archive import model_path
from weritas.phantoms import phantom, phantom_grid
from weritas.shapes.surface_nets import surface_nets
from weritas.stepping import finish

OUTLINES = ["breast"]


@pytest.fixture(scope="module")
def model():
    return weritas.load_model("breast")


@pytest.fixture(scope="module")
def exam():
    return breast_exam(moved=(3, -2, 4))


@pytest.fixture(scope="module")
def fit(exam, model):
    return weritas.Fit(exam.before, model, post=exam.after)


@pytest.fixture(scope="module")
def result(fit):
    return fit.result()


def names(result):
    return [structure.name for structure in result.labels.structures]


def at(grid, corner):
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, 3] = corner
    return replace(grid, ijk_to_ras=matrix)


def test_each_breast_and_its_tissue_have_their_value(exam, result):
    assert (result.mask == exam.truth)[exam.truth > 0].mean() > 0.93
    assert dice(result.mask > 2, exam.truth > 2) > 0.9
    assert not result.flags
    assert np.allclose(
        [abs(part.volume()) / 1000 for part in result.shape.parts()],
        [own.size for own in result.measurements],
        0.06,
    )


def test_the_figures_follow_from_the_masks(result):
    right, left, *tissues = (sizes.numbers() for sizes in result.measurements)
    counts = np.bincount(result.mask.ravel())
    assert right["density_percent"] == pytest.approx(100 * counts[3] / (counts[1] + counts[3]), abs=0.01)
    assert right["volume_difference_percent"] == -left["volume_difference_percent"] > 8
    assert right["density_difference_points"] == pytest.approx(
        right["density_percent"] - left["density_percent"], abs=0.02
    )
    assert [[*own] for own in tissues] == [["volume_ml"]] * 2


def test_enhancement_is_that_of_a_patient_who_kept_still(exam, result):
    still, tissue = breast_exam().after.voxels, result.mask == 3
    expected = 100 * (still[tissue] / exam.before.voxels[tissue] - 1).mean()
    unaligned = 100 * (exam.after.voxels[tissue] / exam.before.voxels[tissue] - 1).mean()
    assert result.measurements[0].numbers()["bpe_percent"] == pytest.approx(expected, abs=3)
    assert unaligned < expected - 6
    assert result.enhancement.movement == pytest.approx(np.linalg.norm((3, -2, 4)), abs=0.5)


def test_a_phase_that_does_not_belong_is_refused(exam):
    noise = replace(exam.after, voxels=np.random.default_rng(0).integers(0, 900, AXIAL.shape))
    for before, after, cause in (
        (exam.after, exam.before, "swapped"),
        (exam.before, noise, "does not match"),
        (exam.before, replace(exam.after, grid=at(AXIAL, (500, 0, 0))), "does not cover"),
    ):
        with pytest.raises(WeritasError, match=cause):
            finish(Enhancement.aligning(before, after, exam.truth > 0))


def test_the_threshold_moves_the_tissue_and_nothing_else(result):
    more, same, less = (result.tissue.at(own).applied_to(result.labels).masks for own in (0.1, 0.5, 0.9))
    assert np.array_equal(same, result.labels.masks) and np.array_equal(more[:2], less[:2])
    assert (more >= same).all() and (same >= less).all() and more.sum() > same.sum() > less.sum()
    assert not (more[2:] & ~more[:2]).any()


def test_a_correction_moves_one_breast_and_its_figures(fit, result):
    inside = AXIAL.to_ras(np.argwhere(result.labels.masks[0]))
    corrected = fit.result([inside[inside[:, 1].argmax()] - (0, 14, 0)])
    assert [own.structure for own in corrected.corrections] == ["right breast"]
    assert corrected.measurements[0].size < result.measurements[0].size - 3
    assert dice(corrected.labels.masks[1], result.labels.masks[1]) > 0.999
    assert "bpe_percent" in corrected.measurements[0].numbers()


def test_the_tissue_of_a_corrected_breast_is_as_if_made_afresh(fit, result):
    corrected, tissue = fit.result([(78, 40, 0)]).labels, result.tissue
    afresh = Tissue.of(tissue.view, tissue.probabilities, corrected, corrected.structures[2:])
    assert corrected.masks[2].sum() < 0.99 * result.labels.masks[2].sum()
    assert dice(afresh.applied_to(corrected).masks[2], corrected.masks[2]) > 0.9995


def test_corrections_that_name_the_tissue_leave_the_breasts_alone(exam, fit, result):
    fat, gland = (112, 12, 0), (78, 40, 0)
    marks = [
        Correction(fat, "fibroglandular tissue", "inside"),
        Correction(gland, "fibroglandular tissue", "outside"),
    ]
    voxels = tuple(np.rint(AXIAL.to_index([fat, gland])).astype(int).T)
    marked = fit.result(corrections=marks)
    assert (result.mask[voxels].tolist(), marked.mask[voxels].tolist()) == ([1, 3], [3, 1])
    assert np.array_equal(marked.labels.masks[[0, 1, 3]], result.labels.masks[[0, 1, 3]])
    drawn = Labels.from_label_map(
        exam.truth * (np.arange(44) == 20)[:, None, None], AXIAL, result.labels.structures
    )
    slices = drawn_slices(View.of(AXIAL), dict(zip(names(result), drawn.masks, strict=True)))
    assert np.array_equal(fit.result(corrections=slices).mask[20], exam.truth[20])


@pytest.mark.parametrize("storage", [{"flip": (2,)}, {"order": (2, 0, 1), "flip": (0, 1)}])
def test_sides_do_not_depend_on_how_the_voxels_are_stored(model, storage):
    grid = phantom_grid((40, 60, 84), (4, 4, 4), centre=(0, -10, 0), **storage)
    mask = weritas.segment(breast_exam(grid).before, model, structures=OUTLINES).mask
    right, left = (grid.to_ras(np.argwhere(mask == value))[:, 0] for value in (1, 2))
    assert right.min() > -12 and left.max() < 12 and len(right) > len(left)


def test_a_missing_breast_is_said_to_be_missing(model):
    scan = breast_exam(sides=["left"]).before
    result = weritas.segment(scan, model, structures=OUTLINES)
    assert names(result) == ["left breast"] and np.unique(result.mask).tolist() == [0, 2]
    assert [(flag.kind, flag.structure) for flag in result.flags] == [("missing", "right breast")]
    with pytest.raises(OrganNotFound, match="No right breast was found, only a left breast"):
        weritas.segment(scan, model, structures=["right"])


def test_a_sagittal_scans_side_is_the_headers_or_unnamed(model):
    scan = breast_exam(sagittal_grid(-78)).before
    lost = replace(scan, grid=at(scan.grid, (0, 0, 0)))
    for given_scan, stated, expected in (
        (scan, "", "left breast"),
        (scan, "right", "breast"),
        (lost, "", "breast"),
        (lost, "left", "left breast"),
    ):
        result = weritas.segment(
            replace(given_scan, source=Source(Path(), side=stated)), model, structures=OUTLINES
        )
        assert names(result) == [expected] and not result.flags


def test_a_sagittal_scan_is_corrected_on_its_own_slices(model):
    exam = breast_exam(sagittal_grid(-78))
    fit, view = weritas.Fit(exam.before, model), View.of(exam.before.grid)
    result = fit.result()
    assert result.plane == "sagittal" and dice(result.mask > 2, exam.truth > 2) > 0.85
    ended = weritas.segment(exam.before, model, slices=(15, 30), structures=OUTLINES)
    assert np.flatnonzero(ended.mask.any(axis=(1, 2))).tolist() == [*range(15, 31)]
    section = (exam.truth > 0) & (np.arange(46) == 22)[:, None, None]
    drawn = fit.result(corrections=drawn_slices(view, {"left breast": section}))
    assert np.array_equal(drawn.mask[22] > 0, section[22])


@given(st.permutations(range(3)), st.sets(st.integers(0, 2)), st.sampled_from(["sagittal", "coronal"]))
def test_turning_moves_nothing_in_the_patient(order, flip, plane):
    grid = phantom_grid((5, 6, 7), (3, 2, 1), order=order, flip=sorted(flip))
    voxels = np.arange(210.0).reshape(grid.shape)
    source, target = View.of(grid, "axial"), View.of(grid, plane)
    part = Raster(source.upright(voxels), np.zeros(3), source.spacing).part(np.s_[1:3, 0:4, 2:7])
    turned = Turn(source, target).raster(part)
    whole = Raster(target.upright(voxels), np.zeros(3), target.spacing)
    assert np.array_equal(whole.cropped(turned.bounds + np.array([[0.1], [-0.1]])).values, turned.values)
    before = surface_nets(part, 0.5)
    after = Turn(source, target).shape(before)
    assert np.allclose(target.to_ras(after.points), source.to_ras(before.points))
    assert after.volume() == pytest.approx(before.volume())


def test_only_an_edge_through_the_mound_is_a_cut(exam, model):
    for slices, cut in ((slice(26), ("right breast", "left breast")), (slice(37), ())):
        voxels = exam.before.voxels[slices]
        result = weritas.segment(Scan(voxels, replace(AXIAL, shape=voxels.shape)), model, structures=OUTLINES)
        assert result.mask[-1].any() and result.cut_off == cut


def test_other_scans_are_refused(exam, model):
    ct = np.where(exam.before.voxels > 60, exam.before.voxels - 200, -1000)
    alone = np.where(exam.truth > 0, 400, 0) + exam.before.voxels // 20
    made_up = (replace(exam.before, voxels=voxels) for voxels in (ct, alone))
    for scan in (phantom(0).scan, breast_exam(sides=[]).before, *made_up):
        with pytest.raises(OrganNotFound):
            weritas.segment(scan, model)


def test_it_has_nothing_to_place(exam, model):
    with pytest.raises(WeritasError, match="whole scan"):
        weritas.segment(exam.before, model, start=Start(size=100))


def test_the_card_says_how_thin_the_evidence_is(model):
    said = dict(describe(model.card))
    assert "one patient with a person's outlines" in said["Accuracy"] and "Pelicano" in said["Terms"]
    assert "synthetic" in said["Learned from"] and model_path("breast").stat().st_size < 10**7


@given(st.integers(14, 22), st.integers(6, 11), st.integers(6, 11), st.integers(1, 3))
def test_two_mounds_are_parted_between_them(apart, first, second, flat):
    z, y, x = np.indices((24, 16, 80))
    mounds = [
        (z - 12) ** 2 + y**2 + (x - 40 - shift) ** 2 < radius**2
        for shift, radius in ((-apart, first), (apart, second))
    ]
    whole = mounds[0] | mounds[1] | ((y < flat) & (abs(z - 12) < 5) & (abs(x - 40) < apart))
    parts = [
        own.values > 0.5 for own in separated(Raster(whole.astype("f4"), np.zeros(3), np.full(3, 3.5)), 5)
    ]
    if len(parts) == 2 or flat == 1:
        assert [bool(own[mound].all()) for own, mound in zip(parts, mounds, strict=True)] == [True, True]
    assert np.array_equal(np.sum(parts, axis=0), whole)


def test_a_breast_without_outlined_tissue_has_no_density(exam):
    labels = Labels.from_label_map(exam.truth, AXIAL, structures_of("right", "left")).only([0, 1, 3])
    assert ["density_percent" in sizes.numbers() for sizes in weritas.measure(labels)] == [False, True, False]


def test_the_real_sagittal_exams_get_their_sides(real_data, model):
    for name, side in (("ISPY1_1002", "right"), ("UCSF-BR-06", "left")):
        path = real_data / "breast_volumes" / "sagittal" / f"{name}_pre.nii.gz"
        assert names(weritas.segment(path, model, structures=OUTLINES)) == [f"{side} breast"]
