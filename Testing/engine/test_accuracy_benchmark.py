"""benchmarks/accuracy.py, tried on synthetic slices that stand in for the real scans."""

import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "accuracy.py"


def test_rows_are_measured_and_an_absent_dataset_is_reported(slice_dataset, tmp_path):
    shutil.copytree(slice_dataset, tmp_path / "prostate")
    options = [
        "--data",
        tmp_path,
        "--out",
        tmp_path / "out",
        "--effort",
        "0.03",
        "--jobs",
        "1",
        "--draws",
        "1",
    ]
    rows = ["prostate", "clicks", "confidence", "curve-prostate", "breast"]
    done = subprocess.run([sys.executable, SCRIPT, *rows, *options], capture_output=True, text=True)
    text = (tmp_path / "out" / "accuracy.md").read_text(encoding="utf-8")
    assert done.returncode == 1, done.stderr
    assert re.findall(r"^## (.+)", text, re.MULTILINE) == rows
    assert (text.count("TRIAL"), text.count("Not measured")) == (5, 1)
    # The clicks start from the very models that the first row measured.
    with (tmp_path / "out" / "prostate-cascade-fold" / "results.csv").open(newline="") as file:
        dice = [float(row["dice"]) for row in csv.DictReader(file) if not row["failure"]]
    assert float(re.search(r"\| 0 \| (0\.\d{4}) \|", text)[1]) == pytest.approx(fmean(dice), abs=1e-4)
