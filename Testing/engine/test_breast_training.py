"""Going on from the ready breast model, with a user's own outlines."""

import numpy as np
import pytest
import weritas
from weritas import Case, Example, Labels, Settings, Structure, WeritasError
from weritas.breast_phantom import breast_exam
from weritas.evaluation import train_in_stages, with_accuracy
from weritas.geometry.overlap import dice
from weritas.phantoms import phantom_grid
from weritas.training import can_go_on_from

GRID = phantom_grid((32, 48, 80), (4.8, 4, 4), centre=(0, 0, 0))
BRIEF = Settings(effort=0.03)


@pytest.fixture(scope="module")
def exam():
    return breast_exam(GRID)


def case_of(scan, masks, name="first"):
    structures = tuple(Structure(own, label) for label, own in enumerate(masks, 1))
    return Case.of(name, Example(scan, Labels(np.array([*masks.values()]), GRID, structures)))


def test_it_learns_where_this_user_ends_a_breast_and_keeps_their_values(exam, tmp_path):
    # The user leaves out the flat fat, gives 1 to the left, and draws that on every third slice.
    masks = {"Left breast": np.isin(exam.truth, (2, 4)), "Right breast": np.isin(exam.truth, (1, 3))}
    drawn = masks | {"Left breast": masks["Left breast"] & (np.arange(32) % 3 == 0)[:, None, None]}
    models = list(
        train_in_stages([case_of(exam.before, drawn)], earlier="breast", settings=Settings(effort=0.3))
    )
    weritas.save_model(models[-1], tmp_path / "own.weritas")
    other = breast_exam(GRID, seed=1).after
    ready = weritas.segment(other, "breast", structures=["breast"])
    own = weritas.segment(other, tmp_path / "own.weritas")
    assert {(s.name, s.label) for s in own.labels.structures} == {("Left breast", 1), ("Right breast", 2)}
    assert dice(own.mask == 1, masks["Left breast"]) > dice(ready.mask == 2, masks["Left breast"]) + 0.015
    assert "Pelicano" in models[-1].card.terms and not models[-1].card.synthetic
    with pytest.raises(weritas.OrganNotFound):
        weritas.segment(breast_exam(GRID, sides=[]).before, models[-1])


def test_one_structure_may_hold_both_breasts_and_folds_go_on_from_the_ready_model(exam):
    masks = {"breast": exam.truth > 0, "fibroglandular tissue": exam.truth > 2}
    cases = [case_of(exam.before, masks), case_of(breast_exam(GRID, seed=1).after, masks, "second")]
    model = weritas.train(cases[:1], earlier="breast", settings=BRIEF)
    found = weritas.segment(exam.after, model).labels
    assert [own.name for own in found.structures] == [*masks]
    assert min(map(dice, found.masks, masks.values())) > 0.7
    assert can_go_on_from(model, cases)
    assert with_accuracy(model, cases)[0].card.accuracy.dice > 0.7


def test_a_label_map_of_one_side_gives_that_breast_and_its_tissue(exam):
    case = case_of(
        exam.before, {"left breast": exam.truth == 2, "left fibroglandular tissue": exam.truth == 4}
    )
    model = weritas.train([case], earlier="breast", settings=BRIEF)
    assert model.reads_whole_scan and [own.inside for own in model.card.structures] == ["", "left breast"]
    result = weritas.segment(exam.after, model)
    assert not result.mask[exam.truth == 1].any() and result.mask[exam.truth == 4].all() and not result.flags
    with pytest.raises(weritas.OrganNotFound, match="only a right breast"):
        weritas.segment(breast_exam(GRID, sides=["right"]).before, model)


def test_other_organs_cannot_go_on_from_it(volume_cases):
    with pytest.raises(WeritasError, match="cannot go on from the breast model"):
        weritas.train(volume_cases[:2], earlier="breast")
