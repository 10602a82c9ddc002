"""Measuring a process, and printing the table."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
OUT = HERE / "out"
WERITAS = Path(sys.executable).with_name("weritas")
ALL_CORES = os.cpu_count()


class Absent(Exception):
    """A row lacks its data or its peer."""


@dataclass(frozen=True)
class Cost:
    """Seconds, megabytes of the largest process, and what the command printed."""

    wall: float
    cpu: float | None = None
    memory: float | None = None
    printed: str = ""


@dataclass(frozen=True)
class Bench:
    """One row's empty folder, and the options of the run."""

    scratch: Path
    repeats: int
    folds: int
    study: Path | None

    def run(self, *command, cores=ALL_CORES):
        report = self.scratch / "cost.json"
        command = [sys.executable, "-S", HERE / "speed_launcher.py", report, cores, *command]
        done = subprocess.run(list(map(str, command)), cwd=self.scratch, capture_output=True, text=True)
        if done.returncode:
            raise subprocess.CalledProcessError(
                done.returncode, done.args[5:], stderr=done.stderr + done.stdout
            )
        return Cost(*json.loads(report.read_text()), done.stdout)

    def medians(self, *commands, cores=ALL_CORES):
        """Each command's median run. They take turns, so that a busy moment slows them alike."""
        turns = [[self.run(*command, cores=cores) for command in commands] for _ in range(self.repeats)]
        return [sorted(runs, key=lambda cost: cost.wall)[len(runs) // 2] for runs in zip(*turns, strict=True)]

    def timed_inside(self, *command, cores=ALL_CORES):
        """The steps that a script timed itself, and printed as its last line: {name: [wall, CPU]}."""
        whole = self.run(*command, cores=cores)
        steps = json.loads(whole.printed.splitlines()[-1])
        return {name: Cost(wall, cpu, whole.memory) for name, (wall, cpu) in steps.items()}

    def python(self, job, *arguments, cores=ALL_CORES):
        return self.timed_inside(sys.executable, HERE / "speed_python.py", job, *arguments, cores=cores)

    def show(self, what, cost=None, *notes):
        figures = (cost.wall, cost.cpu, cost.memory) if cost else (None,) * 3
        cells = ["" if f is None else f"{f:.{digits}f}" for f, digits in zip(figures, (3, 3, 0), strict=True)]
        print("|", " | ".join([what, *cells, "; ".join(notes)]), "|", flush=True)


def against(value, unit, *, most=None, least=None):
    """A figure beside its target."""
    target, met = (
        (f"at most {most}", value <= most) if least is None else (f"at least {least}", value >= least)
    )
    return f"{value:.{2 if value < 100 else 0}f} {unit} (target {target}: {'met' if met else 'MISSED'})"
