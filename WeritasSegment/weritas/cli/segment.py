"""`weritas segment`: one scan into a file, or a batch into a folder."""

from collections.abc import Sequence
from pathlib import Path

from weritas.batch.inputs import absolute, scans_in
from weritas.batch.jobs import Job, outline_file
from weritas.batch.records import Record
from weritas.cli.terminal import note, progress_bar, say, say_json, say_table
from weritas.errors import WeritasError
from weritas.fitting.choice import chosen_structures
from weritas.fitting.result import Result
from weritas.fitting.steps import Start
from weritas.formats.names import stem, suffix
from weritas.formats.results import FORMATS, check_output, format_of
from weritas.measuring.measurements import checked_psa
from weritas.model_file.archive import load_model, model_hash


def run(
    images: Sequence[Path],
    output: Path,
    *,
    model: str = "prostate",
    points: Sequence[tuple[float, float, float]] = (),
    start: Start | None = None,
    phase: int | None = None,
    series: str | None = None,
    structures: Sequence[str] = (),
    format: str | None = None,
    psa: float | None = None,
    psa_table: Path | None = None,
    landmarks: Path | None = None,
    resume: bool = False,
    force: bool = False,
    jobs: int | None = None,
    as_json: bool = False,
) -> int:
    """Do the command's work, and give its exit status."""
    job = Job(model, series, phase, tuple(structures), start, tuple(points))
    scans = scans_in(images)
    if psa is not None and psa_table is not None:
        raise WeritasError("Give either --psa or --psa-table, not both.")
    named_as_result = not output.is_dir() and any(suffix(output) in endings for endings in FORMATS.values())
    if len(scans) == 1 and not output.is_dir() and (named_as_result or _has_extension(output)):
        outputs = [(output, format_of(output, format))]
        outputs += [(landmarks, format_of(landmarks, "landmarks"))] if landmarks else []
        for path, _ in outputs:
            check_output(path, [*scans, model, *filter(None, [psa_table])], force=force)
        _run_one(scans[0], outputs, job, _psa_of(scans[0], psa, psa_table), as_json)
        return 0
    if named_as_result:
        raise WeritasError(f"{output} names one file, but there are {len(scans)} scans. Give a folder.")
    if landmarks:
        raise WeritasError("--landmarks names one file. For a folder of results, use --format landmarks.")

    from weritas.batch.overview import summary
    from weritas.batch.run import run_batch

    with progress_bar() as progress:
        batch = run_batch(
            scans,
            output,
            job,
            format=format or "nifti",
            psa=psa,
            psa_table=psa_table,
            resume=resume,
            force=force,
            jobs=jobs,
            progress=progress,
        )
    errors = [record.error for record in batch.records if record.error]
    note(*batch.notes, *errors)
    if as_json:
        masks = {r.case: str(batch.folder.outputs(r)[-1][0]) for r in batch.records if not r.error}
        say_json([record.as_json() | {"output": masks.get(record.case)} for record in batch.records])
    else:
        say(summary(batch.records))
        say_table([("Measurements", str(batch.folder.table)), ("Overview", str(batch.folder.overview))])
    return 1 if errors else 0


def _has_extension(path: Path) -> bool:
    """Whether it is meant as a file, if of a kind that we do not write. `run.2` or `v1.0` is a folder."""
    return path.suffix[1:2].isalpha() and len(path.suffix) <= len(".nifti")


def _psa_of(image: Path, psa: float | None, table: Path | None) -> float | None:
    if table is None:
        return None if psa is None else checked_psa(psa)
    from weritas.batch.psa import read_psa

    values, notes = read_psa(table, [stem(image)])
    note(*notes)
    return values.get(stem(image))


def _run_one(
    image: Path, outputs: list[tuple[Path, str]], job: Job, psa: float | None, as_json: bool
) -> None:
    model = load_model(job.model)
    chosen_structures(model.card.structures, job.structures)
    scan, result = outline_file(image, outputs, model, job)
    output, format = outputs[0]
    record = Record(stem(image), str(absolute(image)), job.model, "", format, psa=psa).outlined(scan, result)
    note(*record.notes)
    if psa is not None and not any("psa_density" in entry for entry in record.measurements):
        note("The PSA was not used: a density needs the volume of a structure named prostate.")
    if as_json:
        say_json(record.as_json() | {"model_hash": model_hash(job.model), "output": str(output)})
    else:
        say_table([*_lines(result, record), *(("Written", str(path)) for path, _ in outputs)])


def _lines(result: Result, record: Record) -> list[tuple[str, str]]:
    lines = []
    for sizes in result.measurements:
        name = sizes.structure.name
        cut_off = " (cut off by the edge of the scan)" if name in record.cut_off else ""
        lines += [("Structure", name + cut_off), *sizes.lines(record.psa)]
    lines.append(
        ("Confidence", f"{result.confidence:.2f}" + (", check the outline" if record.doubtful else ""))
    )
    if record.slices_to_check:
        lines.append(("Check first", f"slices {', '.join(map(str, record.slices_to_check))}"))
    return lines
