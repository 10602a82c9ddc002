"""A folder of synthetic cases, laid out as a dataset."""

from pathlib import Path

from weritas.formats.images import write_image
from weritas.formats.names import PathLike
from weritas.formats.results import write_labels
from weritas.formats.tables import write_table
from weritas.geometry.grid import Grid
from weritas.phantoms import phantom_cases


def write_phantom_dataset(
    folder: PathLike,
    count: int,
    *,
    first_seed: int = 0,
    grid: Grid | None = None,
    dimensions: int = 3,
    pair: bool = False,
) -> Path:
    """Write `images/` and `labels/` as NIfTI, and a `cases.csv` with two folds. Gives back the folder."""
    folder = Path(folder)
    cases = phantom_cases(count, first_seed=first_seed, grid=grid, dimensions=dimensions, pair=pair)
    for case in cases:
        example = case.load()
        write_image(example.scan, folder / "images" / f"{case.name}.nii.gz")
        write_labels(example.labels, example.scan, folder / "labels" / f"{case.name}.nii.gz")
    rows = [{"case": case.name, "patient": case.patient, "fold": n % 2} for n, case in enumerate(cases)]
    write_table(folder / "cases.csv", ("case", "patient", "fold"), rows)
    return folder
