"""Learning how a structure changes from slice to slice, and where it ends."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weritas.arrays import Floats
from weritas.locating.placement import Placement
from weritas.methods.contours.branches import Branch
from weritas.methods.contours.ends import End
from weritas.methods.contours.slice_model import SliceModel
from weritas.methods.contours.track import Track
from weritas.methods.contours.training_slices import Traced, held_slices, start_error
from weritas.parallel import Tick
from weritas.stepping import finish
from weritas.training_data.examples import PreparedExample

_HEIGHTS = 15
_END_CASES = 16
_END_DEPTHS = (0.2, 0.07, -0.07, -0.2)  # fractions of the length inside an end, at which slices are tried
_END_ERROR = 1.5  # an end is harder to locate than a side


def train_track(
    examples: Sequence[PreparedExample],
    traced: Traced,
    branch: Branch,
    sections: Sequence[SliceModel],
    box_error: float,
    effort: float,
    tick: Tick,
) -> Track:
    """`box_error` is the fraction of its size by which a start's box is usually off."""
    slices = traced.slices
    boxed, heights = np.array([one.boxed for one in slices]), np.array([one.height for one in slices])
    gaps = np.arange(_HEIGHTS)[:, None] + 0.5 - heights * _HEIGHTS
    weights = np.exp(2 * ((gaps**2).min(axis=1, keepdims=True) - gaps**2))
    means = np.tensordot(weights / weights.sum(axis=1, keepdims=True), boxed, 1)
    error = start_error(boxed - means[(heights * _HEIGHTS).astype(int)], box_error)

    spans = np.array([_span(example, traced.structure) for example in examples])
    boxes = np.array([example.box[:, 0] for example in examples])
    in_boxes = (spans - boxes[:, :1]) / np.diff(boxes)
    low, high = map(float, in_boxes.mean(axis=0))
    end_errors = np.hypot(in_boxes.std(axis=0), _END_ERROR * box_error) / (high - low)
    priors = End(0.0, 0.0, float(end_errors[0])), End(0.0, 0.0, float(end_errors[1]))
    track = Track(branch, tuple(sections), means, (low, high), traced.size, error, traced.landmarks, priors)

    count = min(len(examples), max(3, round(_END_CASES * effort)))
    tried = np.linspace(0, len(examples) - 1, count).round().astype(int)
    matches = np.empty((count, 2, len(_END_DEPTHS)))
    for row, case in enumerate(tried):
        matches[row] = _end_matches(track, examples[case], spans[case])
        tick(row / count)
    return replace(
        track,
        ends=(_with_discriminant(priors[0], matches[:, 0]), _with_discriminant(priors[1], matches[:, 1])),
    )


def _span(example: PreparedExample, structure: int) -> Floats:
    """`(2,)`: where along the slice axis the structure begins and ends, mm."""
    mask = example.masks[structure]
    return (held_slices(mask)[[0, -1]] + np.array([-0.5, 0.5])) * mask.spacing[0]


def _end_matches(track: Track, example: PreparedExample, span: Floats) -> Floats:
    """`[end, depth]`: the match of a fit near each end, less the middle slice's; NaN outside the scan."""
    view, placement = example.image.view, Placement(example.box.mean(axis=0), np.ptp(example.box, axis=0))

    def match(height: float) -> float:
        number = round((span[0] + height * (span[1] - span[0])) / view.spacing[0])
        within = span[0] < number * view.spacing[0] < span[1]
        if not 0 <= number < view.shape[0] or within != (0 < height < 1):
            return np.nan
        section = replace(track.section_at(height), refiner=None)
        return finish(
            section.fit(example.image.slice(number), track.guess_at(height, placement), near=True)
        ).match

    depths = np.array(_END_DEPTHS)
    return np.array([[match(height) for height in heights] for heights in (depths, 1 - depths)]) - match(0.5)


def _with_discriminant(end: End, matches: Floats) -> End:
    """The linear discriminant between the matches `[case, depth]` inside an end and those beyond it."""
    inside, beyond = (side[np.isfinite(side)] for side in np.split(matches, 2, axis=1))
    if min(len(inside), len(beyond)) < 2:
        return end
    slope = max(inside.mean() - beyond.mean(), 0) / ((inside.var(ddof=1) + beyond.var(ddof=1)) / 2 + 1e-3)
    # In a scan the reference is the best of several slices, so none can be asked to match better than it.
    return replace(end, threshold=float(min((inside.mean() + beyond.mean()) / 2, 0)), slope=float(slope))
