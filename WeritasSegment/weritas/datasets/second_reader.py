"""Another person's masks of a dataset's cases."""

from dataclasses import replace
from pathlib import Path

from weritas.datasets.case_reader import CaseReader
from weritas.datasets.dataset import Dataset
from weritas.datasets.layouts import child, images_by_name, pairing_key
from weritas.errors import WeritasError
from weritas.formats.names import PathLike, stem
from weritas.training.case_list import CaseList
from weritas.wording import named_cases


def read_second_reader(folder: PathLike, dataset: Dataset) -> CaseList:
    """The dataset's cases that have a mask of their name in `folder`, or in its `labels`, with that mask."""
    folder = Path(folder)
    masks, _ = images_by_name(child(folder, "labels") or folder, masks=True)
    cases = []
    for case in dataset:
        if isinstance(case.load, CaseReader) and (mask := masks.pop(pairing_key(case.name), None)):
            files = replace(case.load.files, labels=mask, landmarks=None)
            cases.append(replace(case, load=replace(case.load, files=files)))
    if not cases:
        raise WeritasError(f"{folder} holds no mask that is named after a case, such as {dataset[0].name}.")
    unused = [stem(path) for path in masks.values()]
    note = f"Only the second reader has {named_cases(unused)}, which cannot be scored."
    return CaseList(tuple(cases), (note,) if unused else ())
