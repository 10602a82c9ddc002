"""A training whose shapes cannot represent its masks stops before anything slow is learned."""

from dataclasses import replace

import pytest
from weritas import Case, Labels, Structure, WeritasError
from weritas.phantoms import phantom
from weritas.training.train import train


def three_slices(seed):
    example = phantom(seed)
    masks = example.labels.masks.copy()
    first, *_, last = masks[0].any(axis=(1, 2)).nonzero()[0]
    masks[:, [n for n in range(masks.shape[1]) if n not in (first + 1, (first + last) // 2, last)]] = False
    return replace(example, labels=replace(example.labels, masks=masks))


def two_pieces(seed):
    example = phantom(seed, dimensions=2, pair=True)
    both = Labels(example.labels.masks.any(axis=0)[None], example.scan.grid, (Structure("gland", 1),))
    return replace(example, labels=both)


@pytest.mark.parametrize("method", ["cascade", "weritas"])
@pytest.mark.parametrize("example", [three_slices, two_pieces])
def test_masks_that_no_shape_matches_are_refused_early(example, method):
    def progress(task, done):
        assert not task.startswith("Learning")

    cases = [Case.of(str(seed), example(seed)) for seed in range(2)]
    with pytest.raises(WeritasError, match=r"cannot learn structure 'gland'.*Dice of only 0\.[0-6]"):
        train(cases, method=method, progress=progress)
