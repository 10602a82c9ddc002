"""What a training is asked for, beside its cases."""

from dataclasses import dataclass, replace

from weritas.core.settings import Settings
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.methods.registry import METHODS, Method, method_named
from weritas.progress import Progress, part, silent
from weritas.wording import listed


@dataclass(frozen=True, eq=False)
class Request:
    """The options of `weritas.train`. Those that no cases could meet are refused at once."""

    method: str | None = None
    settings: Settings = Settings()
    seed: int = 0
    jobs: int | None = None
    earlier: Model | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        takes = self.chosen.settings
        if self.seed < 0:
            raise WeritasError(f"The seed must be 0 or more, not {self.seed}.")
        if self.settings.pretrained and "pretrained" not in takes:
            able = [own.name for own in METHODS.values() if "pretrained" in own.settings]
            raise WeritasError(f"A pretrained network needs the method {listed(able)}.")

    @property
    def chosen(self) -> Method:
        return method_named(self.method)

    def part(self, start: float, end: float) -> "Request":
        """For work that takes the progress from one fraction to another."""
        return replace(self, progress=part(self.progress, start, end))
