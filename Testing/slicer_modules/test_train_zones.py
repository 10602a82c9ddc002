"""Training sets in which only some cases have the structures that lie inside another."""

from dataclasses import replace

import numpy as np
import pytest
import weritas
from segment_support import beyond, block_at, segment_editor, stroke
from train_support import User, keep_models_in
from weritas.core.labels import with_names
from weritas.geometry import dice
from weritas.phantoms import zoned_phantom
from WeritasLib.segments import labels_from_segmentation, segmentation_from_labels
from WeritasLib.volumes import volume_from_scan
from WeritasTrainLib.logic import WeritasTrainLogic

ZONES = ("prostate", "peripheral zone", "transition zone")


def drawn(seed, kept=(0, 1, 2), names=ZONES):
    """A slice and its segments."""
    example = zoned_phantom(seed, dimensions=2)
    labels = replace(example.labels, structures=with_names(example.labels.structures, names)).only(kept)
    volume = volume_from_scan(example.scan, f"scan {seed}")
    return volume, segmentation_from_labels(labels, volume, f"outline {seed}")


def hand_over(user, *pair):
    user.widget.add_outline(*pair, pair[1].GetSegmentation().GetSegmentIDs(), "drawn")
    user.settle()


def saved_names(training_set):
    cases = (training_set.load(entry.name).labels for entry in training_set.entries())
    return [{own.name for own in labels.structures} - {*labels.unannotated} for labels in cases]


def test_any_organ_may_lack_its_inner_structures_but_not_the_outer(desktop, tmp_path):
    user, names = User(desktop), ("pod", "shell", "seed")
    training_set = user.new_set(tmp_path / "pods", "")
    for seed, kept in enumerate([(0, 1, 2), (0,), (1, 2), (2,)]):
        hand_over(user, *drawn(seed, kept, names))
    assert saved_names(training_set) == [{*names}, {"pod"}, {"shell", "seed"}]
    assert user.editor.save_button.toolTip == "Choose the segment that outlines pod."


def test_zones_join_a_set_of_glands_and_are_trained_proposed_and_painted(desktop, tmp_path):
    keep_models_in(tmp_path / "models")
    user = User(desktop)
    training_set = user.new_set(tmp_path / "glands", "")
    for seed in range(3):
        hand_over(user, *drawn(seed, [0]))
    hand_over(user, *drawn(3))
    assert "without peripheral zone, transition zone" in user.editor.notice.text
    user.structures.edit.setText(", ".join(ZONES))
    user.settle()
    user.press(user.editor.save_button)
    for seed, kept in ((4, (0, 1, 2)), (5, (0, 1, 2)), (6, [0])):
        hand_over(user, *drawn(seed, kept))
    assert [len(names) for names in saved_names(training_set)] == [1, 1, 1, 3, 3, 3, 1]

    user.choose("profile", folds=1)
    assert user.train().state == "halted" and "from the other cases alone" in user.trainer.links.label.text
    assert not any(row[2].startswith("Looks wrong") for row in user.table())
    assert user.train(user.trainer.anyway_button).state == "finished"
    user.results.box.collapsed = user.results.modes.box.collapsed = False
    user.settle()
    assert user.results.modes.picture.visible and not user.results.modes.picture.pixmap.isNull()

    unseen = zoned_phantom(100, dimensions=2)
    user.load(unseen)
    user.use("slices")
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    user.settle()
    draft = user.editor.draft
    proposed = labels_from_segmentation(draft.segmentation, draft.volume).masks
    assert min(map(dice, proposed, unseen.labels.masks)) > 0.7
    brush = block_at(beyond(proposed[0], unseen.scan.grid, 0), proposed[0].shape)
    stroke(segment_editor(draft.segmentation, draft.volume), draft.segments["prostate"], brush)
    user.press(user.editor.save_button)
    assert np.array_equal(training_set.load("case008").labels.masks, proposed | [brush, brush, brush & False])


def test_a_script_trains_on_nodes_of_which_some_have_only_the_gland():
    logic, settings = WeritasTrainLogic(), weritas.Settings(effort=0.01)
    pairs = [drawn(seed, (0, 1, 2) if seed % 2 else [0]) for seed in range(5)]
    model = logic.train(pairs, method="profile", settings=settings)
    assert [own.inside for own in model.card.structures] == ["", "prostate", "prostate"]
    with pytest.raises(weritas.WeritasError, match="every case needs"):
        logic.train([*pairs, drawn(5, [2])], method="profile", settings=settings)
