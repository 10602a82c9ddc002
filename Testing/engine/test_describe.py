"""What a card says in words."""

from dataclasses import replace
from pathlib import Path

from weritas.core.card import Accuracy
from weritas.core.settings import Settings
from weritas.describe import describe, summary
from weritas.model_file.archive import read_card

FIXTURES = Path(__file__).parents[1] / "fixtures"
CARD = replace(read_card(FIXTURES / "model_v1_nested.weritas"), accuracy=Accuracy(0.9, 5, 5))


def test_folds_are_said_to_be_split_by_patient_only_if_they_were():
    known = dict(describe(CARD))
    unknown = dict(describe(replace(CARD, accuracy=replace(CARD.accuracy, by_patient=False))))
    assert known["Accuracy"].endswith("split by patient.")
    assert known["Learned from"] == "5 scans of 5 patients."
    assert "split by case" in unknown["Accuracy"]
    assert unknown["Learned from"] == "5 scans of at most 5 patients."


def test_a_retrained_model_does_not_claim_the_dice_of_fresh_trainings():
    retrained = replace(CARD, retrained=True)
    assert summary(CARD).endswith("Dice 0.90.")
    assert summary(retrained).endswith("Dice 0.90 when trained afresh.")
    assert "fresh trainings" in dict(describe(retrained))["Accuracy"]


def test_only_contours_in_a_volume_go_slice_by_slice():
    cards = [CARD, replace(CARD, method="profile+knn"), replace(CARD, method="profile", dimensions=2)]
    assert ["slice by slice" in dict(describe(card))["Method"] for card in cards] == [False, True, False]


def test_a_model_of_few_patients_says_that_it_only_proposes():
    assert "Caution" not in dict(describe(CARD))
    assert "only proposes" in dict(describe(replace(CARD, knows_little=True)))["Caution"]


def test_settings_are_given_in_words():
    card = replace(CARD, settings=Settings(effort=2, mirror=False, as_written=True))
    assert dict(describe(card))["Settings"].startswith("As written, effort 2, no mirror;")
