"""Choosing the ready model for an exam, and the file for a model."""

import numpy as np
import pytest
from weritas.breast_phantom import breast_exam, sagittal_grid
from weritas.core import SeriesFacts
from weritas.model_file import file_after, read_card, suited_file, suited_ready_model
from weritas.phantoms import phantom, phantom_grid

GLAND = phantom(100).scan


def test_words_go_before_the_image_and_the_first_that_name_one_organ_count():
    def model(*descriptions):
        return suited_ready_model(descriptions, [(GLAND.voxels, GLAND.grid)])

    assert model("", "t2_tse_tra") == model("PROSTATE", "breast coil") == "prostate-zones"
    assert model("", "MR Mamma bds") == model("breast or prostate", "BREAST") == "breast"


@pytest.mark.parametrize("grid", [phantom_grid((44, 42, 60), (4.0, 5.6, 5.6), flip=(1,)), sagittal_grid(78)])
def test_a_breast_is_known_by_its_shape(grid):
    scan = breast_exam(grid).before
    assert suited_ready_model([], [(scan.voxels, scan.grid)]) == "breast"


def test_a_sagittal_scan_is_taken_for_a_breast_unless_it_is_t2_or_beside_an_axial_one():
    sagittal = GLAND.voxels, phantom_grid(tilt=(0, 90, 0))
    assert suited_ready_model(["scan"], [sagittal]) == "breast"
    assert suited_ready_model(["t2_tse_sag"], [sagittal]) == "prostate-zones"
    assert suited_ready_model(["scan"], [(GLAND.voxels, GLAND.grid), sagittal]) == "prostate-zones"


def test_a_whole_pelvis_with_air_in_front_is_no_breast():
    grid = phantom_grid((30, 80, 80), (5.0, 5.0, 5.0))
    _k, j, i = np.indices(grid.shape)
    for voxels in (((j - 40) / 22) ** 2 + ((i - 40) / 36) ** 2 < 1, np.zeros(grid.shape)):
        assert suited_ready_model([], [(100.0 * voxels, grid)]) == "prostate-zones"


@pytest.mark.parametrize(
    ("model", "names", "expected"),
    [
        ("prostate", ["p_t2w", "p_hbv_dwi", "p_adc"], 0),
        ("prostate", ["p_t2w", "q"], 1),
        ("prostate", ["p_t2w", "q_t2w", "q_adc"], 2),
        ("prostate", ["case01_t2w", "case02_adc"], 1),
        ("breast", ["q_pre", "p_pre", "p_post1"], 1),
        ("breast", ["q_pre", "p_post1"], 1),
    ],
)
def test_the_last_file_gives_way_only_to_one_that_plainly_suits_better(model, names, expected):
    files = [SeriesFacts(name, "axial", 20) for name in names]
    assert suited_file(files, len(names) - 1, read_card(model)) == expected


def test_the_file_after_contrast_differs_only_in_that_word():
    names = ["a_post2", "a_post10", "b_post1", "a_post1", "a_pre", "prep"]
    assert [file_after(name, names) for name in ("a_pre", "c_pre", "prep", "a_post1")] == [
        3,
        None,
        None,
        None,
    ]
