"""Teaching the interior segmenter, from the cases that have inner structures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import expit

from weritas.arrays import Floats
from weritas.core.labels import ancestors
from weritas.features.patches import centred, lattice
from weritas.geometry.raster import Raster
from weritas.interiors.segmenter import InteriorSegmenter, as_volume, as_volume_box
from weritas.nn.architectures import Encoder, is_pretrained, new_slice_unet
from weritas.nn.training import train_unet
from weritas.parallel import Tick
from weritas.training_data.augmentation import smooth_noise, turns, with_softened
from weritas.training_data.examples import PreparedExample, typical_extent
from weritas.training_data.interpolation import interpolated
from weritas.training_data.survey import Survey

_EXAMPLES = 1000
_FEWEST_EXAMPLES = 240
_FIELD = 1.35
_SLICES = 13
_SLICES_PER_EXAMPLE = 6
_BLOCK = 16  # pixels that the network's coarsest layer takes as one
_MOST_PIXELS = 96
_MARGIN = 0.055  # of the organ's size: how far beyond its wall the nearest inner structure is learned
_ENCODER_RATE = 0.05


def train_interior(
    examples: Sequence[PreparedExample],
    survey: Survey,
    mirrors: bool,
    effort: float,
    seed: int,
    start: InteriorSegmenter | Encoder | None,
    tick: Tick,
) -> InteriorSegmenter:
    """Learn the `survey`'s inner structures. The `start` is an earlier segmenter, or a pretrained encoder.

    `mirrors`: whether each structure is its own image under a flip of the columns.
    """
    random = np.random.default_rng([seed, 5])
    examples = [example for example in examples if any(mask.values.any() for mask in example.inner)]
    model = start if isinstance(start, InteriorSegmenter) else _new(examples, survey, start, random)
    cases = [_InteriorCase.of(example, survey, model) for example in examples]
    count = int(max(_EXAMPLES * effort, _FEWEST_EXAMPLES))
    rate = 0.5 if start is model else 1
    network = train_unet(
        model.network, rate, lambda: _sample(cases, model, mirrors, random), count, tick, _ENCODER_RATE
    )
    # The deep network gains too little from a second pass for its time.
    return replace(model, network=network, flips=mirrors and not is_pretrained(network.layers[0]))


def _new(
    examples: Sequence[PreparedExample], survey: Survey, encoder: Encoder | None, random: np.random.Generator
) -> InteriorSegmenter:
    structures = tuple(n for n, own in enumerate(survey.inner, len(survey.structures)) if not own.remainder)
    extent, scales = typical_extent(examples), survey.scales
    needed = _FIELD * extent[-2:] / (0.65 * max(scales.pixel, scales.detail))
    rows, columns = np.clip(np.ceil(needed / _BLOCK) * _BLOCK, 2 * _BLOCK, _MOST_PIXELS).astype(int).tolist()
    network = new_slice_unet(len(structures), encoder, random)
    sliver = min(scales.size / 40, survey.remainder_thickness)
    return InteriorSegmenter(network, structures, (rows, columns), _FIELD, _SLICES, False, sliver)


@dataclass(frozen=True, eq=False)
class _InteriorCase:
    """One case as a volume, in view coordinates.

    Attributes:
        images: as scanned and softened.
        box: `(2, 3)`, round the organ.
        organ: 1 inside the outer structures.
        targets, weights: for each output. The weight is 1 in and near its parent, if it was annotated.
    """

    images: tuple[Raster, ...]
    box: Floats
    organ: Raster
    targets: tuple[Raster, ...]
    weights: tuple[Raster, ...]

    @classmethod
    def of(cls, example: PreparedExample, survey: Survey, model: InteriorSegmenter) -> "_InteriorCase":
        first, size = example.masks[0], survey.scales.size
        margin = _MARGIN * size
        padding = np.ceil(margin / first.spacing).astype(int) + 1
        masks = [np.pad(own.values, padding[:, None]) for own in (*example.masks, *example.inner)]

        def raster(values: Floats) -> Raster:
            origin = first.origin - padding * first.spacing
            return as_volume(Raster(values.astype(np.float32), origin, first.spacing))

        targets, weights = [], []
        for index in model.structures:
            outermost = ancestors(survey.all_structures, index)[-1]
            distance, nearest = ndimage.distance_transform_edt(~masks[outermost], first.spacing, True, True)
            targets.append(raster(masks[index][tuple(nearest)]))
            weights.append(raster((distance <= margin) & masks[index].any()))
        reach = example.box + np.ptp(example.box, axis=0) * [[-0.6], [0.6]]
        image = example.image.raster
        images = with_softened(image.resampled(image.spacing, np.clip(reach, *image.bounds)), size)
        return cls(
            tuple(as_volume(replace(own, values=own.values.astype(np.float32))) for own in images),
            as_volume_box(example.box),
            raster(np.logical_or.reduce(masks[: len(example.masks)])),
            tuple(targets),
            tuple(weights),
        )


def _sample(
    cases: Sequence[_InteriorCase], model: InteriorSegmenter, mirrors: bool, random: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """A few slices of a warped and shaded case: the network's inputs, and the targets and their weights."""
    case = cases[int(random.integers(len(cases)))]
    image = case.images[int(random.random() < 0.35)]
    centre, sides, thickness = case.box.mean(axis=0), np.ptp(case.box, axis=0), image.spacing[0]
    count = _SLICES_PER_EXAMPLE if len(image.values) > 1 else 3
    stride = max(round(sides[0] / model.slices / thickness * np.exp(random.normal(0, 0.2))), 1)
    middle = np.rint(random.uniform(*case.box[:, 0]) / thickness)
    levels = (middle + (np.arange(count) - (count - random.integers(2)) // 2) * stride) * thickness

    within = _warped_pixels(model, mirrors, random) * sides[1:] + centre[1:]
    points = np.stack(
        np.broadcast_arrays(levels[:, None, None], *np.moveaxis(within, -1, 0)), dtype=np.float32
    )
    low, high = image.bounds[..., None, None, None]
    seen, read = ((points > low) & (points < high)).all(axis=0), partial(interpolated, points=points)
    targets, weights = (np.stack([*map(read, group)], -1) for group in (case.targets, case.weights))
    intensities = _shaded(read(image), read(case.organ), targets, random) * seen
    heights = (levels - centre[0]) / sides[0] + random.normal(0, 0.05)
    return model.inputs(intensities, heights), targets, weights * seen[..., None]


def _warped_pixels(model: InteriorSegmenter, mirrors: bool, random: np.random.Generator) -> Floats:
    """`[row, column, 2]`: where each pixel is read, from the organ's middle, in sides of its box."""
    axes = [centred(count, model.field / count) for count in model.pixels]
    places = lattice(*axes).reshape(*model.pixels, 2)
    places += 0.04 * np.stack([smooth_noise(random, model.pixels, 5) for _ in axes], axis=-1)
    stretch = np.exp(random.normal(0, 0.07, 2)) * (1, random.choice([-1, 1]) if mirrors else 1)
    return places * stretch @ turns(random, 1, 2, 7)[0] + random.normal(0, 0.04, 2)


def _shaded(intensities: Floats, organ: Floats, targets: Floats, random: np.random.Generator) -> Floats:
    """With other contrast and noise, each part brighter or darker, and patches such as disease leaves."""

    def noise(knots: int) -> Floats:
        return smooth_noise(random, intensities.shape, knots)

    gain = np.exp(random.normal(0, 0.2) + 0.15 * noise(4)) + random.normal(0, 0.08) * intensities
    rest = 1 - targets.max(axis=-1)
    patches = random.normal(0, 0.35) - abs(random.normal(0, 0.9)) * expit(4 * noise(7) - 4)
    parts = rest * patches + targets @ (0.25 * random.standard_normal(targets.shape[-1:], np.float32))
    speckle = random.normal(0, 0.15) * random.standard_normal(intensities.shape, np.float32)
    return gain * intensities + 0.25 * noise(4) + organ * parts + speckle
