"""Install a library that Slicer does not ship, if the user agrees."""

import importlib
import subprocess
import tempfile
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path

import slicer
from slicer.i18n import tr as _
from weritas.errors import WeritasError

_PACKAGES = {
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "PIL": "pillow",
    "matplotlib": "matplotlib>=3.11",
    "noto_cjk_sans_jp_regular": "noto-cjk-sans-jp-regular==0.0.1",
}


def require(purpose: str, *modules: str) -> None:
    """Make sure that the modules can be imported, asking before anything is installed.

    Args:
        purpose: what needs them, as the subject of a sentence: "Training".
        modules: by import name, such as "sklearn".

    Raises:
        WeritasError: if the user declines, or the installation fails.
    """
    missing = [_requirement(name) for name in modules if find_spec(name) is None]
    if not missing:
        return
    words = {"purpose": purpose, "packages": ", ".join(missing)}
    question = _(
        "{purpose} needs Python packages that Slicer does not include: {packages}.\n\n"
        "Download and install them now? Packages that are already installed stay as they are."
    )
    if not slicer.util.confirmOkCancelDisplay(question.format(**words)):
        raise WeritasError(
            _("{purpose} needs {packages}. Nothing was installed; try again to be asked again.").format(
                **words
            )
        )
    with tempfile.TemporaryDirectory() as folder, slicer.util.WaitCursor():
        # Replacing a package that Slicer ships, or has loaded, can break Slicer.
        constraints = Path(folder) / "installed.txt"
        installed = {d.name: d.version for d in reversed(list(distributions())) if d.name}
        constraints.write_text("".join(f"{name}=={release}\n" for name, release in installed.items()))
        try:
            slicer.util.pip_install([*missing, "--constraint", str(constraints)])
        except subprocess.CalledProcessError as error:
            raise WeritasError(
                _(
                    "{packages} could not be installed. Check the internet connection, or see the guide "
                    "to installing on an offline computer."
                ).format(**words)
            ) from error
    importlib.invalidate_caches()


def _requirement(module: str) -> str:
    if module == "highdicom":  # Slicer 5.10 has pydicom 2, with which later releases do not work.
        return "highdicom==0.22.0" if version("pydicom").startswith("2.") else "highdicom>=0.27"
    return _PACKAGES.get(module, module)
