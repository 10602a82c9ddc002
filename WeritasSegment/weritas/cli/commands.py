"""The sub-commands and their options. Each imports its work late, so that `--help` comes at once."""

import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Exit, Option, Typer

from weritas import __version__
from weritas.cli import options
from weritas.cli.options import Dataset, Force, Jobs, Json, Label, Phase, Seed
from weritas.cli.terminal import say
from weritas.core.settings import Settings
from weritas.errors import WeritasError
from weritas.methods.registry import method_named

# Plain help, because importing rich would take longer than all the rest.
app = Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_MODEL_HELP = "A .weritas file, or a ready model: prostate, prostate-zones, prostate-weritas or breast."

Psa = Annotated[float | None, Option(metavar="NG/ML", help="Serum PSA, for the PSA density.")]
Series = Annotated[str | None, Option(metavar="TEXT", help="A DICOM series' number, description or UID.")]
Post = Annotated[
    Path | None,
    Option(metavar="IMAGE", help="A breast exam's first phase after contrast, for the enhancement."),
]
Report = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Write a report: .txt, .pdf, or .dcm for DICOM SR. Repeatable."),
]


@app.callback(invoke_without_command=True)
def weritas(
    context: Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """Teach a shape model an organ from a few scans, then outline new ones. For research use only."""
    if version or context.invoked_subcommand is None:
        say(f"weritas {__version__}" if version else context.get_help())
        raise Exit


@app.command()
def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the pictures and the model.")
    ] = Path("weritas-demo"),
    force: Force = False,
) -> None:
    """Train on synthetic scans, and outline a new one."""
    from weritas.cli.demo import run

    run(output, force=force)


@app.command()
def segment(
    images: Annotated[
        list[Path], Argument(metavar="IMAGE...", help="NIfTI, NRRD, MetaImage, pictures or DICOM folders.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A file for one scan, or a folder for several.")
    ],
    model: Annotated[str, Option("--model", "-m", metavar="MODEL", help=_MODEL_HELP)] = "prostate",
    point: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]R,A,S", help="A point on the true boundary, in mm; of NAME. Repeatable."),
    ] = None,
    inside: Annotated[
        list[str] | None, Option(metavar="[NAME=]R,A,S", help="A point that the outline must hold.")
    ] = None,
    outside: Annotated[
        list[str] | None, Option(metavar="[NAME=]R,A,S", help="A point that the outline must leave out.")
    ] = None,
    slices: Annotated[
        list[str] | None, Option(metavar="[NAME=]FIRST,LAST", help="The first and last slice, from 0.")
    ] = None,
    drawn: Annotated[
        list[str] | None, Option(metavar="[NAME=]MASK", help="Its slices that hold anything are the truth.")
    ] = None,
    phase: Phase = None,
    series: Series = None,
    post: Post = None,
    structure: Annotated[
        list[str] | None, Option(metavar="NAME", help="Keep only this structure or side. Repeatable.")
    ] = None,
    format: Annotated[
        str | None,
        Option(
            metavar="NAME", help="nifti, nrrd, seg.nrrd, mha, png, stl, dicom-seg, rtstruct or landmarks."
        ),
    ] = None,
    landmarks: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the fitted landmarks, as .mrk.json.")
    ] = None,
    psa: Psa = None,
    psa_table: Annotated[
        Path | None, Option(metavar="CSV", help="For a batch: a table with the columns case and psa.")
    ] = None,
    centre: Annotated[str | None, Option(metavar="R,A,S", help="Start with the organ's centre here.")] = None,
    size: Annotated[float | None, Option(metavar="MM", help="Start with the organ this wide.")] = None,
    rotation: Annotated[
        float, Option(metavar="DEGREES", help="Start turned anticlockwise on the screen.")
    ] = 0,
    report: Report = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a batch that was stopped.")] = False,
    jobs: Jobs = None,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Outline scans, and measure them."""
    typed: dict[Literal["boundary", "inside", "outside"], tuple[str, list[str] | None]] = {
        "boundary": ("--point", point),
        "inside": ("--inside", inside),
        "outside": ("--outside", outside),
    }
    points = [
        (options.position(text, option), name, kind)
        for kind, (option, texts) in typed.items()
        for name, text in map(options.named, texts or ())
    ]
    middle = None if centre is None else options.position(centre, "--centre")
    ends = [(name, *options.slice_range(text)) for name, text in map(options.named, slices or ())]
    if size is not None and not 0 < size < math.inf:
        raise WeritasError(f"--size takes the organ's width in millimetres, above 0, not {size:g}.")
    if not abs(rotation) <= 360:
        raise WeritasError(f"--rotation takes degrees, from -360 to 360, not {rotation:g}.")

    from weritas.cli.segment import run
    from weritas.fitting.corrections import Correction
    from weritas.fitting.steps import Start
    from weritas.measuring.measurements import checked_psa

    start = Start(middle, size, rotation)
    return run(
        images,
        output,
        model=model,
        corrections=[Correction(*own) for own in points],
        ends=ends,
        drawn=[options.named(text) for text in drawn or ()],
        start=None if start == Start() else start,
        phase=phase,
        series=series,
        structures=structure or [],
        format=format,
        psa=None if psa is None else checked_psa(psa),
        psa_table=psa_table,
        landmarks=landmarks,
        post=post,
        reports=report or [],
        resume=resume,
        force=force,
        jobs=jobs,
        as_json=as_json,
    )


@app.command()
def measure(
    masks: Annotated[
        list[Path], Argument(metavar="MASK...", help="Label images, .seg.nrrd, DICOM SEG or RTSTRUCT.")
    ],
    image: Annotated[
        Path | None,
        Option(metavar="IMAGE", help="Any series of the same exam: its values in each structure."),
    ] = None,
    series: Series = None,
    phase: Phase = None,
    post: Post = None,
    label: Label = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="Name the values as this model does.")
    ] = None,
    psa: Psa = None,
    report: Report = None,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Measure masks that exist already."""
    labels = options.selection(label)

    from weritas.cli.measure import run
    from weritas.measuring.measurements import checked_psa

    return run(
        masks,
        image=image,
        post=post,
        series=series,
        phase=phase,
        labels=labels,
        model=model,
        psa=None if psa is None else checked_psa(psa),
        reports=report or [],
        force=force,
        as_json=as_json,
    )


@app.command()
def check(
    dataset: Dataset,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to draw the contact sheet.")
    ] = None,
    label: Label = None,
    phase: Phase = None,
    force: Force = False,
) -> int:
    """Look for faults in a dataset, and draw a contact sheet."""
    labels = options.selection(label)

    from weritas.cli.check import run

    return run(dataset, labels=labels, phase=phase, output=output, force=force)


@app.command()
def train(
    context: Context,
    dataset: Dataset,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The .weritas file to write.")],
    method: Annotated[str | None, Option(metavar="NAME", help=options.METHOD_HELP)] = None,
    label: Label = None,
    phase: Phase = None,
    folds: Annotated[
        str | None,
        Option(metavar="N|COLUMN", help="Also cross-validate, and record the accuracy in the model."),
    ] = None,
    earlier: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Go on from this model of the same structures: far quicker."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    force: Force = False,
    landmarks: options.Landmarks = Settings.landmarks,
    levels: options.Levels = Settings.levels,
    features: options.Features = Settings.features,
    radius: options.Radius = Settings.radius,
    variance: options.Variance = Settings.variance,
    start: options.StartWay = Settings.start,
    as_written: options.AsWritten = Settings.as_written,
    effort: options.Effort = Settings.effort,
    pretrained: options.Pretrained = Settings.pretrained,
    mirror: options.Mirror = Settings.mirror,
    scan_kind: options.ScanKind = Settings.scan_kind,
) -> None:
    """Learn a model from outlined scans."""
    labels, settings = options.selection(label), options.settings_from(context)
    method = None if method is None else method_named(method).name

    from weritas.cli.learning import TrainingOptions, run_train

    given = TrainingOptions(dataset, labels, phase, options.number_or_column(folds), settings, seed, jobs)
    run_train(given, output, method, earlier, force=force)


@app.command()
def evaluate(
    context: Context,
    dataset: Dataset,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for report.html and results.csv.")
    ],
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"{options.METHOD_HELP} Repeatable.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="Measure this model, and train nothing.")
    ] = None,
    label: Label = None,
    phase: Phase = None,
    folds: Annotated[
        str | None,
        Option(metavar="N|COLUMN", help="A number of folds, or a column of cases.csv. Default: 10."),
    ] = None,
    second_reader: Annotated[
        Path | None, Option(metavar="DIR", help="Another person's masks, scored like a method.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    force: Force = False,
    landmarks: options.Landmarks = Settings.landmarks,
    levels: options.Levels = Settings.levels,
    features: options.Features = Settings.features,
    radius: options.Radius = Settings.radius,
    variance: options.Variance = Settings.variance,
    start: options.StartWay = Settings.start,
    as_written: options.AsWritten = Settings.as_written,
    effort: options.Effort = Settings.effort,
    pretrained: options.Pretrained = Settings.pretrained,
    mirror: options.Mirror = Settings.mirror,
    scan_kind: options.ScanKind = Settings.scan_kind,
) -> None:
    """Cross-validate methods by patient, and write a report."""
    labels, settings = options.selection(label), options.settings_from(context)
    methods = [method_named(name).name for name in method or ()]
    if model is not None and (methods or folds or settings != Settings()):
        raise WeritasError("--model measures a finished model, so it takes no --method, --folds or settings.")

    from weritas.cli.learning import TrainingOptions, run_evaluate

    given = TrainingOptions(dataset, labels, phase, options.number_or_column(folds), settings, seed, jobs)
    run_evaluate(given, output, methods, model, second_reader, force=force)


@app.command()
def compare(
    result: Annotated[Path, Argument(metavar="RESULT", help="The mask to score, or a folder of masks.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The mask to score it against, or a folder.")],
    label: Label = None,
    image: Annotated[
        Path | None,
        Option(metavar="SCAN", help="Compare on this scan's grid; with folders, a folder of scans."),
    ] = None,
    as_json: Json = False,
) -> int:
    """Score a mask against another, or a folder of masks against another."""
    labels = options.selection(label)

    from weritas.cli.compare import run

    return run(result, truth, labels=labels, image=image, as_json=as_json)


@app.command()
def inspect(
    model: Annotated[str, Argument(metavar="MODEL", help=_MODEL_HELP)],
    landmarks: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the mean shape's landmarks, as .mrk.json.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say what a model learned, and from how much."""
    from weritas.cli.inspect import run

    run(model, as_json=as_json, landmarks=landmarks, force=force)
