"""Structures are added to and renamed in a training set that has cases already."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import weritas
from weritas import Structure, WeritasError, read_dataset
from weritas.datasets import TrainingSet
from weritas.evaluation.metrics import compare
from weritas.evaluation.workflow import check
from weritas.phantoms import phantom
from weritas.training import fingerprint

FIXTURES = Path(__file__).parents[1] / "fixtures"


def sizes(folder, **options):
    """For each case, the pixels of each structure that it has."""
    loaded = [case.load().labels for case in read_dataset(folder, **options)]
    return [
        {s.name: int(m.sum()) for s, m in zip(own.structures, own.masks, strict=True) if m.any()}
        for own in loaded
    ]


def add(kept, *names):
    """The same two shapes each time. A name of None leaves one out."""
    pair = phantom(0, dimensions=2, pair=True)
    labels = replace(
        pair.labels, structures=tuple(Structure(name or "", n) for n, name in enumerate(names, 1))
    )
    kept.add(pair.scan, labels=labels.only([n for n, name in enumerate(names) if name]))
    return [int(mask.sum()) for mask in labels.masks]


def test_renaming_masks_and_landmarks_of_a_released_set_changes_one_file(tmp_path):
    kept = TrainingSet.open(shutil.copytree(FIXTURES / "training_set_v1", tmp_path / "set"))
    before = {path: path.read_bytes() for path in kept.folder.rglob("*.*")}
    kept.rename_structure("Gland", "prostate")
    assert [path.name for path, was in before.items() if path.read_bytes() != was] == ["training_set.json"]
    assert sizes(kept.folder) == [{"prostate": size} for size in (343, 629, 369)]
    assert sizes(kept.folder, labels={"organ": ["prostate"]}) == [{"organ": size} for size in (343, 629, 369)]
    assert read_dataset(kept.folder).structures == (Structure("prostate", 1),)
    assert {own.structure for own in kept.load("case002").outlines} == {"prostate"}
    assert kept.load("case004").labels.structures[0].name == "prostate"


def test_names_may_be_swapped_and_used_again(tmp_path):
    kept = TrainingSet.create(tmp_path)
    first, second = add(kept, "a", "b")
    for old, new in (("a", "c"), ("b", "a"), ("c", "B")):
        kept.rename_structure(old, new)
    add(kept, "B", "a")
    assert first != second and sizes(tmp_path) == [{"B": first, "a": second}] * 2
    kept.rename_structure("a", "d")
    kept.add_structure("a")
    add(kept, None, "a")
    assert sizes(tmp_path) == [{"B": first, "d": second}] * 2 + [{"a": second}]


def test_earlier_cases_lack_an_added_structure_whatever_they_called_their_own(tmp_path):
    kept = TrainingSet.create(tmp_path)
    for name in ("kidney", "Segment_1", "1"):
        first, second = add(kept, name, None)
    kept.add_structure("cyst")
    assert kept.structures() == ("kidney", "cyst")
    add(kept, "kidney", "cyst")
    expected = [{"kidney": first}] * 3 + [{"kidney": first, "cyst": second}]
    assert sizes(tmp_path) == expected == sizes(tmp_path, labels={"kidney": ["kidney"], "cyst": ["cyst"]})
    assert [case.load().labels.unannotated for case in read_dataset(tmp_path)] == [("cyst",)] * 3 + [()]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("a", " B ", "already"), ("a", " ", "needs a name"), ("c", "d", "no structure"), ("a", "2", "value")],
)
def test_a_name_that_would_lose_something_is_refused(tmp_path, old, new, words):
    kept = TrainingSet.create(tmp_path)
    add(kept, "a", "b")
    with pytest.raises(WeritasError, match=words):
        kept.rename_structure(old, new)
    assert kept.structures() == ("a", "b") and '"version": 1' in (tmp_path / "training_set.json").read_text()


def test_damaged_names_are_told(tmp_path):
    (tmp_path / "training_set.json").write_text('{"version": 2, "renamed": {"a": 1}}')
    with pytest.raises(WeritasError, match="damaged"):
        TrainingSet.open(tmp_path)


def test_format_version_2_still_opens():
    folder = FIXTURES / "training_set_v2"
    assert TrainingSet.open(folder).structures() == ("kidney", "spleen", "cyst")
    assert [list(own) for own in sizes(folder)] == [["kidney"], ["kidney", "spleen"]]


def test_an_outer_structure_that_earlier_cases_lack_is_not_learned_as_background(pair_slice_cases, tmp_path):
    kept = TrainingSet.create(tmp_path)
    for number, case in enumerate(pair_slice_cases[:6]):
        kept.add(case.load().scan, labels=case.load().labels.only([0] if number < 4 else [0, 1]))
    assert {(f.stops, "Nobody outlined 'right'" in f.text) for f in check(tmp_path).findings} == {
        (False, True)
    }
    model = weritas.train(tmp_path, settings=weritas.Settings(effort=0.1), jobs=1)
    assert model.card.cases == 6 and "Only 2 scans had all" in model.card.notes[0]
    assert set(model.card.fingerprints) == {fingerprint(case.load()) for case in read_dataset(tmp_path)}
    unseen = pair_slice_cases[9].load()
    assert (
        min(
            own["dice"] for own in compare(weritas.segment(unseen.scan, model).labels, unseen.labels).values()
        )
        > 0.85
    )
