"""Slicer's SampleData module, for sources that need no network."""

from types import SimpleNamespace

SOURCES = {}


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        category="Custom",
        sampleName=None,
        uris=None,
        fileNames=None,
        nodeNames=None,
        customDownloader=None,
        thumbnailFileName=None,
        loadFileType="VolumeFile",
        loadFiles=None,
        loadFileProperties=None,
        checksums=None,
    ):
        SOURCES[sampleName] = SimpleNamespace(**locals())


def press(sample_name):
    """What the sample's button does. Slicer has no function of this name."""
    source = SOURCES[sample_name]
    return source.customDownloader(source)
