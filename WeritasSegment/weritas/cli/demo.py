"""The work of `weritas demo`."""

from pathlib import Path

from weritas.cli.terminal import progress_bar, say, say_table
from weritas.core.settings import Settings
from weritas.evaluation.animation import write_animation
from weritas.fitting.fit import Fit
from weritas.fitting.steps import Start
from weritas.formats.atomic import atomic_path
from weritas.formats.images import write_image
from weritas.formats.phantom_dataset import write_phantom_dataset
from weritas.formats.results import check_output, write_labels, write_result
from weritas.geometry.overlap import dice
from weritas.model_file.archive import save_model
from weritas.phantoms import phantom, phantom_cases, phantom_grid
from weritas.reporting.drawing import overlay, sheet
from weritas.training.train import train

_CASES = 8
_UNSEEN_SEED = 101
_SETTINGS = Settings(effort=0.1, scan_kind="synthetic")
# The automatic start is so close that there would be little to watch.
_POOR_START = Start(centre=(0, 0, 0), size=32, rotation=15)
_MARKER = ".weritas-demo"
_FILES = {
    "outline.png": "the outline in orange, the truth in blue",
    "converging.gif": "the outline converging, from a poor start",
    "phantom.weritas": "the model",
    "scan.nii.gz": "the new scan",
    "outline.nii.gz": "its outline",
    "truth.nii.gz": "its truth",
}
_DATASET = "dataset"


def run(folder: Path, *, force: bool) -> None:
    """Replaces what an earlier demo left in `folder`, and other files only with `force`."""
    picture, film, model_file, scan_file, outline_file, truth_file = paths = [
        folder / name for name in _FILES
    ]
    for path in [*paths, *(path for path in (folder / _DATASET).rglob("*") if path.is_file())]:
        check_output(path, force=force or (folder / _MARKER).exists())

    say(f"Training on {_CASES} synthetic scans.")
    with progress_bar() as progress:
        model = train(phantom_cases(_CASES), method="cascade", settings=_SETTINGS, progress=progress)
    unseen = phantom(_UNSEEN_SEED, phantom_grid((48, 96, 104), (1.8, 1.1, 1.1)))
    result = Fit(unseen.scan, model).result()
    score = dice(result.labels.masks[0], unseen.labels.masks[0])

    with atomic_path(folder / _MARKER) as temporary:
        temporary.write_text("`weritas demo` replaces its own files in this folder.\n", encoding="utf-8")
    slices = overlay(unseen.scan, result.labels, truth=unseen.labels)
    with atomic_path(picture) as temporary:
        sheet(
            [slices], [f"Synthetic scan. Outline in orange, truth in blue: Dice {score:.3f}."], columns=1
        ).save(temporary)
    write_animation(unseen, Fit(unseen.scan, model, _POOR_START), film)
    save_model(model, model_file)
    write_image(unseen.scan, scan_file)
    write_result(result, unseen.scan, outline_file)
    write_labels(unseen.labels, unseen.scan, truth_file)
    write_phantom_dataset(folder / _DATASET, _CASES)

    say(f"Outlined a new one, with Dice {score:.3f} against its truth.\n")
    say_table(result.measurements[0].lines())
    say()
    say_table((str(folder / name), text) for name, text in {**_FILES, _DATASET: "the training scans"}.items())
