"""Training the U-Nets."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.features.patches import QUANTISATION
from weritas.features.prepared import Scales
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster
from weritas.methods.cascade.segmenter import Lattice, Segmenter, places
from weritas.nn.architectures import Encoder, is_pretrained, new_unet
from weritas.nn.training import train_unet
from weritas.parallel import Tick
from weritas.training_data.augmentation import field_of_view, mirror_signs, smooth_noise, turns
from weritas.training_data.examples import PreparedExample, typical_extent
from weritas.training_data.interpolation import interpolated
from weritas.training_data.rota import Rota, training_length

LEAST_EFFORT = 0.5  # below which a new network would only mislead
_VOXELS_SEEN = 78_000_000  # by the small network, whose time then is the same for any lattice
_DEEP_EXAMPLES = 1200
SMALL_LATTICE = Lattice(46_000, (2.4, 1, 1))
DEEP_LATTICE = Lattice(128_000, (4, 1, 1))
_FEWEST_VOXELS = 24_000
_VOXELS_PER_THINNESS = 3000
_SOURCE_PIXEL = 0.75  # of the lattice's; interpolation blurs it further
_MARGIN = 0.7  # of the box's mean side


def train_segmenter(
    examples: Sequence[PreparedExample],
    scales: Scales,
    mirror: Mirror | None,
    effort: float,
    seed: int,
    start: Segmenter | Encoder | None,
    tick: Tick,
) -> Segmenter:
    """Learn from volumes. The `start` is an earlier network, or the encoder for a new deep one."""
    random = np.random.default_rng([seed, 4, 0])
    if isinstance(start, Segmenter):
        model, rate = start, 0.5
    else:
        network, rate = new_unet(len(examples[0].masks), start, random), 1
        model = Segmenter(
            network, DEEP_LATTICE if start else _small_lattice(scales), typical_extent(examples), None
        )
    deep = is_pretrained(model.network.layers[0])
    sampler = _Sampler(examples, scales.size, model, mirror, deep, random)
    count = _DEEP_EXAMPLES if deep else _VOXELS_SEEN / sampler.voxels * training_length(examples)
    network = train_unet(
        model.network, rate, sampler.sample, int(count * effort), sampler.rota.following(tick)
    )
    # Test-time augmentation gains the deep network too little for its time.
    return replace(model, network=network, mirror=None if deep else mirror)


def _small_lattice(scales: Scales) -> Lattice:
    """A thick organ is learned as well, and sooner, from coarser voxels: the patches find its exact edge."""
    wanted = round(_VOXELS_PER_THINNESS * scales.size / scales.thickness)
    return replace(SMALL_LATTICE, voxels=min(max(wanted, _FEWEST_VOXELS), SMALL_LATTICE.voxels))


class _Sampler:
    """Augmented examples: each a warped and shaded training case, often mixed with the one before."""

    def __init__(
        self,
        examples: Sequence[PreparedExample],
        size: float,
        model: Segmenter,
        mirror: Mirror | None,
        deep: bool,
        random: np.random.Generator,
    ) -> None:
        self._extent, self._lattice = model.extent, model.lattice
        self._mirror, self._random = mirror, random
        self._counts = model.lattice.counts(model.extent, model.network.layers)
        self.voxels, self.rota = prod(self._counts), Rota(examples, size, self._source, random)
        # A pretrained encoder needs less augmentation against overfitting.
        self._strength = 0.4 if deep else 1
        self._speckle = random.standard_normal(2 * self.voxels, np.float32)  # slow to draw afresh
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
        random = self._random
        box, image, truths = self.rota.source(random.choice(self.rota.on_duty))
        centre, sides = box.mean(axis=0), np.ptp(box, axis=0)
        signs = mirror_signs(random, 1, 3, self._mirror)[0]
        stretch = self._lattice.sides(sides, self._extent) * np.exp(
            random.normal(0, 0.12) + random.normal(0, 0.09, 3)
        )
        axes = ((stretch * signs)[:, None] * turns(random, 1, 3, 8)[0]).astype(np.float32)
        bends = np.stack([self._noise(5) for _ in range(3)]) * (0.05 / self._lattice.field)
        points = np.tensordot(axes.T, np.moveaxis(places(self._counts), -1, 0) + bends, 1)
        points += (centre + sides * random.normal(0, 0.08, 3)).astype(np.float32)[:, None, None, None]

        visible = field_of_view(random, box)
        low, high = (image.bounds if visible is None else np.clip(visible, *image.bounds)).tolist()
        seen = np.all([(own > a) & (own < b) for own, a, b in zip(points, low, high, strict=True)], axis=0)
        masks = np.stack([interpolated(mask, points) for mask in truths], axis=-1)
        if self._mirror and signs.min() < 0:
            masks = masks[..., list(self._mirror.partners)]
        field = interpolated(image, points) / QUANTISATION
        gain = np.exp(random.normal(0, 0.2) + 0.15 * self._noise(4)) + random.normal(0, 0.08) * field
        field = gain * field + 0.25 * self._noise(4)
        if random.random() < 0.6:
            field += masks.max(axis=-1) * self._false_zone(points, centre, sides)
        return field, masks, seen

    def _source(self, example: PreparedExample, image: Raster) -> tuple[Floats, Raster, list[Raster]]:
        """The box `(2, 3)`, the image round it as bytes, and the masks with a border."""
        around = example.box + _MARGIN * np.ptp(example.box, axis=0).mean() * np.array([[-1], [1]])
        spacing = np.maximum(_SOURCE_PIXEL * self._lattice.field * self._extent / self._counts, image.spacing)
        part = image.resampled(spacing, np.clip(around, *image.bounds))
        masks = [Raster(np.pad(m.values, 1), m.origin - m.spacing, m.spacing) for m in example.masks]
        return example.box, replace(part, values=np.rint(part.values * QUANTISATION).astype(np.int8)), masks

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
