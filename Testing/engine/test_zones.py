"""Structures within structures: finding that out, learning them, and results that keep to it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from weritas import Case, Correction, Fit, Labels, Structure
from weritas.batch.jobs import Job
from weritas.batch.review import Review
from weritas.batch.run import run_batch
from weritas.evaluation.boundaries import distances_to_mask
from weritas.formats.images import write_image
from weritas.formats.results import write_labels
from weritas.geometry.overlap import dice
from weritas.geometry.raster import Raster
from weritas.phantoms import phantom, phantom_cases, zoned_phantom
from weritas.shapes.fill import fill
from weritas.shapes.surface_nets import surface_nets
from weritas.training.checks import run_checks
from weritas.training_data.survey import survey

GLAND_MODEL = Path(__file__).parents[1] / "fixtures" / "model_v1_cascade_regions.weritas"
QUICK = weritas.Settings(effort=0.05)


def keeping(example, *indices):
    labels = example.labels.only(indices)
    plain = tuple(Structure(own.name, own.label) for own in labels.structures)
    return replace(example, labels=replace(labels, structures=plain))


def without_zones(example):
    masks = example.labels.masks & np.array([True, False, False])[:, None, None, None]
    return replace(example, labels=replace(example.labels, masks=masks))


def surveyed(examples):
    return survey((str(number), example) for number, example in enumerate(examples))


@pytest.fixture(scope="module")
def zoned():
    return [keeping(zoned_phantom(seed), 0, 1, 2) for seed in range(4)]


@pytest.fixture(scope="module")
def zones_model(zoned):
    """The zones alone are given, and added to a model of the gland."""
    cases = [Case.of(str(number), keeping(example, 1, 2)) for number, example in enumerate(zoned)]
    return weritas.train(cases, settings=QUICK, earlier=weritas.load_model(GLAND_MODEL), jobs=1)


@pytest.fixture(scope="module")
def unseen():
    return zoned_phantom(100)


@pytest.fixture(scope="module")
def fit(zones_model, unseen):
    return Fit(unseen.scan, zones_model)


@pytest.mark.parametrize("given_indices", [(0, 1, 2), (1, 2)])
def test_parts_that_fill_a_whole_are_found_whether_or_not_it_was_outlined(zoned, given_indices):
    found = surveyed(keeping(example, *given_indices) for example in zoned)
    assert found.all_structures == zoned_phantom(0).labels.structures
    assert found.notes() == [
        "Structures 'peripheral zone' and 'transition zone' together make up 'prostate'."
    ]
    alone = surveyed(keeping(example, 0) for example in zoned).scales
    assert (found.scales.size, found.scales.thickness) == pytest.approx((alone.size, alone.thickness))


def test_a_structure_inside_another_is_found_from_the_cases_that_have_it(zoned):
    examples = [keeping(own, 0, 2) for own in (*zoned[:2], *map(without_zones, zoned[2:]))]
    assert surveyed(examples).notes() == ["Structure 'transition zone' lies inside 'prostate'."]


def test_structures_that_only_touch_stay_apart(zoned):
    def halved(example):
        gland = example.labels.masks[0]
        upper = np.arange(len(gland))[:, None, None] > ndimage.center_of_mass(gland)[0]
        halves = np.array([gland & upper, gland & ~upper]) & (np.abs(np.arange(80) - 40) < 5)
        return replace(
            example, labels=Labels(halves, example.scan.grid, (Structure("a", 1), Structure("b", 2)))
        )

    assert not surveyed(map(halved, zoned)).inner
    assert not surveyed(case.load() for case in phantom_cases(2, pair=True)).inner


def test_zones_fill_the_gland_that_the_earlier_model_gives(fit, unseen):
    result = fit.result()
    gland, peripheral, transition = result.labels.masks
    assert np.array_equal(gland, weritas.segment(unseen.scan, GLAND_MODEL).mask > 0)
    assert np.array_equal(peripheral ^ transition, gland) and not (peripheral & transition).any()
    assert set(np.unique(result.mask)) == {0, 1, 2}
    assert dice(peripheral, unseen.labels.masks[1]) > 0.8 and dice(transition, unseen.labels.masks[2]) > 0.85
    assert not result.doubtful and result.confidences[1] < result.confidences[0]
    for part, sizes in zip(result.shape.parts(), result.measurements, strict=True):
        assert abs(part.volume()) / 1000 == pytest.approx(sizes.volume_ml, rel=0.12)


def test_a_saved_model_divides_alike(zones_model, fit, unseen, tmp_path):
    weritas.save_model(zones_model, tmp_path / "zones.weritas")
    assert np.array_equal(weritas.segment(unseen.scan, tmp_path / "zones.weritas").mask, fit.result().mask)


@pytest.mark.parametrize(("direction", "zone"), [(1, 2), (-1, 1)])
def test_moving_the_wall_takes_the_zone_there_along(fit, direction, zone):
    before = fit.result()
    wall = before.shape.parts()[0].points
    middle = wall[np.linalg.norm((wall - wall.mean(axis=0))[:, ::2], axis=1) < 5]
    click = middle[(direction * middle[:, 1]).argmax()] + (0, 9 * direction, 0)
    after = fit.result([click])
    new = (after.mask > 0) & (before.mask == 0)
    gained = after.mask[new][np.linalg.norm(after.labels.grid.to_ras(np.argwhere(new)) - click, axis=1) < 16]
    assert after.corrections[0].structure == "prostate"
    assert len(gained) > 30 and np.mean(gained == zone) > 0.95


@pytest.mark.parametrize("name", ["transition zone", "peripheral zone", ""])
def test_a_click_on_the_border_between_zones_leaves_the_gland_alone(fit, name):
    before = fit.result()
    grid, zone = before.labels.grid, before.shape.parts()[2].points
    middle = zone[np.linalg.norm((zone - zone.mean(axis=0))[:, ::2], axis=1) < 4]
    index = grid.to_index(middle[middle[:, 1].argmin()] + (0, 4, 0))
    click = grid.to_ras([round(index[0]), *index[1:]])
    after = fit.result(corrections=[Correction(tuple(click), name)])
    assert np.array_equal(after.labels.masks[0], before.labels.masks[0])
    misses = [distances_to_mask(click[None], own.labels.masks[2], grid)[0] for own in (before, after)]
    assert misses[1] < 1 < 2.5 < misses[0]
    assert np.array_equal(fit.result(corrections=after.corrections).mask, after.mask)
    assert np.array_equal(fit.result().mask, before.mask)


def test_a_click_that_names_the_gland_moves_its_wall_however_deep_it_lies(fit):
    before = fit.result()
    zone = before.shape.parts()[2].points
    click = zone[zone[:, 1].argmin()]
    after = fit.result(corrections=[Correction(tuple(click), "prostate")])
    assert distances_to_mask(click[None], after.labels.masks[0], before.labels.grid)[0] < 2
    assert np.array_equal(after.labels.masks[1] ^ after.labels.masks[2], after.labels.masks[0])


@pytest.mark.parametrize(("index", "change"), [(0, ndimage.binary_erosion), (2, ndimage.binary_dilation)])
def test_a_review_that_edits_one_mask_keeps_it_and_mends_the_others(
    zones_model, unseen, tmp_path, index, change
):
    weritas.save_model(zones_model, tmp_path / "zones.weritas")
    write_image(unseen.scan, tmp_path / "a.nii")
    run_batch([tmp_path / "a.nii"], tmp_path / "out", Job(str(tmp_path / "zones.weritas")))
    _, labels = Review(tmp_path / "out").load("a")
    labels.masks[index] = change(labels.masks[index])
    Review(tmp_path / "out").save("a", labels)
    masks = Review(tmp_path / "out").load("a")[1].masks
    assert np.array_equal(masks[index], labels.masks[index]) and np.array_equal(masks[1] ^ masks[2], masks[0])


def test_one_zone_can_be_kept_alone(zones_model, fit, unseen):
    alone = weritas.segment(unseen.scan, zones_model, structures=["peripheral zone"])
    assert np.array_equal(alone.labels.masks, fit.result().labels.masks[1:2])


def test_slices_learn_the_gland_from_all_cases_and_the_zones_from_some():
    examples = [keeping(zoned_phantom(seed, dimensions=2), 0, 1, 2) for seed in range(8)]
    cases = [Case.of(str(n), own if n < 4 else without_zones(own)) for n, own in enumerate(examples)]
    model = weritas.train(cases, method="profile", settings=QUICK, jobs=1)
    assert "It learned 'peripheral zone' and 'transition zone' from 4 scans." in model.card.notes
    unseen = zoned_phantom(100, dimensions=2)
    result = weritas.segment(unseen.scan, model)
    assert min(map(dice, result.labels.masks, unseen.labels.masks)) > 0.8


def test_a_case_may_lack_both_zones_but_not_one(zoned):
    lost = replace(
        zoned[3].labels, masks=zoned[3].labels.masks & np.array([1, 1, 0], bool)[:, None, None, None]
    )
    examples = [*zoned[:2], without_zones(zoned[2]), replace(zoned[3], labels=lost)]
    findings = run_checks([Case.of(str(number), own) for number, own in enumerate(examples)]).findings
    assert {(finding.case, finding.stops) for finding in findings} == {("2", False), ("3", True)}
    assert "has 'peripheral zone' but not 'transition zone'" in findings[0].text


def test_some_files_may_name_only_the_gland_and_others_only_the_zones(zoned, tmp_path):
    for number, example in enumerate(zoned):
        own = keeping(example, *([0] if number < 2 else [1, 2]))
        write_image(own.scan, tmp_path / f"images/{number}.nrrd")
        write_labels(own.labels, own.scan, tmp_path / f"labels/{number}.seg.nrrd")
    cases = weritas.read_dataset(tmp_path)
    assert not any(finding.stops for finding in run_checks(cases).findings)
    found = surveyed(case.load() for case in cases)
    assert [(own.name, own.remainder) for own in found.inner] == [
        ("peripheral zone", True),
        ("transition zone", False),
    ]


def test_the_zoned_phantom_has_the_plain_one_s_gland():
    assert np.array_equal(zoned_phantom(3).labels.masks[0], phantom(3).labels.masks[0])


@given(st.integers(0, 10_000), st.sampled_from([(9, 11), (5, 6, 7)]))
def test_surface_nets_are_closed_face_outwards_and_hold_their_voxels(seed, shape):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5) > 0
    mask.flat[0] = True
    surface = surface_nets(Raster(mask, np.zeros(len(shape)), np.ones(len(shape))), 0.5)
    assert surface.volume() > 0
    assert surface.face_normals().sum(axis=0) == pytest.approx(0, abs=1e-4)
    assert dice(fill(surface, shape), mask) > 0.9


def assert_divided(result):
    gland, peripheral, transition = result.labels.masks
    assert np.array_equal(peripheral ^ transition, gland) and not (peripheral & transition).any()


@pytest.mark.parametrize("name", ["", "prostate", "peripheral zone", "transition zone"])
def test_a_drawn_slice_of_any_zone_or_of_all_is_kept(fit, unseen, name):
    index = max([0, *(n for n, own in enumerate(unseen.labels.structures) if own.name == name)])
    source = unseen.labels.masks[index] if name else unseen.labels.label_map()
    drawn = np.zeros_like(source)
    drawn[8] = np.roll(source[8], (2, 1), axis=(0, 1))
    after = fit.result(corrections=fit.drawn(drawn, name))
    assert np.array_equal((after.labels.masks[index] if name else after.mask)[8], drawn[8])
    assert_divided(after)


@pytest.mark.parametrize("index", [1, 2])
def test_a_zone_obeys_its_ends_and_points_inside_and_outside(fit, index):
    before = fit.result()
    name, mask, grid = before.labels.structures[index].name, before.labels.masks[index], before.labels.grid
    slices = np.flatnonzero(mask.any(axis=(1, 2))).tolist()
    for first, last in ((slices[2], slices[-2]), (slices[0] - 1, slices[-1] + 1)):
        after = fit.result(corrections=fit.ends(first, last, name))
        assert np.flatnonzero(after.labels.masks[index].any(axis=(1, 2))).tolist() == [
            *range(first, last + 1)
        ]
        assert_divided(after)
    for kind, region in (
        ("inside", before.labels.masks[3 - index]),
        ("outside", mask),
        ("inside", ~before.labels.masks[0]),
    ):
        depths = ndimage.distance_transform_edt(region[8])
        voxel = (8, *np.argwhere((depths >= 2) & (ndimage.distance_transform_edt(~mask[8]) < 4))[-1])
        after = fit.result(corrections=[Correction(tuple(grid.to_ras(voxel)), name, kind)])
        assert after.labels.masks[index][voxel] == (kind == "inside") != mask[voxel]
        assert_divided(after)
