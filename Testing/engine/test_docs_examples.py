"""The examples of the docs, run as a reader would: in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import weritas
from docs_support import DOCS, blocks, run_python
from PIL import Image, ImageSequence
from weritas.cli.commands import app
from weritas.cli.main import main
from weritas.evaluation.results import COLUMNS
from weritas.phantoms import phantom


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_command_line_examples(capsys):
    for line in "".join(blocks("command-line.md", "sh")).splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert float(re.search(r"Dice (0\.\d+) against", capsys.readouterr().out)[1]) > 0.9
    with Image.open("demo/converging.gif") as film:
        frames = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(film)]
    assert len(frames) > 5
    # Below the caption, the outline itself moves.
    assert not np.array_equal(frames[0][30:], frames[-2][30:])


def test_the_python_examples():
    names = run_python("python-api.md")
    assert Path("study/report.html").is_file() and Path("gland.pdf").is_file()
    assert len(names["evaluation"].rows()) == 2 * len(names["cases"])
    assert (names["labels"].masks == names["own_labels"].masks).all()
    assert [case.origin for case in weritas.read_dataset("my_set")] == ["accepted"]
    assert names["entropy"].ndim == 2
    upright, oblique = (weritas.measure(own.labels)[0].volume_ml for own in (phantom(7), names["oblique"]))
    assert abs(upright - oblique) < 0.5
    assert "accepted" in Path("results/measurements.csv").read_text(encoding="utf-8")


def test_links_between_pages_lead_somewhere():
    for page in (*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"


def test_every_option_and_column_is_documented():
    page = (DOCS / "command-line.md").read_text(encoding="utf-8")
    commands = app.commands.values()
    options = {
        name for command in commands for option in command.params for name in option.opts if name[0] == "-"
    }
    assert "--point" in options
    assert [name for name in (*options, *COLUMNS) if not re.search(rf"`{name}\b", page)] == []
