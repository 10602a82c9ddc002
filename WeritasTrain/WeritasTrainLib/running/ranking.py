"""Both ends of ranking a folder's scans in a child process."""

import json
from dataclasses import astuple
from pathlib import Path
from typing import Any

from weritas.batch import RankedScan, rank_scans

from WeritasTrainLib.running.child import JOB, ChildRun, emit, reporting_the_end


class RankingRun(ChildRun):
    """The arguments are those of `weritas.rank_scans`, and `ranked` is its answer once there is one."""

    def __init__(self, scans: Path, model: str, outlined: Path, series: str) -> None:
        self.ranked: list[RankedScan] | None = None
        super().__init__(__name__, json.dumps({"model": model, "series": series}), [scans, outlined])

    def _handle(self, event: dict[str, Any]) -> None:
        if "ranked" in event:
            self.ranked = [RankedScan(Path(path), *rest) for path, *rest in event["ranked"]]


def main(scratch: Path, scans: Path, outlined: Path) -> None:
    with reporting_the_end(scratch):
        job = json.loads((scratch / JOB).read_text(encoding="utf-8"))
        emit(scratch, ranked=[astuple(scan) for scan in rank_scans(scans, outlined=outlined, **job)])
