"""The examples of the command-line and Python pages, run as a reader would: in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image, ImageSequence
from weritas.cli.commands import app
from weritas.cli.main import main
from weritas.evaluation.results import COLUMNS

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert found
    return found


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
    names = {}
    for block in blocks("python-api.md", "python"):
        exec(block, names)
    assert Path("study/report.html").is_file()


def test_every_option_and_column_is_documented():
    page = (DOCS / "command-line.md").read_text(encoding="utf-8")
    commands = typer.main.get_command(app).commands.values()
    options = {
        name for command in commands for option in command.params for name in option.opts if name[0] == "-"
    }
    assert "--point" in options
    assert [name for name in (*options, *COLUMNS) if not re.search(rf"`{name}\b", page)] == []
