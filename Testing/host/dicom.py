"""What Slicer's DICOM module leaves in the scene after loading a series, and its database's index."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

_LARGEST_ERROR = 1e-3  # mm; a slice further than this from the even stack gets a transform


class Database:
    def __init__(self):
        self.isOpen, self.databaseDirectory, self.files = False, "", {}

    def openDatabase(self, file):
        self.isOpen, self.databaseDirectory = True, str(Path(file).parent)

    def closeDatabase(self):
        self.isOpen = False

    def fileForInstance(self, uid):
        return self.files.get(uid, "")

    def _insert(self, file, copy):
        header = pydicom.dcmread(file, stop_before_pixels=True)
        if copy:
            folder = Path(self.databaseDirectory, "dicom", header.StudyInstanceUID, header.SeriesInstanceUID)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                file = shutil.copyfile(file, folder / f"{header.SOPInstanceUID}.dcm")
            except OSError:
                return  # CTK only logs this.
        self.files[header.SOPInstanceUID] = str(file)


def loadSeriesByUID(uids):
    headers = [pydicom.dcmread(file, stop_before_pixels=True) for file in slicer.dicomDatabase.files.values()]
    return [
        load_series([own.filename for own in headers if own.SeriesInstanceUID == uid]).GetID() for uid in uids
    ]


def load_series(files):
    """Load single-frame files, given in the order of their slices, and show them."""
    headers = [pydicom.dcmread(file) for file in files]
    first = headers[0]
    to_ras = np.array([-1, -1, 1])
    across, down = np.reshape(first.ImageOrientationPatient, (2, 3)).astype(float) * to_ras
    normal = np.cross(across, down)
    headers.sort(key=lambda header: np.array(header.ImagePositionPatient, float) * to_ras @ normal)
    positions = np.array([header.ImagePositionPatient for header in headers], float) * to_ras
    step = normal * (np.diff(positions @ normal).mean() if len(headers) > 1 else 1)
    matrix = np.eye(4)
    matrix[:3] = np.c_[across * first.PixelSpacing[1], down * first.PixelSpacing[0], step, positions[0]]

    name = f"{first.SeriesNumber}: {first.get('SeriesDescription', 'Unnamed Series')}"
    voxels = np.array([header.pixel_array for header in headers])
    volume = slicer.util.addVolumeFromArray(voxels, matrix, slicer.mrmlScene.GenerateUniqueName(name))
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(header.SOPInstanceUID for header in headers))
    slicer.dicomDatabase.files.update({header.SOPInstanceUID: str(header.filename) for header in headers})
    _file_under_study(volume, first)
    slicer.util.setSliceViewerLayers(background=volume, fit=True)
    errors = positions - positions[0] - np.arange(len(headers))[:, None] * step
    if np.abs(errors).max() > _LARGEST_ERROR:
        _add_acquisition_transform(volume, errors)
    return volume


def _file_under_study(volume, header):
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    series = hierarchy.CreateItem(hierarchy.GetSceneItemID(), volume)
    hierarchy.SetItemUID(series, "DICOM", header.SeriesInstanceUID)
    patient = header.PatientID or f"Patient-{header.StudyInstanceUID}"
    slicer.vtkSlicerSubjectHierarchyModuleLogic.InsertDicomSeriesInHierarchy(
        hierarchy, patient, header.StudyInstanceUID, header.SeriesInstanceUID
    )
    study = hierarchy.GetItemParent(series)
    for item, keywords in (
        (series, ("Modality", "SeriesNumber", "SeriesDescription", "FrameOfReferenceUID")),
        (study, ("StudyInstanceUID", "StudyDate")),
    ):
        for keyword in keywords:
            hierarchy.SetItemAttribute(item, f"DICOM.{keyword}", str(header.get(keyword, "")))
    for keyword, value in (("PatientID", patient), ("PatientName", str(header.PatientName) or "No name")):
        hierarchy.SetItemAttribute(hierarchy.GetItemParent(study), f"DICOM.{keyword}", value)


def _add_acquisition_transform(volume, errors):
    """A grid transform that moves each slice by its error `(slices, 3)`."""
    columns, rows, slices = volume.GetImageData().GetDimensions()
    field, axes = vtk.vtkImageData(), vtk.vtkMatrix4x4()
    field.SetOrigin(volume.GetOrigin())
    field.SetDimensions(2, 2, slices)
    field.SetSpacing(np.multiply(volume.GetSpacing(), (columns, rows, 1)))
    field.GetPointData().SetScalars(numpy_to_vtk(np.repeat(errors, 4, axis=0), deep=True))
    volume.GetIJKToRASDirectionMatrix(axes)
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(axes)
    transform.SetDisplacementGridData(field)
    name = f"{volume.GetName()} acquisition transform"
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode", name)
    node.SetAndObserveTransformToParent(transform)
    volume.SetAndObserveTransformNodeID(node.GetID())
