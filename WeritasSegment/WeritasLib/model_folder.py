"""Where the user's own models are kept. WeritasTrain saves there, and WeritasSegment lists them."""

from pathlib import Path

import qt

FOLDER_SETTING = "Weritas/ModelFolder"


def model_folder() -> Path:
    """The folder, which may not exist yet."""
    chosen = qt.QSettings().value(FOLDER_SETTING)
    if chosen:
        return Path(chosen)
    return Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.DocumentsLocation)) / "Weritas models"


def own_models() -> list[Path]:
    """The model files in that folder, by name."""
    files = [path for path in model_folder().glob("*.weritas") if not path.name.startswith(".")]
    return sorted(files, key=lambda path: path.name.casefold())
