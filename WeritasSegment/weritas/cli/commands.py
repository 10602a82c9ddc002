"""The sub-commands and their options. Each imports its work late, so that `--help` comes at once."""

import math
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import click
from click import argument, option

from weritas import __version__
from weritas.cli import options
from weritas.cli.terminal import say
from weritas.core.settings import Settings
from weritas.errors import WeritasError
from weritas.methods.registry import DEFAULT_METHOD, METHODS, method_named

INTERRUPTED = 130
_MODEL_HELP = "A .weritas file, or a ready model: prostate, prostate-zones, prostate-weritas or breast."
_METHOD_HELP = f"One of {', '.join(METHODS)}. Default: {DEFAULT_METHOD}."


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which a new user needs them."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would treat it like a file that ends too early
            return INTERRUPTED


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="weritas %(version)s", help="Show the version.")
@click.pass_context
def app(context: click.Context) -> None:
    """Teach a shape model an organ from a few scans, then outline new ones. For research use only."""
    if context.invoked_subcommand is None:
        say(context.get_help())


@app.command()
@option(
    "--output",
    "-o",
    type=Path,
    default="weritas-demo",
    show_default=True,
    metavar="DIR",
    help="The folder for the pictures and the model.",
)
@options.force
def demo(output: Path, force: bool) -> None:
    """Train on synthetic scans, and outline a new one."""
    from weritas.cli.demo import run

    run(output, force=force)


@app.command()
@argument(
    "images",
    type=Path,
    nargs=-1,
    required=True,
    metavar="IMAGE...",
    help="NIfTI, NRRD, MetaImage, pictures or DICOM folders.",
)
@option(
    "--output",
    "-o",
    type=Path,
    required=True,
    metavar="OUT",
    help="A file for one scan, or a folder for several.",
)
@option("--model", "-m", default="prostate", show_default=True, metavar="MODEL", help=_MODEL_HELP)
@option(
    "--point",
    multiple=True,
    metavar="[NAME=]R,A,S",
    help="A point on the true boundary, in mm; of NAME. Repeatable.",
)
@option("--inside", multiple=True, metavar="[NAME=]R,A,S", help="A point that the outline must hold.")
@option("--outside", multiple=True, metavar="[NAME=]R,A,S", help="A point that the outline must leave out.")
@option("--slices", multiple=True, metavar="[NAME=]FIRST,LAST", help="The first and last slice, from 0.")
@option("--drawn", multiple=True, metavar="[NAME=]MASK", help="Its slices that hold anything are the truth.")
@options.phase
@options.series
@options.post
@option(
    "--structure",
    "structures",
    multiple=True,
    metavar="NAME",
    help="Keep only this structure or side. Repeatable.",
)
@option(
    "--format", metavar="NAME", help="nifti, nrrd, seg.nrrd, mha, png, stl, dicom-seg, rtstruct or landmarks."
)
@option("--landmarks", type=Path, metavar="FILE", help="Also write the fitted landmarks, as .mrk.json.")
@options.psa
@option("--psa-table", type=Path, metavar="CSV", help="For a batch: a table with the columns case and psa.")
@option("--centre", metavar="R,A,S", help="Start with the organ's centre here.")
@option("--size", type=float, metavar="MM", help="Start with the organ this wide.")
@option("--rotation", default=0.0, metavar="DEGREES", help="Start turned anticlockwise on the screen.")
@options.report
@option("--resume", is_flag=True, help="Go on with a batch that was stopped.")
@options.jobs
@options.force
@options.as_json
def segment(
    point: tuple[str, ...],
    inside: tuple[str, ...],
    outside: tuple[str, ...],
    slices: tuple[str, ...],
    drawn: tuple[str, ...],
    centre: str | None,
    size: float | None,
    rotation: float,
    **others: Any,
) -> int:
    """Outline scans, and measure them."""
    typed: dict[Literal["boundary", "inside", "outside"], tuple[str, tuple[str, ...]]] = {
        "boundary": ("--point", point),
        "inside": ("--inside", inside),
        "outside": ("--outside", outside),
    }
    points = [
        (options.position(text, flag), name, kind)
        for kind, (flag, texts) in typed.items()
        for name, text in map(options.named, texts)
    ]
    middle = None if centre is None else options.position(centre, "--centre")
    ends = [(name, *options.slice_range(text)) for name, text in map(options.named, slices)]
    if size is not None and not 0 < size < math.inf:
        raise WeritasError(f"--size takes the organ's width in millimetres, above 0, not {size:g}.")
    if not abs(rotation) <= 360:
        raise WeritasError(f"--rotation takes degrees, from -360 to 360, not {rotation:g}.")

    from weritas.cli.segment import run
    from weritas.fitting.corrections import Correction
    from weritas.fitting.steps import Start

    start = Start(middle, size, rotation)
    return run(
        corrections=[Correction(*own) for own in points],
        ends=ends,
        drawn=[options.named(text) for text in drawn],
        start=None if start == Start() else start,
        **others,
    )


@app.command()
@argument(
    "masks",
    type=Path,
    nargs=-1,
    required=True,
    metavar="MASK...",
    help="Label images, .seg.nrrd, DICOM SEG or RTSTRUCT.",
)
@option(
    "--image", type=Path, metavar="IMAGE", help="Any series of the same exam: its values in each structure."
)
@options.series
@options.phase
@options.post
@options.label
@option("--model", "-m", metavar="MODEL", help="Name the values as this model does.")
@options.psa
@options.report
@options.force
@options.as_json
def measure(**given: Any) -> int:
    """Measure masks that exist already."""
    from weritas.cli.measure import run

    return run(**given)


@app.command()
@options.dataset
@option("--output", "-o", type=Path, metavar="FILE", help="Where to draw the contact sheet.")
@options.label
@options.phase
@options.force
def check(folder: Path, **others: Any) -> int:
    """Look for faults in a dataset, and draw a contact sheet."""
    from weritas.cli.check import run

    return run(folder, **others)


@app.command()
@option("--output", "-o", type=Path, required=True, metavar="MODEL", help="The .weritas file to write.")
@option("--method", metavar="NAME", help=_METHOD_HELP)
@option("--folds", metavar="N|COLUMN", help="Also cross-validate, and record the accuracy in the model.")
@option(
    "--from", "earlier", metavar="MODEL", help="Go on from this model of the same structures: far quicker."
)
@options.training
def train(
    output: Path, method: str | None, folds: str | None, earlier: str | None, force: bool, **shared: Any
) -> None:
    """Learn a model from outlined scans."""
    settings = _take_settings(shared)
    method = None if method is None else method_named(method).name

    from weritas.cli.learning import TrainingOptions, run_train

    given = TrainingOptions(folds=options.number_or_column(folds), settings=settings, **shared)
    run_train(given, output, method, earlier, force=force)


@app.command()
@option(
    "--output",
    "-o",
    type=Path,
    required=True,
    metavar="DIR",
    help="The folder for report.html and results.csv.",
)
@option("--method", multiple=True, metavar="NAME", help=f"{_METHOD_HELP} Repeatable.")
@option("--model", "-m", metavar="MODEL", help="Measure this model, and train nothing.")
@option("--folds", metavar="N|COLUMN", help="A number of folds, or a column of cases.csv. Default: 10.")
@option("--second-reader", type=Path, metavar="DIR", help="Another person's masks, scored like a method.")
@options.training
def evaluate(
    output: Path,
    method: tuple[str, ...],
    model: str | None,
    folds: str | None,
    second_reader: Path | None,
    force: bool,
    **shared: Any,
) -> None:
    """Cross-validate methods by patient, and write a report."""
    settings = _take_settings(shared)
    methods = [method_named(name).name for name in method]
    if model is not None and (methods or folds or settings != Settings()):
        raise WeritasError("--model measures a finished model, so it takes no --method, --folds or settings.")

    from weritas.cli.learning import TrainingOptions, run_evaluate

    given = TrainingOptions(folds=options.number_or_column(folds), settings=settings, **shared)
    run_evaluate(given, output, methods, model, second_reader, force=force)


def _take_settings(given: dict[str, Any]) -> Settings:
    return Settings(**{field.name: given.pop(field.name) for field in fields(Settings)})


@app.command(short_help="Score masks against others.")
@argument("result", type=Path, help="The mask to score, or a folder of masks.")
@argument("truth", type=Path, help="The mask to score it against, or a folder.")
@options.label
@option(
    "--image", type=Path, metavar="SCAN", help="Compare on this scan's grid; with folders, a folder of scans."
)
@options.as_json
def compare(**given: Any) -> int:
    """Score a mask against another, or a folder of masks against another."""
    from weritas.cli.compare import run

    return run(**given)


@app.command()
@argument("model", help=_MODEL_HELP)
@option("--landmarks", type=Path, metavar="FILE", help="Also write the mean shape's landmarks, as .mrk.json.")
@options.force
@options.as_json
def inspect(**given: Any) -> None:
    """Say what a model learned, and from how much."""
    from weritas.cli.inspect import run

    run(**given)
