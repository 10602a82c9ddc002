"""Teaching each landmark's classifier to tell true points from near misses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from weritas.arrays import Array, Bools, Floats
from weritas.core.settings import Settings
from weritas.methods.contours.classifiers import Forest, Neighbours, Refiner, haar_round
from weritas.methods.contours.scorer_training import true_points
from weritas.methods.contours.training_slices import SampledSlice
from weritas.parallel import Tick
from weritas.shapes.shape import Shape

MISSES = 4
MISS_RANGE = (1.5, 4.0)  # pixels from the boundary
_KS = (3, 7, 15, 31, 63)
_QUERIES = 200
RADIUS = 3  # of the grid, pixels
_TREES = 24


def train_refiner(
    draws: Sequence[SampledSlice],
    template: Shape,
    pixel: float,
    kind: str,
    settings: Settings,
    random: np.random.Generator,
    tick: Tick,
) -> Refiner:
    """`kind` is "knn" or "forest"."""
    samples, true = _samples(draws, template, pixel, settings.as_written, random)
    classifier: Neighbours | Forest
    if kind == "knn":
        patients = np.repeat([draw.slice.patient for draw in draws], len(true) // len(draws))
        classifier = Neighbours(samples.astype(np.float16), true, _best_k(samples, true, patients, random))
    else:
        classifier = _forest(samples, true, max(4, round(_TREES * min(settings.effort, 1))), random, tick)
    return Refiner(pixel, RADIUS, settings.as_written, classifier)


def _samples(
    draws: Sequence[SampledSlice],
    template: Shape,
    pixel: float,
    paper_mode: bool,
    random: np.random.Generator,
) -> tuple[Floats, Bools]:
    """Haar features `(n, samples, features)`, draw by draw, and which samples are true points."""
    samples = []
    for draw in draws:
        shape, spacing = template.at(draw.slice.points), pixel * draw.zoom
        hits = true_points(shape, spacing, paper_mode)
        away = random.uniform(*MISS_RANGE, (len(hits), MISSES, 1)) * np.resize([-1, 1], (MISSES, 1))
        misses = (
            hits[:, random.integers(hits.shape[1], size=MISSES)] + away * (shape.normals() * spacing)[:, None]
        )
        places = np.concatenate([hits, misses], axis=1)
        _, features = haar_round(
            draw.slice.image, places.reshape(-1, 2), spacing, np.zeros((1, 2), int), paper_mode
        )
        samples.append(features.reshape(*places.shape[:2], -1))
    return np.concatenate(samples, axis=1), np.tile(np.arange(places.shape[1]) < hits.shape[1], len(draws))


def _best_k(samples: Floats, true: Bools, patients: Array, random: np.random.Generator) -> int:
    """The k whose votes, from other patients only, have the least squared error."""
    asked = random.permutation(len(true))[:_QUERIES]
    same = patients[asked, None] == patients
    fewest = np.count_nonzero(~same, axis=1).min()
    ks = np.array([k for k in _KS if k <= fewest] or _KS[:1])
    errors = np.zeros(len(ks))
    for features in samples:
        distances = (features**2).sum(axis=1) / 2 - features[asked] @ features.T
        ranked = true[np.argsort(np.where(same, np.inf, distances), axis=1)[:, : ks[-1]]]
        errors += ((ranked.cumsum(axis=1)[:, ks - 1] / ks - true[asked, None]) ** 2).sum(axis=0)
    return int(ks[errors.argmin()])


def _forest(samples: Floats, true: Bools, trees: int, random: np.random.Generator, tick: Tick) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    forests = []
    for landmark, features in enumerate(samples):
        forest = RandomForestClassifier(
            trees, max_depth=10, min_samples_leaf=5, random_state=random.integers(2**31)
        )
        forests.append(forest.fit(features, true))
        tick(landmark / len(samples))
    return as_arrays(forests)


def as_arrays(forests: Sequence[Any]) -> Forest:
    """scikit-learn's forests, one for each landmark, in a form that needs numpy alone."""
    grown = [estimator.tree_ for forest in forests for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
    children = []
    for root, tree in zip(roots, grown, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
    return Forest(
        roots.reshape(len(forests), -1).astype(np.int32),
        np.concatenate(children).astype(np.int32),
        np.concatenate([np.maximum(tree.feature, 0) for tree in grown]).astype(np.uint8),
        np.concatenate([tree.threshold for tree in grown]).astype(np.float32),
        np.concatenate([tree.value[:, 0, 1] for tree in grown]).astype(np.float32),
    )
