"""DICOM series made from synthetic scans."""

import numpy as np
from pydicom import Dataset, dcmwrite, uid
from pydicom.dataset import FileMetaDataset


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def stored(voxels):
    """Any scan's values as a scanner's whole numbers."""
    return np.round((voxels - voxels.min()) / np.ptp(voxels) * 3000).astype(np.int16)


def decimals(values):
    return [f"{value:.6f}" for value in values]


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if "TransferSyntaxUID" not in getattr(dataset, "file_meta", ()):
        dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
    if hasattr(Dataset, "original_encoding"):
        dcmwrite(path, dataset, enforce_file_format=True)
    else:  # pydicom 2
        dataset.is_little_endian, dataset.is_implicit_VR = True, False
        dcmwrite(path, dataset, write_like_original=False)
    return path


def _header(grid, number, pixels, **attributes):
    defaults = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": uid.MRImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "PatientName": "Synthetic^Phäntom",
        "PatientID": "SYNTHETIC",
        "StudyInstanceUID": "2.25.1",
        "FrameOfReferenceUID": "2.25.2",
        "SeriesInstanceUID": f"2.25.3{number:03}",
        "SeriesNumber": number,
        "Rows": grid.shape[1],
        "Columns": grid.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "PixelData": pixels.astype("<i2").tobytes(),
    }
    return item(**defaults | attributes)


def _geometry(grid, k):
    origin, spacing, direction = grid.to_lps()
    axes = direction.reshape(3, 3).T
    return (
        {"ImagePositionPatient": decimals(origin + k * spacing[2] * axes[2])},
        {"ImageOrientationPatient": decimals(axes[:2].ravel())},
        {"PixelSpacing": decimals(spacing[1::-1]), "SliceThickness": f"{spacing[2]:.6f}"},
    )


def write_series(folder, voxels, grid, number=1, phase=0, **attributes):
    """A file for each slice, given back in `k` order. Names and instance numbers are shuffled."""
    files = []
    for k, name in enumerate(np.random.default_rng(phase).permutation(len(voxels))):
        position, orientation, measures = _geometry(grid, k)
        header = _header(grid, number, voxels[k], **position | orientation | measures | attributes)
        header.InstanceNumber, header.AcquisitionTime = int(name) + 1, f"09{phase:02}00"
        files.append(save(header, folder / f"{number}-{name}-{9 - phase}.dcm"))
    return files


def write_enhanced(path, phases, grid):
    """One file of the volumes `phases`, with its frames shuffled."""
    order = [(t, k) for t in range(len(phases)) for k in range(grid.shape[0])]
    order = [order[index] for index in np.random.default_rng(0).permutation(len(order))]
    groups = []
    for t, k in order:
        position, orientation, measures = _geometry(grid, k)
        groups.append(
            item(
                FrameContentSequence=[item(TemporalPositionIndex=t + 1)],
                PlanePositionSequence=[item(**position)],
                PlaneOrientationSequence=[item(**orientation)],
                PixelMeasuresSequence=[item(**measures)],
            )
        )
    pixels = np.array([phases[t][k] for t, k in order])
    header = _header(grid, 1, pixels, SOPClassUID=uid.EnhancedMRImageStorage, NumberOfFrames=len(order))
    header.PerFrameFunctionalGroupsSequence = groups
    return save(header, path)
