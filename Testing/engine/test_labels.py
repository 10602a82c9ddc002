"""What names mean, and structures within structures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from weritas import Labels, Structure, measure
from weritas.core.labels import with_names
from weritas.core.nesting import confine, coverage, nested
from weritas.phantoms import phantom_grid

GRID = phantom_grid((4, 6, 6))
ZONES = (
    Structure("prostate", 3),
    Structure("PZ", 1, inside="prostate", remainder=True),
    Structure("TZ", 2, inside="prostate"),
    Structure("lesion", 9, inside="TZ"),
)


@pytest.mark.parametrize(
    ("name", "anatomy", "side"),
    [
        *((name, "prostate", "") for name in ("gland", "WG", "whole gland", "WholeGland", "Próstata 2")),
        *((name, "transition zone", "") for name in ("TZ", "Transitional_zone")),
        ("leftBreast", "breast", "left"),
        ("Lung_R", "lung", "right"),
        ("left prostate", "", "left"),
        ("parotid gland", "", ""),
        ("7", "", ""),
    ],
)
def test_a_name_is_parsed_into_anatomy_and_side(name, anatomy, side):
    assert (Structure(name, 1).anatomy, Structure(name, 1).side) == (anatomy, side)


def test_new_names_keep_the_nesting_and_change_the_anatomy():
    liver, rest, *_ = with_names(ZONES, ["liver", "a", "b", "c"])
    assert (liver.anatomy, rest.anatomy, rest.inside, rest.remainder) == ("liver", "", "liver", True)


@given(st.integers(0, 1000), st.permutations(ZONES))
def test_a_label_image_gives_back_nested_masks(seed, structures):
    masks = np.random.default_rng(seed).random((4, *GRID.shape)) < 0.6
    confine(masks, structures)
    labels = Labels(masks, GRID, tuple(structures))
    gland, peripheral, transition, lesion = (masks[structures.index(own)] for own in ZONES)
    assert np.array_equal(peripheral ^ transition, gland) and not (lesion & ~transition).any()
    assert not labels.crossing() and 3 not in labels.label_map()
    assert np.array_equal(Labels.from_label_map(labels.label_map(), GRID, structures).masks, masks)


def test_a_child_that_strays_is_measured_with_its_parent_as_a_label_image_has_it():
    masks = np.zeros((2, *GRID.shape), bool)
    masks[0, :, :4], masks[1, :, 3:5] = True, True
    labels = Labels(masks, GRID, ZONES[::2])
    again = Labels.from_label_map(labels.label_map(), GRID, labels.structures)
    assert measure(labels) == measure(again)
    assert measure(labels)[0].size == pytest.approx(4 * 5 * 6 * GRID.voxel_volume / 1000)


def test_the_parent_is_the_smallest_structure_that_covers_one():
    masks = np.zeros((5, 20), bool)
    masks[0, 2:4], masks[1, :15], masks[2, :8], masks[3, 12:], masks[4, 12:] = (True,) * 5
    found = nested([Structure(name, n) for n, name in enumerate("abcde", 1)], coverage(masks))
    assert [structure.inside for structure in found] == ["c", "", "b", "", "d"]
