"""Training the U-Nets."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.features.patches import QUANTISATION
from weritas.features.pyramid import Pyramid
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster
from weritas.methods.cascade.segmenter import Lattice, Segmenter, places
from weritas.nn.architectures import Encoder, is_pretrained, new_unet
from weritas.nn.training import train_unet
from weritas.parallel import Tick
from weritas.training_data.augmentation import field_of_view, mirror_signs, smooth_noise, turns
from weritas.training_data.examples import PreparedExample, typical_extent
from weritas.training_data.interpolation import interpolated

LEAST_EFFORT = 0.5  # below which a new network would only mislead
_EXAMPLES = 3600
_DEEP_EXAMPLES = 1200
SMALL_LATTICE = Lattice(46_000, (2.4, 1, 1))
DEEP_LATTICE = Lattice(128_000, (4, 1, 1))


def train_segmenter(
    examples: Sequence[PreparedExample],
    pyramids: Sequence[Sequence[Pyramid]],
    mirror: Mirror | None,
    effort: float,
    seed: int,
    start: Segmenter | Encoder | None,
    tick: Tick,
) -> Segmenter:
    """Learn from volumes. `pyramids` holds each case as scanned and softened.

    It goes on from the `start`: an earlier network, or the encoder for a new deep one.
    """
    random = np.random.default_rng([seed, 4, 0])
    if isinstance(start, Segmenter):
        model, rate = start, 0.5
    else:
        network, rate = new_unet(len(examples[0].masks), start, random), 1
        model = Segmenter(network, DEEP_LATTICE if start else SMALL_LATTICE, typical_extent(examples), None)
    deep = is_pretrained(model.network.layers[0])
    masks = [
        [Raster(np.pad(m.values, 1).view(np.uint8), m.origin - m.spacing, m.spacing) for m in e.masks]
        for e in examples
    ]
    sampler = _Sampler(pyramids, masks, model, mirror, deep, random)
    count = int((_DEEP_EXAMPLES if deep else _EXAMPLES) * effort)
    # Test-time augmentation gains the deep network too little for its time.
    network = train_unet(model.network, rate, sampler.sample, count, tick)
    return replace(model, network=network, mirror=None if deep else mirror)


class _Sampler:
    """Augmented examples: each a warped and shaded training case, often mixed with the one before."""

    def __init__(
        self,
        pyramids: Sequence[Sequence[Pyramid]],
        masks: Sequence[Sequence[Raster]],
        model: Segmenter,
        mirror: Mirror | None,
        deep: bool,
        random: np.random.Generator,
    ) -> None:
        self._pyramids, self._masks, self._extent, self._lattice = (
            pyramids,
            masks,
            model.extent,
            model.lattice,
        )
        self._mirror, self._deep, self._random = mirror, deep, random
        self._counts = model.lattice.counts(model.extent, model.network.layers)
        # A pretrained encoder needs less augmentation against overfitting.
        self._strength = 0.4 if deep else 1
        self._speckle = random.standard_normal(2 * prod(self._counts), np.float32)  # slow to draw afresh
        self._earlier = self._warped()

    def sample(self) -> tuple[Floats, Floats, Bools]:
        random, (other, other_masks, other_seen) = self._random, self._earlier
        self._earlier = field, masks, seen = self._warped()
        # Mixing two patients through a smooth random mask gives a shape that neither has.
        if random.random() < 0.7 * self._strength:
            mix = np.clip(self._noise(4) + 0.5, 0, 1)
            field, masks = field + mix * (other - field), masks + mix[..., None] * (other_masks - masks)
            seen = seen & (other_seen | (mix < 0.5))
        field = field + random.normal(0, 0.25 * self._strength) * other[::-1, ::-1]
        speckle = self._speckle[random.integers(field.size) :][: field.size].reshape(field.shape)
        noise = random.normal(0, 0.2 * self._strength) * speckle
        return self._lattice.inputs((field + noise) * seen), masks, seen[..., None]

    def _warped(self) -> tuple[Floats, Floats, Bools]:
        """Intensities, masks with the structure last, and the voxels that lie within the scan."""
        random, index = self._random, int(self._random.integers(len(self._masks)))
        pyramid = self._pyramids[index][int(random.random() < 1 / 3)]
        centre, sides = pyramid.box.mean(axis=0), np.ptp(pyramid.box, axis=0)
        signs = mirror_signs(random, 1, 3, self._mirror)[0]
        stretch = self._lattice.sides(sides, self._extent) * np.exp(
            random.normal(0, 0.12) + random.normal(0, 0.09, 3)
        )
        axes = ((stretch * signs)[:, None] * turns(random, 1, 3, 8)[0]).astype(np.float32)
        bends = np.stack([self._noise(5) for _ in range(3)]) * (0.05 / self._lattice.field)
        points = np.tensordot(axes.T, np.moveaxis(places(self._counts), -1, 0) + bends, 1)
        points += (centre + sides * random.normal(0, 0.08, 3)).astype(np.float32)[:, None, None, None]

        source, bounds, unit = self._source(pyramid)
        visible = field_of_view(random, pyramid.box)
        low, high = bounds if visible is None else np.clip(visible, *bounds)
        seen = np.all([(own > a) & (own < b) for own, a, b in zip(points, low, high, strict=True)], axis=0)
        masks = np.stack([interpolated(mask, points) for mask in self._masks[index]], axis=-1)
        if self._mirror and signs.min() < 0:
            masks = masks[..., list(self._mirror.partners)]
        field = interpolated(source, points) / np.float32(unit)
        gain = np.exp(random.normal(0, 0.2) + 0.15 * self._noise(4)) + random.normal(0, 0.08) * field
        field = gain * field + 0.25 * self._noise(4)
        if random.random() < 0.6:
            field += masks.max(axis=-1) * self._false_zone(points, centre, sides)
        return field, masks, seen

    def _source(self, pyramid: Pyramid) -> tuple[Raster, Floats, float]:
        """The voxels to sample, the box `(2, 3)` in which they hold, and the value that stands for one."""
        if self._deep:  # its voxels are finer than the pyramid's
            source = pyramid.unblurred()
            return source, source.bounds, 1
        source = pyramid.source(self._lattice.field * self._extent[-1] / self._counts[-1]).raster
        return source, source.bounds + source.spacing * [[1], [-1]], QUANTISATION

    def _false_zone(self, points: Floats, centre: Floats, sides: Floats) -> Floats:
        """At `points` `(3, ...)`: a brighter or darker core with a dark rim, within a box of `sides`."""
        random = self._random
        middle, radii = centre + sides * random.normal(0, 0.1, 3), sides * random.uniform(0.3, 0.5)
        axes = zip(points, middle.tolist(), radii.tolist(), strict=True)
        reach = np.sqrt(sum(((along - at) / radius) ** 2 for along, at, radius in axes))
        depth = (reach - 1 + 0.08 * self._noise(5)) * random.uniform(8, 20)
        rim = np.exp(-np.minimum(depth**2, 30))
        return random.normal(0, 0.6) * np.tanh(1.5 * depth) - abs(random.normal(0, 0.8)) * rim

    def _noise(self, knots: int) -> Floats:
        return smooth_noise(self._random, self._counts, knots)
