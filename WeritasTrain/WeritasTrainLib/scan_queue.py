"""A folder's scans that wait for their outlines, in the order in which to take them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from weritas.batch import Input, RankedScan


def name_of(scan: Input) -> str:
    """As in a `RankedScan`."""
    return str(scan.named_as)


@dataclass
class ScanQueue:
    """Scans go by their `name_of`.

    Attributes:
        scans: in the folder's order, which holds until there is a ranking.
        ranked: those that the training set lacks, from the least sure.
        put_off: those that the user skipped. They come again after all others.
        unreadable: those that will not be tried again.
    """

    scans: list[Input] = field(default_factory=list)
    ranked: list[RankedScan] | None = None
    put_off: list[str] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)

    def waiting(self, done: Collection[str]) -> list[Input]:
        """The next first."""
        by_name, gone = {name_of(scan): scan for scan in self.scans}, {*done, *self.unreadable}
        names = by_name if self.ranked is None else [scan.name for scan in self.ranked]
        left = [name for name in names if name in by_name and name not in gone]
        places = {name: place for place, name in enumerate(self.put_off)}
        return [by_name[name] for name in sorted(left, key=lambda name: places.get(name, -1))]

    def is_least_sure(self, scan: Input) -> bool:
        """Whether it is the ranking that puts a scan first."""
        judged = {own.name for own in self.ranked or () if own.confidence is not None}
        return name_of(scan) in judged - {*self.put_off}
