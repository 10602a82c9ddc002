"""A documented import, whose code is in `weritas.batch.jobs`."""

from weritas.batch.jobs import Job

__all__ = ["Job"]
