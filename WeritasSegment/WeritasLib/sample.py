"""A synthetic scan for trying the modules. It is generated, so it needs no network."""

import json

import slicer

# The ready models learned from real glands and rightly doubt a phantom, so the sample says where its own is.
START_ATTRIBUTE = "Weritas.Start"
SAMPLE_NAME = "Synthetic gland"


def load_sample(seed: int = 100) -> slicer.vtkMRMLScalarVolumeNode:
    """Add a synthetic volume to the scene, and show it. Each seed gives another patient."""
    # Imported here because Slicer imports this file while it starts.
    from scipy.ndimage import center_of_mass
    from weritas.phantoms import phantom_grid, zoned_phantom

    from WeritasLib.views import show_volume
    from WeritasLib.volumes import volume_from_scan

    example = zoned_phantom(seed, phantom_grid((20, 160, 160), (3.6, 0.75, 0.75)))
    volume = volume_from_scan(example.scan, SAMPLE_NAME)
    centre = example.scan.grid.to_ras(center_of_mass(example.labels.masks[0]))
    volume.SetAttribute(START_ATTRIBUTE, json.dumps(centre.round().tolist()))
    show_volume(volume)
    return volume


def register_sample(thumbnail: str) -> None:
    """Offer the sample in Slicer's Sample Data module."""
    import SampleData

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="Weritas",
        sampleName=SAMPLE_NAME,
        uris="",  # Nothing is downloaded, but Slicer does not accept None.
        nodeNames=SAMPLE_NAME,
        thumbnailFileName=thumbnail,
        customDownloader=lambda source: load_sample(),
    )
