"""Which cases a network learns from at a time, and for how long, whether they are few or many."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from weritas.arrays import Ints
from weritas.geometry.raster import Raster
from weritas.parallel import Tick
from weritas.training_data.augmentation import with_softened
from weritas.training_data.examples import PreparedExample

Source = TypeVar("Source")
MOST_HELD = 128
_SOFTENED = 1 / 3
_FULL_LENGTH_CASES = 40
_LEAST_LENGTH = 0.55


def training_length(examples: Sequence[PreparedExample]) -> float:
    """As a fraction of the usual. A network soon knows all that a few volumes can teach it."""
    if examples[0].box.shape[1] == 2:
        return 1
    cases = len({example.name for example in examples})
    return float(np.clip((cases / _FULL_LENGTH_CASES) ** 0.3, _LEAST_LENGTH, 1))


class Rota(Generic[Source]):
    """Holds what a sampler reads for a limited number of cases, which take equal turns as training goes on.

    Args:
        size: of a typical organ, mm.
        make: a source, from a case and its image as scanned or softened. It is called when one is needed.
    """

    def __init__(
        self,
        examples: Sequence[PreparedExample],
        size: float,
        make: Callable[[PreparedExample, Raster], Source],
        random: np.random.Generator,
    ) -> None:
        self._examples, self._size, self._make, self._random = examples, size, make, random
        self._order = random.permutation(len(examples))
        self._sources: dict[tuple[int, bool], Source] = {}
        self.on_duty: Ints = self._order[:MOST_HELD]

    def source(self, case: int) -> Source:
        """Of one of the cases `on_duty`; now and then softened."""
        example, softened = self._examples[case], self._random.random() < _SOFTENED
        if (case, softened) not in self._sources:
            image = example.image.raster
            image = with_softened(image, self._size)[1] if softened else image
            self._sources[case, softened] = self._make(example, image)
        return self._sources[case, softened]

    def following(self, tick: Tick) -> Tick:
        """The training's `tick`, which also moves the rota on."""

        def moved_on(done: float) -> None:
            self.on_duty = np.roll(self._order, -int(done * len(self._order)))[:MOST_HELD]
            staying = set(self.on_duty.tolist())
            self._sources = {key: own for key, own in self._sources.items() if key[0] in staying}
            tick(done)

        return moved_on if len(self._order) > MOST_HELD else tick
