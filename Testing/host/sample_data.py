"""Slicer's SampleData module, for sources that need no network."""

from types import SimpleNamespace

_sources = {}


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
        _sources[sampleName] = SimpleNamespace(**locals())


def press(sample_name):
    """What the sample's button does. Slicer has no function of this name."""
    source = _sources[sample_name]
    return source.customDownloader(source)
