"""Training from a single case, and in stages."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import weritas
from weritas import Case, OrganNotFound, Settings, WeritasError
from weritas.cli.learning import TrainingOptions, run_train
from weritas.cli.main import main
from weritas.evaluation import train_in_stages, workflow
from weritas.features.patches import PatchLayout
from weritas.fitting.multi_start import best_of_starts
from weritas.fitting.outliner import Boundary
from weritas.formats.phantom_dataset import write_phantom_dataset
from weritas.geometry.overlap import dice
from weritas.geometry.raster import Raster
from weritas.locating.placement import Placement
from weritas.locating.position_prior import PositionPrior
from weritas.locating.start_choice import StartChoice
from weritas.methods.cascade import training as cascade
from weritas.phantoms import phantom, phantom_cases
from weritas.shapes.shape import Shape
from weritas.stepping import finish
from weritas.training_data.other_tissues import with_other_tissues

BRIEF = Settings(effort=0.03)


def overlap(model, example):
    return dice(weritas.segment(example.scan, model).mask > 0, example.labels.masks[0])


@pytest.mark.parametrize("method", ["cascade", "intensity+knn", "profile"])
def test_one_slice_teaches_a_method_to_outline_another_patient(slice_cases, unseen_slice, method):
    model = weritas.train(slice_cases[:1], method=method, settings=BRIEF)
    assert overlap(model, unseen_slice) > 0.85
    assert model.card.knows_little


def test_one_volume_teaches_a_method_to_outline_another_patient(volume_cases, unseen_volume):
    assert overlap(weritas.train(volume_cases[:1], settings=BRIEF), unseen_volume) > 0.8


def test_few_volumes_get_a_second_regressor_in_place_of_a_u_net(volume_cases, monkeypatch):
    monkeypatch.setattr(cascade, "LEAST_EFFORT", 0)
    few, more = (weritas.train(volume_cases[:n], settings=Settings(effort=0.01)).outliner for n in (5, 6))
    assert few.segmenter is None and len(few.regressor.networks) == 2
    assert more.segmenter is not None and len(more.regressor.networks) == 1


def test_other_tissues_leave_the_boundary_where_it_is_and_missing_voxels_missing():
    random, points = np.random.default_rng(0), PatchLayout((21, 1, 1), (1, 1, 1), 1).offsets
    depths = random.integers(-4, 5, 999).astype(float)
    heights = points[:, 0] - depths[:, None]
    patches = np.where(heights < 0, 1, -1).astype(np.float32)
    patches[:, 0] = 0
    varied = with_other_tissues(random, patches, points, depths, 10, len(points), 1)
    assert varied.dtype == np.float32 and not varied[:, 0].any()
    assert varied[heights == -2].std() > 0.3
    inside, edge, outside = (varied[heights == own].mean() for own in (-2, 0, 2))
    assert (inside, outside) == pytest.approx((1, -1), abs=0.1) and edge < -1.3


@pytest.mark.parametrize(
    "errors, width, size",
    [((1, 1, 1), 99, 20), ((0.2, 1, 1), 99, 12.4), ((1, 1, 0.2), 99, 32), ((1, 1, 0.2), 29, 20)],
    ids=["alike", "small is sharp", "large is sharp", "large leaves the scan"],
)
def test_a_start_of_another_size_wins_only_by_a_sharper_edge_within_the_scan(errors, width, size):
    image, usual = Raster(np.zeros((width, width)), np.full(2, -(width // 2)), np.ones(2)), np.full(2, 20.0)

    def candidates(_):
        yield
        return [(Placement(np.zeros(2), usual), 0)]

    def outline(start):
        yield
        (top, left), (bottom, right) = start.box
        square = np.array([[top, left], [top, right], [bottom, right], [bottom, left]])
        return Boundary(
            Shape.from_contours([square]), np.full(4, np.interp(start.extent[0], [12.4, 20, 32], errors))
        )

    locator = SimpleNamespace(
        prior=PositionPrior.learn([image], np.array([[-usual / 2, usual / 2]]), 1),
        extent=usual,
        size=20,
        candidates=candidates,
        logit_at=lambda _, box: -3 * abs(np.log(np.ptp(box) / 20)),
        start_choice=StartChoice.for_patients(1),
    )
    presence = SimpleNamespace(agreement=SimpleNamespace(score=lambda *_: 0), measure=lambda *_: None)
    _, boundary = finish(best_of_starts(locator, presence, image, outline))
    assert np.ptp(boundary.shape.points) == pytest.approx(size)


def test_the_prior_of_position_trusts_a_large_offset_and_not_a_small_one():
    image = Raster(np.zeros((301, 301)), np.array([-150.0, -150.0]), np.ones(2))
    prior = PositionPrior.learn([image], np.array([[[-14.0, 60], [26, 100]]]), 1)
    assert prior.centre(image) == pytest.approx([2, 80], abs=0.5)
    here, twin = prior.penalty(image, np.array([[6.0, 80], [6, -80]]))
    assert here < 1 and twin > 10


def test_going_on_from_one_case_keeps_what_the_earlier_model_knew(slice_model, unseen_slice):
    model = weritas.train(phantom_cases(1, first_seed=50, dimensions=2), settings=BRIEF, earlier=slice_model)
    assert (model.card.earlier_patients, model.card.knows_little) == (10, False)
    assert model.shape_model is slice_model.shape_model and model.presence is slice_model.presence
    assert not np.array_equal(
        *(own.outliner.regressor.networks[0].weights[0] for own in (model, slice_model))
    )
    assert overlap(model, unseen_slice) > overlap(slice_model, unseen_slice) - 0.01


def test_nothing_is_inherited_from_a_model_that_does_not_recognise_the_case(slice_model):
    example = phantom(50, dimensions=2)
    inverted = replace(example.scan, voxels=example.scan.voxels.max() - example.scan.voxels)
    model = weritas.train(
        [Case.of("other", replace(example, scan=inverted))], settings=BRIEF, earlier=slice_model
    )
    assert (model.card.earlier_patients, model.card.knows_little) == (0, True)


def test_the_size_of_the_first_case_does_not_stay(slice_cases):
    first = weritas.train(slice_cases[:1], settings=Settings(effort=0.01))
    later, fresh = (
        weritas.train(slice_cases[:2], settings=Settings(effort=0.01), earlier=own) for own in (first, None)
    )
    assert later.scales == fresh.scales != first.scales
    assert later.locator.extent == pytest.approx(fresh.locator.extent)


def test_a_model_of_few_patients_doubts_all_and_refuses_only_what_it_cannot_read(slice_model, unseen_slice):
    little = replace(slice_model, card=replace(slice_model.card, patients=1, knows_little=True))
    flags = weritas.segment(unseen_slice.scan, little).flags
    assert flags[0].kind == "few_cases" and "only 1 patient," in flags[0].text
    other = phantom(100, dimensions=2, organ=False).scan
    with pytest.raises(OrganNotFound):
        weritas.segment(other, slice_model)
    assert {"few_cases", "unusual_scan"} <= {flag.kind for flag in weritas.segment(other, little).flags}
    with pytest.raises(WeritasError, match="blank"):
        weritas.segment(replace(other, voxels=np.ones_like(other.voxels)), little)


def test_one_patient_cannot_be_cross_validated(slice_cases):
    with pytest.raises(WeritasError, match="at least 2 patients, and these cases have 1"):
        weritas.evaluate(slice_cases[:1], folds=2)


def test_a_draft_comes_first_and_the_last_stage_is_the_usual_model(slice_cases, unseen_slice, tmp_path):
    options, told = {"method": "profile", "settings": Settings(effort=0.11)}, []
    draft, last = train_in_stages(slice_cases[:2], progress=lambda _, done: told.append(done), **options)
    assert draft.card.settings.effort < last.card.settings.effort
    assert overlap(draft, unseen_slice) > 0.85
    assert told == sorted(told)
    weritas.save_model(last, tmp_path / "last.weritas")
    weritas.save_model(weritas.train(slice_cases[:2], **options), tmp_path / "usual.weritas")
    assert (tmp_path / "last.weritas").read_bytes() == (tmp_path / "usual.weritas").read_bytes()


def test_on_a_terminal_the_command_saves_a_draft_but_never_over_a_model(
    slice_dataset, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    options, output = (
        TrainingOptions(slice_dataset, None, None, None, Settings(effort=0.11), 0, 1),
        tmp_path / "a.weritas",
    )
    for exists in (False, True):
        run_train(options, output, "profile", None, force=exists)
        assert ("rough model" in capsys.readouterr().err) != exists
        assert weritas.load_model(output).card.settings.effort == 0.11


def test_a_model_that_only_gained_inner_structures_is_not_taken_for_a_draft(
    slice_model, slice_dataset, tmp_path, monkeypatch, capsys
):
    """Its card keeps the earlier model's effort, which may be less than is asked for now."""
    weritas.save_model(slice_model, earlier := tmp_path / "earlier.weritas")
    monkeypatch.setattr(workflow, "train_in_stages", lambda *_, earlier, **__: [replace(earlier)])
    options = TrainingOptions(slice_dataset, None, None, None, Settings(), 0, 1)
    assert slice_model.card.settings.effort < options.settings.effort
    run_train(options, tmp_path / "a.weritas", None, str(earlier), force=False)
    assert "rough model" not in capsys.readouterr().err


def test_one_case_is_of_one_patient(tmp_path, capsys):
    write_phantom_dataset(tmp_path / "one", 1, dimensions=2)
    (tmp_path / "one" / "cases.csv").unlink()
    assert main(["check", str(tmp_path / "one"), "-o", str(tmp_path / "sheet.png")]) == 0
    assert capsys.readouterr().out.startswith("1 case of 1 patient,")
