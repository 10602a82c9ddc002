"""New Python environments, for checks that must not lean on the developer's own."""

import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*command, cwd=None, check=True):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run([str(part) for part in command], cwd=cwd, env=variables, check=check).returncode


def create(folder, *requirements):
    """Make an environment with these requirements, and return its folder of programs."""
    run(sys.executable, "-m", "venv", folder)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", *PIP, "install", "--no-compile", *requirements)
    return programs
