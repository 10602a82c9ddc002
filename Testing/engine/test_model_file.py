"""Saving and opening models, and the ready ones."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from weritas import OrganNotFound, Settings, WeritasError
from weritas.evaluation.metrics import dice
from weritas.model_file.archive import FORMAT_VERSION, model_path, read_card
from weritas.phantoms import phantom

FIXTURES = Path(__file__).parents[1] / "fixtures"


def with_description(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "model.json":
                description = json.loads(content)
                change(description)
                content = json.dumps(description)
            new.writestr(name, content)
    return target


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


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda d: d.update(version=FORMAT_VERSION + 1), "newer Weritas"),
        (lambda d: d["model"]["scales"].update(pixel=1e9), "damaged"),
    ],
)
def test_a_newer_or_edited_model_is_named(slice_model, tmp_path, change, complaint):
    weritas.save_model(slice_model, tmp_path / "m.weritas")
    with pytest.raises(WeritasError, match=f"other.weritas.*{complaint}"):
        weritas.load_model(with_description(tmp_path / "m.weritas", tmp_path / "other.weritas", change))


@pytest.mark.xfail(strict=True, reason="Version 2 gets its fixtures when its schema is frozen for release.")
def test_this_format_version_has_a_fixture():
    assert list(FIXTURES.glob(f"model_v{FORMAT_VERSION}_*.weritas"))


@pytest.mark.parametrize(("name", "megabytes"), [("prostate", 10), ("prostate-weritas", 15)])
def test_a_ready_model_is_small_credited_and_refuses_noise(name, megabytes, unseen_volume):
    assert model_path(name).stat().st_size <= megabytes * 1e6
    card = read_card(name)
    assert "Litjens" in card.terms
    assert "knn" not in card.method
    noise = np.random.default_rng(0).random(unseen_volume.scan.grid.shape)
    with pytest.raises(OrganNotFound, match="prostate"):
        weritas.segment(replace(unseen_volume.scan, voxels=noise), name)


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
