"""A documented import, whose code is in `weritas.batch.run`."""

from weritas.batch.run import run_batch

__all__ = ["run_batch"]
