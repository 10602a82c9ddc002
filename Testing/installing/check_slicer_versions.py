"""The engine with the library versions of each supported Slicer, and models passed between them.

Arguments go to pytest, in place of the whole of Testing/engine.
"""

import sys
import tempfile
from pathlib import Path

from environments import REPOSITORY, create, run

HERE = Path(__file__).resolve().parent


def main():
    if sys.version_info[:2] != (3, 12):
        sys.exit("Slicer has Python 3.12. Name one: make test-slicer-versions PYTHON_3_12=...")
    pythons = {
        pins.stem: create(
            REPOSITORY / f".venv-{pins.stem}", "-r", pins, "-e", REPOSITORY, "pytest", "hypothesis"
        )
        / "python"
        for pins in sorted(HERE.glob("slicer-*.txt"))
    }
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        for step in ("train", "compare"):
            for name, python in pythons.items():
                if run(python, HERE / "exchange_models.py", step, name, cwd=folder, check=False):
                    failed.append(f"{step} models with {name}")
    for name, python in pythons.items():
        print(f"The engine's tests with the libraries of {name}", flush=True)
        if run(
            python, "-m", "pytest", "-q", *sys.argv[1:] or ["Testing/engine"], cwd=REPOSITORY, check=False
        ):
            failed.append(f"tests with {name}")
    sys.exit("Failed: " + "; ".join(failed) if failed else 0)


if __name__ == "__main__":
    main()
