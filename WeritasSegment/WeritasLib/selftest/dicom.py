"""A synthetic study in a DICOM database of its own."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import ctk
import numpy as np
import SimpleITK as sitk
import slicer
from DICOMLib import DICOMUtils
from pydicom.uid import generate_uid
from weritas.core import Scan


@contextmanager
def temporary_database(folder: Path) -> Iterator[None]:
    """Slicer's own way to do this would rewrite the user's settings."""
    folder.mkdir()
    users, database = slicer.dicomDatabase, ctk.ctkDICOMDatabase()
    database.openDatabase(str(folder / "ctkDICOM.sql"))
    slicer.dicomDatabase = database
    try:
        yield
    finally:
        slicer.dicomDatabase = users
        database.closeDatabase()


def load_study(scans: Mapping[str, Scan], folder: Path) -> None:
    """Write a series for each description, import them into the database, and load them all."""
    folder.mkdir()
    study = {"0020|000d": generate_uid(), "0020|0052": generate_uid(), "0008|0020": "20200131"}
    study |= {"0010|0010": "Synthetic^Phantom", "0010|0020": "SYNTHETIC", "0008|0060": "MR"}
    series = [generate_uid() for _ in scans]
    for number, (uid, (description, scan)) in enumerate(zip(series, scans.items(), strict=True), 1):
        tags = {"0020|000e": uid, "0020|0011": str(number), "0008|103e": description}
        _write_series(scan, study | tags | {"0008|0008": "ORIGINAL\\PRIMARY"}, folder)
    indexer = ctk.ctkDICOMIndexer()
    indexer.addDirectory(slicer.dicomDatabase, str(folder), False)
    indexer.waitForImportFinished()
    DICOMUtils.loadSeriesByUID([str(uid) for uid in series])


def _write_series(scan: Scan, tags: Mapping[str, str], folder: Path) -> None:
    origin, spacing, direction = scan.grid.to_lps()
    image = sitk.GetImageFromArray(np.rint(scan.voxels / scan.voxels.max() * 1000).astype(np.int16))
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    image.SetDirection(direction)
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for index in range(image.GetDepth()):
        plane = image[:, :, index : index + 1]
        for tag, value in {**tags, "0008|0018": generate_uid(), "0020|0013": index + 1}.items():
            plane.SetMetaData(tag, str(value))
        writer.SetFileName(str(folder / f"{tags['0020|0011']}-{index}.dcm"))
        writer.Execute(plane)
