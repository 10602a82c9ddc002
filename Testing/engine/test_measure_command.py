"""`weritas measure`: masks of any format and origin, and the values of other images in them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from engine.synthetic_dicom import stored, write_series
from hypothesis import given
from hypothesis import strategies as st
from weritas import Labels, Scan, Structure, WeritasError, read_image
from weritas.cli.main import main
from weritas.formats.images import write_image
from weritas.formats.results import write_labels
from weritas.phantoms import phantom, phantom_grid, zoned_phantom

NESTED_MODEL = Path(__file__).parents[1] / "fixtures" / "model_v1_nested.weritas"


@pytest.fixture(scope="module")
def zoned():
    return zoned_phantom(1)


@pytest.fixture(scope="module")
def dicom(tmp_path_factory, zoned):
    write_series(folder := tmp_path_factory.mktemp("t2"), stored(zoned.scan.voxels), zoned.scan.grid)
    return read_image(folder)


@pytest.fixture
def measure(capsys):
    """Gives the JSON, or None if the command failed, and standard error."""

    def run(*arguments):
        status = main(["measure", *map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert bool(status) == ('"failed"' in out or not out)
        return json.loads(out) if out else None, err

    return run


def bare(path, values, grid):
    write_image(Scan(values.astype(np.uint8), grid), path)
    return path


def numbers(record):
    return [{key: own[key] for key in own if key != "label"} for own in record["measurements"]]


def expected(labels, psa=6):
    return numbers(weritas.report_on(labels, psa=psa).report.as_json())


def test_the_zones_numbers(zoned):
    gland, peripheral, transition = expected(zoned.labels)
    alone = expected(zoned.labels.only([0]))[0]
    assert {key: gland[key] for key in alone} == alone
    assert peripheral["volume_ml"] + transition["volume_ml"] == pytest.approx(gland["volume_ml"], abs=0.002)
    assert peripheral.keys() == {"structure", "volume_ml"}
    for own in (gland, transition):
        assert own["transition_zone_index"] == pytest.approx(
            transition["volume_ml"] / gland["volume_ml"], 1e-3
        )
        assert own["transition_zone_psa_density"] == pytest.approx(6 / transition["volume_ml"], 1e-3)
    headings = [heading for heading, _ in weritas.report_on(zoned.labels).report.lines()]
    assert headings.count("Transition zone index") == 1


def test_an_empty_transition_zone_has_no_density(zoned):
    masks = zoned.labels.masks.copy()
    masks[2] = False
    gland, _, transition = expected(replace(zoned.labels, masks=masks))
    assert transition == {"structure": "transition zone", "volume_ml": 0, "transition_zone_index": 0}
    assert "transition_zone_psa_density" not in gland


@pytest.mark.parametrize("name", ["m.nii.gz", "m.nrrd", "m.seg.nrrd", "m.mha", "m.seg.dcm", "m.rtstruct.dcm"])
def test_every_format_measures_as_it_was_written(tmp_path, zoned, dicom, measure, name):
    labels = replace(zoned.labels, grid=dicom.grid)
    write_labels(labels, dicom, tmp_path / name, format="rtstruct" if "rtstruct" in name else None)
    record, said = measure(tmp_path / name, "--psa", 6)
    assert numbers(record) == expected(labels)
    assert not said and not record["doubtful"]


def test_it_gives_the_numbers_that_segment_gave(tmp_path, zoned, measure, capsys):
    write_image(zoned.scan, tmp_path / "scan.nii")
    options = ["-o", f"{tmp_path}/m.nii", "--model", str(NESTED_MODEL), "--psa", "6", "--json"]
    assert main(["segment", f"{tmp_path}/scan.nii", *options]) == 0
    segmented = json.loads(capsys.readouterr().out)["measurements"]
    assert measure(tmp_path / "m.nii", "--psa", 6)[0]["measurements"] == segmented
    assert "transition_zone_index" in segmented[0]


def test_a_mask_of_a_few_slices_is_doubted(tmp_path, zoned, measure):
    mask = zoned.labels.masks[0].copy()
    mask[np.arange(len(mask)) % 3 > 0] = False
    record, said = measure(bare(tmp_path / "m.nii", mask, zoned.scan.grid), "--psa", 6)
    assert record["doubtful"] and record["flags"] == ["sparse"]
    assert f"only {mask.any(axis=(1, 2)).sum()} slices" in said
    assert "The outline of label 1 seems" in measure(tmp_path / "m.nii")[1]


def test_a_bare_mask_is_a_prostate_only_if_something_says_so(tmp_path, zoned, measure):
    path = bare(tmp_path / "m.nii", zoned.labels.masks[0] * 255, zoned.scan.grid)
    gland = expected(zoned.labels.only([0]))
    record, said = measure(path)
    assert numbers(record) == [{"structure": "255", "volume_ml": gland[0]["volume_ml"]}]
    assert "--label prostate=255" in said
    record, said = measure(path, "--psa", 6)
    assert numbers(record) == gland
    assert "255 to be the prostate" in said and "255 to be the prostate" in record["notes"][0]
    for options in (["--label", "prostate=255"], ["--model", "prostate"]):
        record, said = measure(path, "--psa", 6, *options)
        assert (numbers(record), said) == (gland, "")
    assert "value 7" in measure(path, "--label", "prostate=7")[1]


@pytest.mark.parametrize("values", [(1, 2), (2, 1)])
def test_bare_zones_are_told_apart_by_their_places(tmp_path, zoned, measure, values):
    path = bare(tmp_path / "m.nii", np.tensordot(values, zoned.labels.masks[1:], 1), zoned.scan.grid)
    record, said = measure(path, "--psa", 6)
    assert numbers(record)[0] == expected(zoned.labels)[0]
    assert f"{values[1]} to be the transition zone" in said
    named = measure(path, "--psa", 6, "--label", f"pz={values[0]}", "--label", f"tz={values[1]}")[0]
    assert numbers(named)[0] == numbers(record)[0]
    holed = measure(path, "--psa", 6, "--label", f"tz={values[1]}", "--label", f"prostate={values[0]}")[0]
    assert numbers(holed)[0] == numbers(record)[0]
    assert "but the model has prostate" in measure(path, "--model", "prostate")[1]


def test_other_pairs_are_not_taken_for_zones(tmp_path, zoned, measure):
    gland, grid = zoned.labels.masks[0], zoned.scan.grid
    positions = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    offsets = positions - positions[gland].mean(axis=0)
    lesions = (np.linalg.norm(offsets - (0, ahead, 0), axis=-1) < 7 for ahead in (8, -10))
    for second in (*lesions, gland & (offsets[..., 0] > 0), ~gland & (offsets[..., 2] > 20)):
        record, said = measure(bare(tmp_path / "m.nii", np.where(second, 2, gland), grid), "--psa", 6)
        assert record is None and "--label prostate=1,2" in said


def test_the_gland_takes_in_its_other_parts_but_no_neighbour(zoned):
    gland, peripheral, transition = zoned.labels.masks
    front = transition & (np.cumsum(transition, axis=1) < 3)
    names = ["Bladder", "PZ", "TZ", "Anterior fibromuscular stroma"]
    masks = np.array([~gland, peripheral, transition & ~front, front])
    labels = Labels(masks, zoned.scan.grid, tuple(Structure(name, n) for n, name in enumerate(names, 1)))
    assert weritas.measure(labels)[0].size == weritas.measure(zoned.labels)[0].size


angles = st.floats(-30, 30)


@given(st.tuples(angles, angles, angles), st.permutations(range(3)), st.sampled_from([1.2, 2.5]))
def test_an_image_is_matched_in_patient_space(zoned, tilt, order, spacing):
    grid = phantom_grid((round(90 / spacing),) * 3, (spacing,) * 3, tilt=tilt, order=order, flip=(1,))
    ramp = np.array([1.0, 2.0, -3.0])
    image = Scan(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) @ ramp, grid)
    zone = zoned.labels.only([2])
    true = zone.grid.to_ras(np.argwhere(zone.masks[0])) @ ramp
    found = weritas.measure(zone, image=image)[0].numbers()
    assert found["image_mean"] == pytest.approx(true.mean(), abs=2)
    assert found["image_median"] == pytest.approx(np.median(true), abs=4)
    assert found["image_sd"] == pytest.approx(true.std(), rel=0.05)
    assert found["image_coverage_percent"] == 100
    assert found["volume_ml"] == weritas.measure(zone)[0].numbers()["volume_ml"]


def test_an_image_that_covers_a_part_says_so_and_one_that_misses_is_refused(zoned):
    grid, gland = zoned.scan.grid, zoned.labels.only([0])
    filled = np.flatnonzero(gland.masks[0].any(axis=(1, 2)))

    def first(count):
        return Scan(zoned.scan.voxels[:count] / 1e6, replace(grid, shape=(int(count), *grid.shape[1:])))

    case = weritas.report_on(gland, image=first(count := filled[-3]))
    found, part = case.report.measurements[0].numbers(), gland.masks[0][:count]
    assert found["image_coverage_percent"] == pytest.approx(100 * part.sum() / gland.masks.sum(), abs=0.06)
    assert found["image_mean"] == pytest.approx(first(count).voxels[part].mean(), rel=1e-5)
    assert "covers only" in case.text
    with pytest.raises(WeritasError, match="lies off the mask"):
        weritas.measure(gland, image=first(filled[2]))
    # The same frame of reference shows that it is of the same exam.
    gland, few = (
        replace(own, grid=replace(own.grid, frame_of_reference="2.25.2")) for own in (gland, first(filled[2]))
    )
    assert 0 < weritas.measure(gland, image=few)[0].numbers()["image_coverage_percent"] < 50


@pytest.mark.parametrize("other", [{"PatientID": "OTHER"}, {"FrameOfReferenceUID": "2.25.9"}])
def test_another_patients_image_is_refused(tmp_path, zoned, dicom, measure, other):
    write_labels(replace(zoned.labels, grid=dicom.grid), dicom, tmp_path / "m.dcm")
    write_series(tmp_path / "adc", stored(zoned.scan.voxels), zoned.scan.grid, 7, **other)
    record, said = measure(tmp_path / "m.dcm", "--image", tmp_path / "adc")
    assert record is None and "another patient" in said


def test_several_masks_get_a_report_each_and_a_bad_one_stops_no_other(tmp_path, zoned, measure):
    masks = [bare(tmp_path / name, zoned.labels.masks[0], zoned.scan.grid) for name in ("a.nii", "c.nrrd")]
    masks.insert(1, tmp_path / "absent.nii")
    records, _ = measure(*masks, "--report", tmp_path / "out" / "report.txt")
    assert [record["status"] for record in records] == ["ok", "failed", "ok"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.txt", "c.txt"]
    assert "--force" in measure(*masks, "--report", tmp_path / "out" / "report.txt")[1]
    assert "One PSA" in measure(*masks, "--psa", 6)[1]


def test_a_mask_at_the_edge_is_doubtful_and_a_slice_has_an_area(tmp_path, zoned, measure):
    grid, gland = zoned.scan.grid, zoned.labels.masks[0]
    half = gland[: len(gland) // 2]
    assert measure(bare(tmp_path / "m.nii", half, replace(grid, shape=half.shape)))[0]["cut_off"] == ["1"]
    own = half[half.any(axis=(1, 2))]
    cropped = Labels(own[None], replace(grid, shape=own.shape), (Structure("prostate", 1),))
    write_labels(cropped, Scan(own, cropped.grid), tmp_path / "m.seg.nrrd")
    assert not measure(tmp_path / "m.seg.nrrd")[0]["doubtful"]
    flat = phantom(0, dimensions=2).labels
    record, said = measure(bare(tmp_path / "s.nii", flat.masks[0], flat.grid), "--psa", 6)
    assert record["measurements"][0].keys() == {"structure", "label", "area_mm2"}
    assert "PSA was not used" in said and not record["doubtful"]


def test_real_zones_are_told_apart(real_data):
    for path in sorted((real_data / "prostate_zones" / "labels").iterdir()):
        structures = weritas.report_on(path, psa=5).labels.structures
        assert [(own.name, own.label) for own in structures[1:]] == [
            ("peripheral zone", 1),
            ("transition zone", 2),
        ]
