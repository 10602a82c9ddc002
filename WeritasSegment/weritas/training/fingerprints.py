"""Telling whether a case is one that a model has learned from, without naming it."""

import hashlib
from collections.abc import Iterable

import numpy as np

from weritas.arrays import Array
from weritas.core.card import Card
from weritas.core.cases import Example
from weritas.geometry.view import View

_DIGITS = 12


def scan_digest(upright: Array) -> bytes:
    """Of which voxels are brighter than their neighbours. A change of format or intensity scale keeps it."""
    return hashlib.sha256(np.packbits(upright[..., 1:] > upright[..., :-1]).tobytes()).digest()


def fingerprint(example: Example) -> str:
    """A short one-way digest of a case's voxels, voxel size, masks and landmarks.

    It does not depend on the case's name, its files' format, or the order of their axes.
    """
    view = View.of(example.scan.grid)
    digest = hashlib.sha256(scan_digest(view.upright(example.scan.voxels)) + _rounded(view.spacing))
    labels = example.as_drawn or example.labels
    for structure, mask in zip(labels.structures, labels.masks, strict=True):
        digest.update(structure.name.casefold().encode() + np.packbits(view.upright(mask)).tobytes())
    for outline in sorted(repr((own.structure, own.names, _rounded(own.points))) for own in example.outlines):
        digest.update(outline.encode())
    return digest.hexdigest()[:_DIGITS]


def only_added(card: Card, fingerprints: Iterable[str]) -> bool:
    """Whether these cases are all of a model's, unchanged, and more. Never, if it has no fingerprints."""
    return bool(card.fingerprints) and set(card.fingerprints) < set(fingerprints)


def _rounded(lengths: Array) -> bytes:
    """Files keep lengths to different precisions. The odd step puts no usual length on a rounding edge."""
    return np.rint(np.asarray(lengths) / 0.00737).astype("<i8").tobytes()
