"""The arguments that the benchmarks on real scans share."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection
from pathlib import Path


def parser_with_data(description: str | None, rows: Collection[str] = ()) -> ArgumentParser:
    """It takes `--data`, and if there are `rows`, the names of those to run."""

    def row(name: str) -> str:
        if name not in rows:
            raise ArgumentTypeError(f"There is no row {name}. The rows are {', '.join(rows)}.")
        return name

    parser = ArgumentParser(description=description)
    if rows:
        parser.add_argument("rows", nargs="*", type=row, default=[*rows], help=f"default: {', '.join(rows)}")
    parser.add_argument(
        "--data", type=_folder, default=os.environ.get("WERITAS_DATA", ""), help="or set WERITAS_DATA"
    )
    return parser


def _folder(name: str) -> Path:
    if not (name and Path(name).is_dir()):
        raise ArgumentTypeError("Give the folder of datasets with --data, or set WERITAS_DATA.")
    return Path(name)
