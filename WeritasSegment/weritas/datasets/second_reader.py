"""Another person's masks of a dataset's cases."""

from dataclasses import replace
from pathlib import Path

from weritas.core.cases import Case
from weritas.datasets.case_reader import CaseReader
from weritas.datasets.dataset import Dataset
from weritas.datasets.layouts import child, entries, folded
from weritas.errors import WeritasError
from weritas.formats.images import is_image, stem
from weritas.formats.names import PathLike


def read_second_reader(folder: PathLike, dataset: Dataset) -> list[Case]:
    """The dataset's cases that have a mask of their name in `folder`, or in its `labels`, with that mask."""
    folder = Path(folder)
    masks: dict[str, Path] = {}
    for path in entries(child(folder, "labels") or folder):
        if path.is_file() and is_image(path) and masks.setdefault(folded(stem(path)), path) != path:
            raise WeritasError(f"{path.parent} has two masks of case {stem(path)}. Keep one.")
    cases = []
    for case in dataset:
        if isinstance(case.load, CaseReader) and (mask := masks.get(folded(case.name))):
            files = replace(case.load.files, labels=mask, landmarks=None)
            cases.append(replace(case, load=replace(case.load, files=files)))
    if not cases:
        raise WeritasError(f"{folder} holds no mask that is named after a case, such as {dataset[0].name}.")
    return cases
