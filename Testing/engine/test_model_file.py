"""Saving and opening models, and the ready ones."""

import hashlib
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from weritas import OrganNotFound, Settings, WeritasError
from weritas.evaluation.metrics import dice
from weritas.model_file.archive import FORMAT_VERSION, model_hash, model_path, read_card
from weritas.model_file.schema import to_record
from weritas.model_file.version1 import upgraded
from weritas.phantoms import phantom

FIXTURES = Path(__file__).parents[1] / "fixtures"
NESTED = FIXTURES / "model_v1_nested.weritas"


def edited(source, target, place, value, *, signed=True):
    """A copy with `value` at a dotted `place` of its description; if `signed`, with the right checksum."""
    with zipfile.ZipFile(source) as old:
        members = {name: old.read(name) for name in old.namelist()}
    description = record = json.loads(members["model.json"])
    *path, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in path:
        record = record[key]
    record[last] = value
    members["model.json"] = json.dumps(description).encode()
    if signed:
        digests = (hashlib.sha256(members[name]).digest() for name in sorted(members.keys() - {"sha256.txt"}))
        members["sha256.txt"] = hashlib.sha256(b"".join(digests)).hexdigest()
    with zipfile.ZipFile(target, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)
    return target


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A cascade with a U-Net, in the present version."""
    path = tmp_path_factory.mktemp("saved") / "m.weritas"
    weritas.save_model(weritas.load_model(FIXTURES / "model_v1_cascade_regions.weritas"), path)
    return path


def test_the_same_cases_and_seed_give_the_same_file_on_any_number_of_cores(slice_cases, tmp_path):
    def saved(seed, jobs):
        model = weritas.train(slice_cases, settings=Settings(effort=0.01), seed=seed, jobs=jobs)
        weritas.save_model(model, tmp_path / "m.weritas")
        return (tmp_path / "m.weritas").read_bytes()

    assert saved(1, 1) == saved(1, 2) != saved(2, 1)


def test_a_saved_model_outlines_alike_and_names_no_case(slice_model, slice_cases, unseen_slice, tmp_path):
    path = tmp_path / "m.weritas"
    weritas.save_model(slice_model, path)
    before, after = (weritas.segment(unseen_slice.scan, model) for model in (slice_model, path))
    assert np.array_equal(before.shape.points, after.shape.points)
    assert read_card(path) == slice_model.card
    with zipfile.ZipFile(path) as archive:
        assert slice_cases[0].name.encode() not in b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("model_*v1_*.weritas")), ids=lambda path: path.stem)
def test_a_version_1_model_keeps_its_hash_and_outlines_alike_once_saved_again(path, tmp_path):
    old = weritas.load_model(path)
    assert old.origin.hash == model_hash(path) == zipfile.Path(path, "sha256.txt").read_text()[:12]
    weritas.save_model(old, tmp_path / "new.weritas")
    new = weritas.load_model(tmp_path / "new.weritas")
    assert new.card == old.card == read_card(path)
    scan = phantom(100, dimensions=old.card.dimensions, pair="pair" in path.stem).scan
    before, after = (weritas.segment(scan, own, start=weritas.Start((0, 0, 0))) for own in (old, new))
    assert np.array_equal(before.shape.points, after.shape.points)
    assert np.array_equal(before.labels.masks, after.labels.masks)
    assert before.flags == after.flags


def test_a_version_1_model_learns_its_nesting_but_does_not_cut_its_masks_to_it():
    model = weritas.load_model(NESTED)
    gland, zone = model.card.structures
    assert (gland.inside, zone.inside, model.confines) == ("", gland.name, False)


@pytest.mark.parametrize(
    ("fixture", "shrunk", "span", "nested"),
    [
        ("mantra_knn_as_written_slices", True, None, True),
        ("mantra_knn_as_written_slices", False, None, False),
        ("weritas_volumes", True, [0.3, 0.5], True),
        ("weritas_volumes", True, [0.3, 1], False),
    ],
)
def test_overlapping_contours_are_nested_only_if_one_holds_the_other(fixture, shrunk, span, nested):
    with zipfile.ZipFile(FIXTURES / f"model_pair_v1_{fixture}.weritas") as archive:
        record = json.loads(archive.read("model.json"))["model"] | {"overlapping": [[0, 1]]}
        mean = record["outliner"].get("model", record["outliner"])["shape_model"]["mean"]
        arrays = {
            mean[key]: np.load(io.BytesIO(archive.read(mean[key]))) for key in ("points", "cells", "owner")
        }
    points, second = arrays[mean["points"]], arrays[mean["owner"]] == 1
    if shrunk:
        points[second] = points[~second].mean(axis=0) + 0.4 * (points[second] - points[second].mean(axis=0))
    for track in record["outliner"].get("tracks", ()):
        track["span"] = span if track["branch"]["structure"] else [0, 0.6]
    outer, inner = upgraded(record, arrays.get)["card"]["structures"]
    assert (outer["inside"], inner["inside"]) == ("", outer["name"] if nested else "")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("model.card.method", "atlas"),
        ("model.card.colour", "red"),
        ("model.card.settings.effort", 1000),
        ("model.presence.rule", {"type": "logistic_rule", "bias": 1}),
        ("model.outliner.segmenter.network.layers.1.before", "batch_norm"),
        ("model.outliner.segmenter.network.layers.1.dropout", 0.5),
    ],
)
def test_an_unknown_part_is_newer_if_the_checksum_is_right(saved, tmp_path, place, value):
    for signed, complaint in ((True, "made by a newer Weritas"), (False, "damaged")):
        path = edited(saved, tmp_path / "other.weritas", place, value, signed=signed)
        for read in [weritas.load_model, read_card][: 1 + ("card" in place)]:
            with pytest.raises(WeritasError, match=f"other.weritas.*{complaint}"):
                read(path)


def test_a_higher_version_is_newer_whatever_it_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.weritas", "w") as archive:
        archive.writestr("model.json", json.dumps({"version": FORMAT_VERSION + 1}))
    for read in (weritas.load_model, read_card, model_hash):
        with pytest.raises(WeritasError, match="newer Weritas"):
            read(tmp_path / "m.weritas")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("model.scales.pixel", "wide"),
        ("model.scales.pixel", -1),
        ("model.scales.pixel", float("nan")),
        ("model.scales", {"type": "scales"}),
        ("model.outliner", {"type": "mirror", "axis": 0, "partners": []}),
        ("model.locator.extent", "absent.npy"),
        ("model.locator.task.patch.counts", [10**4] * 3),
        ("model.locator.task.patch.steps.0", 0.2),
        ("model.presence.agreement.task.patch.counts.0", 5),
        ("model.outliner.segmenter.lattice.voxels", 10**12),
        ("model.outliner.segmenter.network.layers.2.skip", "logits"),
    ],
)
def test_an_impossible_value_is_damage_even_with_the_right_checksum(saved, tmp_path, place, value):
    with pytest.raises(WeritasError, match="damaged"):
        weritas.load_model(edited(saved, tmp_path / "other.weritas", place, value))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("scales.normalisation.contrast_blur", 0.2),
        ("locator.task.patch.pixel", 0.15),
        ("outliner.regressor.inputs.intensity.0.steps.1", 3),
        ("outliner.segmenter.lattice.field", 1.8),
        ("outliner.segmenter.network.layers.5.skip", "down3"),
    ],
)
def test_the_file_decides_the_outline(saved, tmp_path, unseen_volume, place, value):
    other = edited(saved, tmp_path / "other.weritas", f"model.{place}", value)
    usual, changed = (weritas.segment(unseen_volume.scan, own).shape.points for own in (saved, other))
    assert not np.allclose(usual, changed, atol=1e-3)


def test_the_file_decides_the_refusal(saved, tmp_path, unseen_volume):
    strict = edited(saved, tmp_path / "other.weritas", "model.presence.rule.min_inside", 20)
    with pytest.raises(OrganNotFound):
        weritas.segment(unseen_volume.scan, strict)


def test_a_field_that_the_schema_lacks_is_not_dropped_in_silence():
    with pytest.raises(AttributeError, match="label"):
        to_record(weritas.Structure("a", 1), lambda: [{"structure": (weritas.Structure, "name")}], None)


def test_this_format_version_has_a_fixture():
    assert list(FIXTURES.glob(f"model_v{FORMAT_VERSION}_*.weritas"))


@pytest.mark.parametrize(
    ("name", "megabytes"), [("prostate", 10), ("prostate-zones", 10), ("prostate-weritas", 15)]
)
def test_a_ready_model_is_small_credited_and_refuses_noise(name, megabytes, unseen_volume):
    assert model_path(name).stat().st_size <= megabytes * 1e6
    card = read_card(name)
    assert "Litjens" in card.terms
    assert "knn" not in card.method
    noise = np.random.default_rng(0).random(unseen_volume.scan.grid.shape)
    with pytest.raises(OrganNotFound, match="prostate"):
        weritas.segment(replace(unseen_volume.scan, voxels=noise), name)


def test_the_ready_zones_fill_the_ready_gland_of_a_real_scan(real_data):
    scan, truth = (
        weritas.read_image(real_data / "prostate_native" / own / "ProstateX-0004.nrrd")
        for own in ("images", "labels")
    )
    gland, zones = (weritas.segment(scan, name) for name in ("prostate", "prostate-zones"))
    assert np.array_equal(zones.mask > 0, gland.mask > 0)
    assert zones.measurements[0].numbers(6)["psa_density"] == gland.measurements[0].numbers(6)["psa_density"]
    assert dice(zones.mask == 1, truth.voxels == 1) > 0.8
    assert dice(zones.mask == 2, truth.voxels > 1) > 0.91


def test_points_all_round_an_organ_that_the_model_cannot_find_place_it():
    dices = []
    for example in map(phantom, range(8)):
        inside = example.scan.grid.to_ras(np.argwhere(example.labels.masks[0]))
        result = weritas.segment(
            example.scan, points=inside[[*inside.argmin(axis=0), *inside.argmax(axis=0)]]
        )
        dices.append(dice(result.mask > 0, example.labels.masks[0]))
    worst, *others = sorted(dices)
    assert worst > 0.84
    assert min(others) > 0.85
    assert np.mean(dices) > 0.9


@pytest.mark.parametrize("name", ["prostate", "prostate-weritas"])
class TestReadyModelsOnRealScans:
    @pytest.mark.parametrize(
        ("file", "floors"),
        [
            ("ProstateX-0000.nii.gz", {"prostate": 0.845, "prostate-weritas": 0.76}),
            ("ProstateX-0004.nrrd", {"prostate": 0.945, "prostate-weritas": 0.805}),
        ],
    )
    def test_the_outline_agrees_with_the_labels(self, real_data, name, file, floors):
        scan, labels = (
            weritas.read_image(real_data / "prostate_native" / own / file) for own in ("images", "labels")
        )
        assert dice(weritas.segment(scan, name).mask > 0, labels.voxels > 0) > floors[name]

    @pytest.mark.parametrize("series", ["Prostate3T-03-0005", "ProstateX-0000"])
    def test_a_dicom_series_is_outlined(self, real_data, name, series):
        result = weritas.segment(weritas.read_image(real_data / "formats/prostate_dicom" / series), name)
        assert 10 < result.mask.sum() * result.labels.grid.voxel_volume / 1000 < 200

    @pytest.mark.parametrize(
        "path",
        [
            "ventricles/images/1000.nii.gz",
            "ventricles/images/1038.nii.gz",
            "breast/volume/Breast_MRI_153_pre.nii.gz",
            "formats/seg_nrrd/CTChest4.nrrd",
            "formats/prostate_planes/ProstateX-0217_t2_sag.nrrd",
            "formats/prostate_planes/ProstateX-0217_t2_cor.nrrd",
        ],
    )
    def test_other_anatomy_and_other_planes_are_refused(self, real_data, name, path):
        with pytest.raises(OrganNotFound):
            weritas.segment(weritas.read_image(real_data / path), name)
