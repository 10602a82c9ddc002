"""A method is one folder and one entry."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import weritas
from tiny_method.outliner import MeanShapeOutliner
from weritas import Settings, WeritasError
from weritas.describe import describe
from weritas.geometry.overlap import dice
from weritas.methods.registry import METHODS, Method, method_named


def test_a_new_method_trains_is_saved_and_outlines(slice_cases, unseen_slice, tmp_path, monkeypatch):
    path = tmp_path / "mean.weritas"
    with monkeypatch.context() as patch:
        patch.setitem(METHODS, "mean", Method("mean", "Mean shape", "the mean shape", "tiny_method"))
        trained = weritas.train(slice_cases, method="mean", settings=Settings(effort=0.02))
        weritas.save_model(trained, path)
        model = weritas.load_model(path)
        assert isinstance(model.outliner, MeanShapeOutliner)
        assert dict(describe(model.card))["Method"] == "mean (the mean shape)."
        before, after = (weritas.segment(unseen_slice.scan, own).mask for own in (trained, model))
    assert np.array_equal(before, after)
    assert dice(after > 0, unseen_slice.labels.masks[0]) > 0.85
    with pytest.raises(WeritasError, match="newer"):
        weritas.load_model(path)


def test_names_are_read_in_either_case_and_a_wrong_one_gets_the_list():
    assert [method_named(name).name for name in (None, " Weritas+KNN ")] == ["cascade", "weritas+knn"]
    with pytest.raises(WeritasError, match=r"no method 'unet'.*cascade, .*profile\+forest"):
        method_named("unet")


def test_the_settings_that_methods_offer_exist():
    offered = {name for method in METHODS.values() for name in method.settings}
    assert offered < {field.name for field in fields(Settings)}


def test_the_start_is_the_users_or_else_the_papers_if_asked_for():
    paper = Settings(as_written=True)
    starts = [method_named(name).start(paper) for name in ("cascade", "weritas", "profile+knn")]
    assert starts == ["learned", "centre", "template"]
    assert method_named("profile").start(Settings()) == "learned"
    assert method_named("profile").start(Settings(as_written=True, start="centre")) == "centre"
    with pytest.raises(WeritasError, match="'start' must be one of learned"):
        Settings(start="center")


def test_the_registry_is_light_and_the_default_method_imports_no_other():
    script = f"""
import sys
sys.path.insert(0, {str(Path(weritas.__file__).parents[1])!r})
import weritas.methods.registry
assert "numpy" not in sys.modules
weritas.load_model(), weritas.segment
print([name for name in sys.modules if name.startswith(("weritas.methods.contours", "weritas.training"))])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[]"
