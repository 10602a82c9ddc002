"""`weritas segment` on one scan and on many, and the review of a batch."""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine.synthetic_dicom import stored, write_series
from weritas import Settings, Structure, WeritasError, load_model, read_image, save_model, train
from weritas.batch import workers as batch_workers
from weritas.batch.inputs import find_scans
from weritas.batch.jobs import Job
from weritas.batch.naming import case_names
from weritas.batch.psa import read_psa
from weritas.batch.review import Review
from weritas.batch.run import run_batch
from weritas.cli.segment import run
from weritas.formats.images import write_image
from weritas.formats.markups import read_markups
from weritas.formats.masks import read_labels
from weritas.model_file.archive import model_hash
from weritas.phantoms import phantom


@pytest.fixture(scope="module")
def model(tmp_path_factory, volume_model):
    save_model(volume_model, path := tmp_path_factory.mktemp("model") / "gland.weritas")
    return str(path)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for seed, name in enumerate(("a.nii.gz", "b.nrrd", "=c&d #1.nii"), 100):
        write_image(phantom(seed).scan, folder / name)
    return sorted(folder.iterdir())[::-1]


@pytest.fixture
def finished(tmp_path, scans, model):
    return run_batch(scans, tmp_path / "out", Job(model)).folder.path


def table(folder):
    with (folder / "measurements.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def times(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("*.nii.gz")}


def test_one_scan_prints_what_it_wrote(tmp_path, scans, model, capsys):
    assert run([scans[1]], tmp_path / "m.nii.gz", model=model, psa=6, as_json=True) == 0
    [sizes] = json.loads(capsys.readouterr().out)["measurements"]
    mask = read_image(tmp_path / "m.nii.gz")
    assert sizes["volume_ml"] == pytest.approx(mask.voxels.sum() * mask.grid.voxel_volume / 1000, abs=0.001)
    assert sizes["psa_density"] == pytest.approx(6 / sizes["volume_ml"], abs=0.001)
    with pytest.raises(WeritasError, match="--force"):
        run([scans[1]], tmp_path / "m.nii.gz", model=model)
    with pytest.raises(WeritasError, match="Give a folder"):
        run(scans, tmp_path / "n.nii.gz", model=model)


def test_one_side_and_its_landmarks(tmp_path, pair_slice_cases):
    pair = train(pair_slice_cases, method="cascade", settings=Settings(effort=0.03), jobs=1)
    save_model(pair, model := str(tmp_path / "pair.weritas"))
    example = phantom(100, dimensions=2, pair=True)
    write_image(example.scan, image := tmp_path / "a.nrrd")
    run(
        [image], tmp_path / "m.seg.nrrd", model=model, structures=["Right"], landmarks=tmp_path / "m.mrk.json"
    )
    labels, _ = read_labels(tmp_path / "m.seg.nrrd")
    index = [structure.name for structure in example.labels.structures].index("right")
    assert labels.structures == (example.labels.structures[index],)
    assert example.labels.masks[index][labels.masks[0]].mean() > 0.7
    assert [outline.structure for outline in read_markups(tmp_path / "m.mrk.json")[0]] == ["right"]
    with pytest.raises(WeritasError, match="no structure 'upper'"):
        run([image], tmp_path / "n.nrrd", model=model, structures=["upper"])


def test_a_batch_carries_on_past_a_bad_scan(tmp_path, scans, model, capsys):
    (bad := tmp_path / "bad.nii.gz").write_bytes(scans[1].read_bytes()[:5000])
    (psa := tmp_path / "psa.csv").write_text("Case;PSA\nA;4,5\n")
    out = tmp_path / "out"
    assert run([bad, *scans], out, model=model, psa_table=psa) == 1
    assert "bad.nii.gz is truncated" in capsys.readouterr().err
    rows = table(out)
    assert {case: row["status"] for case, row in rows.items()} == {
        "bad": "failed",
        "a": "ok",
        "b": "ok",
        "'=c&d #1": "ok",
    }
    assert "truncated" in rows["bad"]["error"]
    assert (rows["a"]["source"], rows["a"]["model_hash"], rows["a"]["edited"]) == (
        str(scans[1]),
        model_hash(model),
        "no",
    )
    assert (rows["a"]["psa_ng_ml"], rows["b"]["psa_ng_ml"]) == ("4.5", "")
    assert set(times(out)) == {"a.nii.gz", "b.nii.gz", "=c&d #1.nii.gz"}
    page = (out / "overview.html").read_text(encoding="utf-8")
    assert page.index(">bad<") < page.index(">=c&amp;d #1<")
    assert 'src="pictures/%3Dc%26d%20%231.png"' in page
    assert (out / "pictures" / "=c&d #1.png").is_file()


def test_processes_give_the_same_results(tmp_path, finished, scans, model):
    run_batch(scans, tmp_path / "parallel", Job(model), jobs=2)
    assert table(tmp_path / "parallel") == table(finished)


def test_a_scan_that_kills_its_process_fails_alone(tmp_path, scans, model, monkeypatch):
    def deadly(parent, folder, record, files):
        from weritas.batch.workers import _outline

        return os._exit(9) if record.case == "a" else _outline(folder, record, files)

    monkeypatch.setattr(batch_workers, "_outline_for", deadly)
    batch = run_batch(scans[:2], tmp_path, Job(model), jobs=2)
    assert [record.status for record in batch.records] == ["ok", "failed"]


@pytest.mark.skipif(os.name != "posix", reason="workers cannot tell on Windows")
def test_a_killed_batch_leaves_no_worker_and_resumes(tmp_path, scans, model):
    script = """
import os, sys
from weritas.batch.run import Job, run_batch
run_batch(sys.argv[3:], sys.argv[1], Job(sys.argv[2]), jobs=2, progress=lambda _, done: done and os._exit(9))
"""
    # The pipes close only when the last worker has gone.
    killed = subprocess.run(
        [sys.executable, "-c", script, tmp_path, model, *scans], capture_output=True, timeout=200
    )
    assert killed.returncode == 9
    first = times(tmp_path)
    run_batch(scans, tmp_path, Job(model), resume=True)
    assert [row["status"] for row in table(tmp_path).values()] == ["ok"] * 3
    assert first.items() & times(tmp_path).items()


def test_an_interrupted_batch_resumes(tmp_path, scans, model):
    def interrupt(task, done):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_batch(scans, tmp_path, Job(model), progress=interrupt)
    assert [row["status"] for row in table(tmp_path).values()] == ["ok", "waiting", "waiting"]
    first = times(tmp_path)
    with pytest.raises(WeritasError, match="--resume"):
        run_batch(scans, tmp_path, Job(model))
    (psa := tmp_path / "psa.csv").write_text("case,psa\nb,7\n")
    run_batch(scans, tmp_path, Job(model), resume=True, psa_table=psa)
    assert [row["status"] for row in table(tmp_path).values()] == ["ok"] * 3
    assert first.items() < times(tmp_path).items()
    assert table(tmp_path)["b"]["psa_ng_ml"] == "7.0"


def test_after_an_update_of_a_ready_model_resuming_keeps_the_outlines_that_it_gives_again(
    tmp_path, scans, volume_model, monkeypatch
):
    out, fixture = (
        tmp_path / "out",
        Path(__file__).parents[1] / "fixtures" / "model_v1_cascade_volumes.weritas",
    )
    other = load_model(fixture)
    monkeypatch.setattr("weritas.model_file.archive.model_path", lambda _: tmp_path / "ready.weritas")
    save_model(volume_model, tmp_path / "ready.weritas")
    run_batch(scans[:1], out, Job("prostate"), jobs=1)
    Review(out).accept(case := next(iter(table(out))))
    for update, decision in ((replace(volume_model, max_edge_section=0.2), "accepted"), (other, "")):
        save_model(update, tmp_path / "ready.weritas")
        run_batch(scans[:1], out, Job("prostate"), resume=True, jobs=1)
        assert (table(out)[case]["status"], table(out)[case]["review"]) == ("ok", decision)


def test_resuming_needs_the_same_model_and_format(tmp_path, finished, scans, model, volume_model):
    save_model(
        replace(volume_model, card=replace(volume_model.card, seed=5)), other := tmp_path / "other.weritas"
    )
    with pytest.raises(WeritasError, match="another model"):
        run_batch(scans, finished, Job(str(other)), resume=True)
    with pytest.raises(WeritasError, match="another format"):
        run_batch(scans, finished, Job(model), resume=True, format="nrrd")


def test_a_batch_writes_over_no_input_and_no_strangers_file(tmp_path, scans, model):
    copies = [shutil.copy(scan, tmp_path) for scan in scans]
    with pytest.raises(WeritasError, match="is an input"):
        run_batch(copies, tmp_path, Job(model), force=True)
    with pytest.raises(WeritasError, match="exists already"):
        run_batch(scans, tmp_path, Job(model), resume=True)
    assert len(list(tmp_path.iterdir())) == 3


def test_one_stem_never_gives_one_name(tmp_path):
    paths = [tmp_path / name for name in ("x/t2.nii", "y/T2.nii", "x_t2.nii", "z/a.nii", "z/a.nrrd", "b.nii")]
    names = case_names(paths, {})
    assert len({name.lower() for name in names}) == 6
    assert names[1:3] == ["y_T2", "x_t2"]
    assert case_names([tmp_path / "new/b.nii", paths[5]], {1: "b"}) == ["new_b", "b"]


def test_folders_of_images_and_files_of_a_series(tmp_path, scans, unseen_volume):
    files = write_series(tmp_path, stored(unseen_volume.scan.voxels), unseen_volume.scan.grid)
    shutil.copy(scans[0], tmp_path)

    def paths(given):
        return [scan.path for scan in find_scans(given).scans]

    assert paths([scans[0].parent, scans[0]]) == scans[::-1]
    assert paths(files) == files[:1]
    assert paths([tmp_path]) == [tmp_path, tmp_path / scans[0].name]


@pytest.mark.parametrize(
    "text",
    [
        "case,psa\n007,4.5\nb,\n",
        "\ufeffPSA values\n\nCASE;PSA (ng/mL)\n7;4,5\nb;n/a\nother;?\n",
        "psa\tcase\n4.50 ng/ml\t007.nii.gz\n",
    ],
)
def test_psa_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "psa.csv").write_text(text, encoding="utf-8")
    values, notes = read_psa(tmp_path / "psa.csv", ["007", "b"])
    assert values == {"007": 4.5}
    assert "no PSA for b" in notes[0]


@pytest.mark.parametrize("cell", ["1,250.75", "1.250,75", "1\xa0250,75"])
def test_a_psa_with_grouped_thousands(tmp_path, cell):
    (tmp_path / "psa.csv").write_text(f"case;psa\na;{cell}\n", encoding="utf-8")
    assert read_psa(tmp_path / "psa.csv", ["a"]) == ({"a": 1250.75}, ())


@pytest.mark.parametrize("rows", ["a;<0.1", "a;-4", "a;04. Mai", "a;1,234", "a;1.234\nb;4,5", "a;4\na;5"])
def test_a_doubtful_psa_is_never_guessed(tmp_path, rows):
    (tmp_path / "psa.csv").write_text(f"case;psa\n{rows}\n")
    with pytest.raises(WeritasError, match=r"Line [23] of"):
        read_psa(tmp_path / "psa.csv", ["a", "b"])


def test_review_goes_on_where_it_was_left(finished):
    review = Review(finished)
    first, second, third = review.records
    assert (first.doubtful, -first.confidence) >= (third.doubtful, -third.confidence)
    assert review.current() == first
    assert review.next() == first
    assert review.next() == second
    review.reject(second.case)
    review = Review(finished / "measurements.csv")
    assert review.current() == third
    review.accept(third.case)
    assert review.next() == first
    review.accept(first.case, review.load(first.case)[1])
    assert review.next() is None
    assert sorted(row["review"] for row in table(finished).values()) == ["accepted", "accepted", "rejected"]
    assert not (finished / "automatic").exists()


@pytest.mark.parametrize("format", ["nifti", "dicom-seg", "rtstruct", "stl"])
def test_an_edit_keeps_the_automatic_result_and_survives_resuming(tmp_path, model, unseen_volume, format):
    write_series(tmp_path / "study" / "a", stored(unseen_volume.scan.voxels), unseen_volume.scan.grid)
    run_batch([tmp_path / "study" / "a"], tmp_path / "study" / "out", Job(model), format=format)
    out = tmp_path / "study" / "out"
    automatic = {path.name: path.read_bytes() for path in out.glob("a.*")}
    volume = float(table(out)["a"]["volume_ml"])
    review = Review(out)
    _, labels = review.load("a")
    for _ in range(2):
        labels.masks[0, labels.masks[0].sum(axis=(1, 2)).argmax()] = False
        review.accept("a", labels)
    review.set_psa("a", 3.0)
    run_batch([tmp_path / "study" / "a"], out, Job(model), format=format, resume=True)
    out = (tmp_path / "study").rename(tmp_path / "moved") / "out"
    assert np.array_equal(Review(out).load("a")[1].masks, labels.masks)
    assert {path.name: path.read_bytes() for path in (out / "automatic").iterdir()} == automatic
    row = table(out)["a"]
    assert (row["edited"], row["series"], row["psa_ng_ml"]) == ("yes", "1", "3.0")
    assert float(row["volume_ml"]) < 0.9 * volume
    with pytest.raises(WeritasError, match="must have these structures"):
        Review(out).save("a", replace(labels, structures=(Structure("other", 1),)))


def add_remark(folder, remark, heading="Remark", encoding="utf-8"):
    """In a new column, beside the case a. Gives what the table then holds."""
    first, *lines = (folder / "measurements.csv").read_text(encoding="utf-8-sig").splitlines()
    marked = [f"{first},{heading}", *(f"{line},{remark * line.startswith('a,')}" for line in lines)]
    (folder / "measurements.csv").write_bytes(content := "\n".join(marked).encode(encoding))
    return content


@pytest.mark.parametrize(("heading", "encoding"), [("Remark", "cp1252"), ("", "utf-8")])
def test_a_table_that_cannot_be_read_back_is_kept(finished, heading, encoding):
    content = add_remark(finished, "geprüft", heading, encoding)
    Review(finished).accept("b")
    assert [path.read_bytes() for path in (finished / "replaced").iterdir()] == [content]
    assert table(finished)["b"]["review"] == "accepted"


def test_the_users_columns_outlast_a_batch_that_was_stopped(finished, scans, model):
    def stop(task, done):
        raise KeyboardInterrupt

    add_remark(finished, "seen")
    with pytest.raises(KeyboardInterrupt):
        run_batch(scans, finished, Job(model), force=True, progress=stop)
    assert table(finished)["a"]["status"] == "waiting"
    run_batch(scans, finished, Job(model), resume=True)
    assert [(table(finished)[case]["status"], table(finished)[case]["remark"]) for case in "ab"] == [
        ("ok", "seen"),
        ("ok", ""),
    ]


def test_columns_that_the_user_added_stay(finished):
    add_remark(finished, "seen")
    Review(finished).accept("b")
    assert (table(finished)["a"]["remark"], table(finished)["b"]["remark"]) == ("seen", "")


def test_a_remark_follows_a_case_whose_zeros_a_spreadsheet_dropped(tmp_path, scans, model):
    (scan := tmp_path / "007.nii.gz").write_bytes(scans[1].read_bytes())
    folder = run_batch([scan], tmp_path / "out", Job(model)).folder.path
    first, line = (folder / "measurements.csv").read_text(encoding="utf-8-sig").splitlines()
    (folder / "measurements.csv").write_text(f"{first},Remark\n{line.lstrip('0')},seen", encoding="utf-8")
    Review(folder).accept("007")
    assert table(folder)["007"]["remark"] == "seen" and not (folder / "replaced").exists()


def test_a_table_is_kept_if_a_remark_has_no_row_any_longer(finished):
    content = add_remark(finished, "seen").replace(b"\na,", b"\nAnna,")
    (finished / "measurements.csv").write_bytes(content)
    Review(finished).accept("b")
    assert [path.read_bytes() for path in (finished / "replaced").iterdir()] == [content]
