"""Time and peak memory of every feature, and of other tools on the same inputs. See docs/speed.md."""

import argparse
import compileall
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import speed_features as features
import speed_peers as peers
from speed_timing import HERE, Absent, Bench

QUICK = {
    "help": features.help_text,
    "segment": features.segment,
    "prostate": features.prostate,
    "commands": features.commands,
    "train-5": lambda bench: features.train(bench, 5),
    "panel": features.panel,
    "haralick": peers.haralick,
}
SLOW = {
    "segment-large": features.segment_large,
    "breast": features.breast,
    "train-50": lambda bench: features.train(bench, 50),
    "train-500": lambda bench: features.train(bench, 500),
    "train-prostate": features.train_prostate,
    "retrain": features.retrain,
    "batch": features.batch,
    "study": features.study,
    "taps": peers.taps,
    "menpofit": peers.menpofit,
}
ROWS = QUICK | SLOW


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"quick: {', '.join(QUICK)}; slow: {', '.join(SLOW)}; or all")
    parser.add_argument(
        "--repeats", type=int, default=3, help="runs of each short command; the median counts"
    )
    parser.add_argument("--folds", type=int, default=1, help="how many of the five folds `menpofit` runs")
    parser.add_argument("--study", type=Path, help="a whole prostate study in DICOM, for the row `study`")
    arguments = parser.parse_args()
    names = list(ROWS) if arguments.rows == ["all"] else arguments.rows or list(QUICK)
    if unknown := set(names) - ROWS.keys():
        parser.error(f"there is no row {', '.join(sorted(unknown))}")

    # pip compiles what it installs, but not a checkout.
    compileall.compile_dir(HERE.parent / "WeritasSegment", quiet=1)
    load = os.getloadavg()[0]
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, load {load:.1f}"
    )
    failed = []
    for name in names:
        print(
            f"\n### {name}\n\n| What | Wall, s | CPU, s | Peak, MB | Notes |\n|---|--:|--:|--:|---|",
            flush=True,
        )
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), arguments.repeats, arguments.folds, arguments.study)
            try:
                ROWS[name](bench)
            except Absent as reason:
                bench.show(f"absent: {reason}")
            except subprocess.CalledProcessError as error:
                failed.append(name)
                print(f"\nFAILED: {error.cmd}\n{error.stderr}")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
