"""A batch's folder to review. The command that writes one needs libraries that Slicer lacks."""

from collections.abc import Sequence
from pathlib import Path

from weritas.batch import BatchFolder, Job, Record
from weritas.fitting import Fit
from weritas.formats import read_image, write_result

from WeritasLib.outlining.models import model_named


def write_batch(files: Sequence[Path], path: Path, job: Job) -> None:
    folder, model = BatchFolder(path), model_named(job.model)
    for file in files:
        scan = read_image(file)
        result = Fit(scan, model, job.start).result()
        record = Record(file.stem, str(file), job, model.origin.hash, "nifti").outlined(scan, result)
        folder.save(record)
        write_result(result, scan, folder.outputs(record)[0][0])
