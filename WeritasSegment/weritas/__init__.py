"""Teach a shape model an organ from a few scans, then outline new ones."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `weritas --help` and Slicer's start-up do not wait for numpy and ITK.
_HOMES = {
    "Case": "core.cases",
    "CaseReport": "reporting.case_report",
    "Correction": "fitting.corrections",
    "Example": "core.cases",
    "Fit": "api",
    "Grid": "geometry.grid",
    "Labels": "core.labels",
    "Model": "fitting.model",
    "OrganNotFound": "errors",
    "Result": "fitting.result",
    "Scan": "core.scan",
    "Settings": "core.settings",
    "Start": "fitting.steps",
    "Step": "fitting.steps",
    "Structure": "core.labels",
    "WeritasError": "errors",
    "evaluate": "evaluation.workflow",
    "load_model": "model_file.archive",
    "measure": "api",
    "read_dataset": "datasets.dataset",
    "read_image": "formats.images",
    "save_model": "model_file.archive",
    "segment": "api",
    "train": "evaluation.workflow",
    "write_result": "formats.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'weritas' has no attribute {name!r}")
    return getattr(import_module(f"weritas.{_HOMES[name]}"), name)
