"""A wheel and a git URL, each installed in a new environment, run the demo and the ready models."""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environments import PIP, REPOSITORY, create, run


def build_wheel(folder):
    """From a copy of the working tree, since setuptools would pack what an old build/ still holds."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    run(sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder / "dist", folder)
    return next((folder / "dist").glob("*.whl"))


def check(folder, requirement):
    programs = create(folder / "environment", requirement)
    run(programs / "weritas", "demo", "-o", "demo", cwd=folder)
    assert list(folder.glob("demo/*.png")) and list(folder.glob("demo/*.gif")), "the demo left no pictures"
    run(
        programs / "python", Path(__file__).with_name("use_ready_models.py"), programs / "weritas", cwd=folder
    )
    print(f"Installed from {folder.name}: the demo and the ready models ran.")


def main():
    with tempfile.TemporaryDirectory(prefix="weritas install ") as name, ThreadPoolExecutor() as pool:
        sources = {"a wheel": build_wheel(Path(name, "source")), "a git URL": f"git+{REPOSITORY.as_uri()}"}
        list(pool.map(check, [Path(name, source) for source in sources], sources.values()))


if __name__ == "__main__":
    main()
