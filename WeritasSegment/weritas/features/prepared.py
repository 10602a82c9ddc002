"""A scan made comparable with others: upright, without padding, and free of scanner scale and coil glare."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Array, Floats, Ints
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.geometry.raster import Raster
from weritas.geometry.view import Plane, View

_COARSEST_BLOCK = 1.25  # times the finest pixel that is of use
_VOXELS_PER_STEP = 1_000_000
_MOST_FIELD_POINTS = 4_000_000


@dataclass(frozen=True)
class Normalisation:
    """The constants of `prepare`. Lengths are fractions of the organ's size.

    Attributes:
        floor_quantile, typical_quantile: the intensities that become 0 and 1, and at most `max_signal`.
        field_spacing: of the lattice on which the local statistics are found.
        brightness_blur, contrast_blur: the standard deviations of their Gaussian windows.
        brightness_offset, log_offset, min_contrast: keep dark and flat regions from being amplified.
        limit: at which the result is clipped.
        pixels_per_size, pixels_per_thickness: the resolution that is kept, whichever is finer.
    """

    floor_quantile: float = 2e-4
    typical_quantile: float = 0.75
    max_signal: float = 100
    field_spacing: float = 1 / 15
    brightness_blur: float = 0.3
    contrast_blur: float = 0.45
    brightness_offset: float = 0.02
    log_offset: float = 0.15
    min_contrast: float = 0.05
    limit: float = 4.0
    pixels_per_size: float = 64
    pixels_per_thickness: float = 8


@dataclass(frozen=True)
class Scales:
    """The lengths, in mm, from which every blur, patch and resolution is derived.

    Attributes:
        size: geometric mean of the sides of the box round all structures, in a typical training case.
        thickness: volume over surface, or area over perimeter, of the thinnest structure.
        pixel: the usual pixel size within a slice.
    """

    size: float
    thickness: float
    pixel: float
    normalisation: Normalisation = Normalisation()

    def __post_init__(self) -> None:
        if not (self.size > 0 and self.thickness > 0 and self.pixel > 0):
            raise ValueError("a length is not positive")

    @property
    def detail(self) -> float:
        """The finest pixel that is of use."""
        rule = self.normalisation
        finest = min(self.size / rule.pixels_per_size, self.thickness / rule.pixels_per_thickness)
        return max(finest, self.pixel / 2)


@dataclass(frozen=True, eq=False)
class PreparedImage:
    """A normalised scan: locally of mean 0 and spread 1, whatever its intensity scale and field of view.

    Attributes:
        raster: float16, over the part of the scan that is not padding. It has the scan's own slices, and
            pixels no finer than `Scales.detail`. Take float32 parts of it with `resampled`.
        content: `(2, d)`: the first and one past the last voxel of that part, in the view.
    """

    view: View
    raster: Raster
    content: Ints

    def slice(self, number: int) -> Raster:
        """A volume's slice, by its number in the view; blank if it is padding or outside the scan."""
        index = number - self.raster.first_slice
        if 0 <= index < len(self.raster.values):
            return self.raster.slice(index)
        return Raster(np.zeros_like(self.raster.values[0]), self.raster.origin[1:], self.raster.spacing[1:])


def plain_signal(scan: Scan, plane: Plane, scales: Scales) -> Generator[None, None, PreparedImage]:
    """A volume that is not normalised locally: float32, with 0 for no signal and 1 for typical tissue.

    Voxels much finer than `scales.detail` are averaged in whole blocks, which is quick, and keeps them sharp.
    """
    content = _content(scan, plane, scales)
    yield
    whole = content.raster
    floor, typical = _intensity_range(whole.values, scales.normalisation)
    block = np.clip((_COARSEST_BLOCK * scales.detail / whole.spacing).astype(int), 1, whole.values.shape)
    signal = np.zeros(counts := whole.values.shape // block, np.float32)
    for rows in _slabs(signal):
        yield
        for corner in np.ndindex(*block):
            signal[rows] += whole.values[tuple(map(slice, corner, counts * block, block))][rows]
    signal -= np.float32(floor * block.prod())
    signal /= np.float32(typical * block.prod())
    np.minimum(np.fmax(signal, 0, out=signal), scales.normalisation.max_signal, out=signal)
    origin = whole.origin + (block - 1) / 2 * whole.spacing
    return replace(content, raster=Raster(signal, origin, block * whole.spacing))


def _content(scan: Scan, plane: Plane, scales: Scales) -> PreparedImage:
    """The scan's own voxels, upright and without padding."""
    view, rule = View.of(scan.grid, plane), scales.normalisation
    voxels = view.upright(scan.voxels)
    box = _content_box(voxels)
    content = Raster(voxels[box], np.array([s.start for s in box]) * view.spacing, view.spacing)
    if np.prod(np.diff(content.bounds, axis=0) / (scales.size * rule.field_spacing)) > _MOST_FIELD_POINTS:
        raise WeritasError(
            f"The scan spans {np.ptp(content.bounds, axis=0).max():.0f} {scan.grid.unit}, far too much for a "
            f"structure of about {scales.size:.0f}. Check its voxel size, or crop it."
        )
    ends = np.array([[side.start for side in box], [side.stop for side in box]])
    return PreparedImage(view, content, ends)


def prepare(scan: Scan, plane: Plane, scales: Scales) -> Generator[None, None, PreparedImage]:
    """Normalise a scan. Yields between short pieces of work, and returns the image."""
    content, rule = _content(scan, plane, scales), scales.normalisation
    yield
    image = yield from _reduced(content.raster, scales, *_intensity_range(content.raster.values, rule))

    # Brightness and contrast vary slowly, so they are found on a coarse lattice.
    coarse = np.maximum(image.spacing, scales.size * rule.field_spacing)
    weights = Raster(image.values > 0, image.origin, image.spacing).resampled(coarse)
    small = image.resampled(coarse).values / np.maximum(weights.values, 1e-3)
    yield
    brightness = _local_mean(small, weights, scales.size * rule.brightness_blur) + rule.brightness_offset
    logs = np.log(small / brightness + rule.log_offset)
    level = _local_mean(logs, weights, scales.size * rule.brightness_blur)
    contrast = np.sqrt(_local_mean((logs - level) ** 2, weights, scales.size * rule.contrast_blur))
    fields = [
        replace(weights, values=field).extended(1)
        for field in (brightness, level, np.maximum(contrast, rule.min_contrast))
    ]
    normalised = np.empty(image.values.shape, np.float16)
    for rows in _slabs(image.values):
        slab = image.values[rows]
        origin = image.origin + rows.start * image.spacing * np.eye(slab.ndim)[0]
        yield
        gain, offset, spread = (
            field.on_lattice(origin, image.spacing, slab.shape).values for field in fields
        )
        yield
        normalised[rows] = np.clip(
            (np.log(slab / gain + rule.log_offset) - offset) / spread, -rule.limit, rule.limit
        )
    return replace(content, raster=replace(image, values=normalised))


def _slabs(values: Array) -> list[slice]:
    """Parts of the first axis that are each a short piece of work."""
    step = max(1, _VOXELS_PER_STEP // values[0].size) if values.ndim == 3 else len(values)
    return [slice(start, start + step) for start in range(0, len(values), step)]


def _content_box(voxels: Array) -> tuple[slice, ...]:
    """The scan without its padding: constant borders that end in a straight edge.

    A constant background round a skull-stripped brain ends in no such edge, and stays.
    """
    corners = voxels[tuple(slice(None, None, max(size - 1, 1)) for size in voxels.shape)]
    values, counts = np.unique(corners, return_counts=True)
    padding = values[counts.argmax()]
    data = ~np.isnan(voxels) if np.isnan(padding) else voxels != padding
    whole = tuple(slice(0, size) for size in voxels.shape)
    tight = []
    for axis in range(voxels.ndim):
        used = np.flatnonzero(data.any(axis=tuple(a for a in range(voxels.ndim) if a != axis)))
        if len(used) < 2:
            return whole
        tight.append(slice(int(used[0]), int(used[-1]) + 1))
    inner = data[tuple(tight)]
    return tuple(
        slice(
            part.start if np.moveaxis(inner, axis, 0)[0].mean() > 0.5 else 0,
            part.stop if np.moveaxis(inner, axis, 0)[-1].mean() > 0.5 else voxels.shape[axis],
        )
        for axis, part in enumerate(tight)
    )


def _intensity_range(voxels: Array, rule: Normalisation) -> tuple[float, float]:
    """The value that stands for no signal, and how far above it typical tissue lies."""
    stride = max(1, round((voxels.size / 200_000) ** 0.5))
    sample = voxels[..., ::stride, ::stride].astype(float).ravel()
    sample = sample[np.isfinite(sample)]
    floor = float(np.quantile(sample, rule.floor_quantile, method="lower")) if sample.size else 0.0
    signal = sample[sample > floor]
    if not signal.size:
        raise WeritasError("The scan is blank: its voxels all have the same value.")
    return floor, float(np.quantile(signal, rule.typical_quantile)) - floor


def _reduced(content: Raster, scales: Scales, floor: float, typical: float) -> Generator[None, None, Raster]:
    """Signal above `floor` in units of `typical`, with pixels no finer than `scales.detail`."""
    spacing = content.spacing.copy()
    spacing[-2:] = np.maximum(spacing[-2:], scales.detail)
    parts = []
    for rows in _slabs(content.values):
        yield
        signal = ((content.values[rows] - floor) / typical).astype(np.float32, order="C")
        np.minimum(np.fmax(signal, 0, out=signal), scales.normalisation.max_signal, out=signal)
        part = Raster(signal, content.origin, content.spacing)
        parts.append(part if np.array_equal(spacing, content.spacing) else part.in_whole_voxels(spacing))
    return Raster(np.concatenate([part.values for part in parts]), parts[0].origin, spacing)


def _local_mean(values: Floats, weights: Raster, sigma: float) -> Floats:
    """A Gaussian mean of `values` that leaves out voxels without signal."""
    return replace(weights, values=values * weights.values).blurred(sigma) / (weights.blurred(sigma) + 1e-5)
