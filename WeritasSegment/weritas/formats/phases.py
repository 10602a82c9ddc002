"""Which volume of a dynamic series to take."""

from pathlib import Path

from weritas.errors import WeritasError


def chosen_phase(
    path: Path | str, count: int, phase: int | None, usual_phase: int | None
) -> tuple[int | None, tuple[str, ...]]:
    """The phase to read out of `count`, None if there is only one, and a note that says so.

    Phases look so unlike each other that none is ever guessed.
    """
    if count == 1:
        if phase:
            raise WeritasError(f"{path} holds a single volume, phase 0, so it has no phase {phase}.")
        return None, ()
    chosen = usual_phase if phase is None else phase
    if chosen is None or not 0 <= chosen < count:
        lacking = "" if chosen is None else f", and no phase {chosen}"
        raise WeritasError(
            f"{path} holds {count} volumes, such as the phases of a dynamic series{lacking}. "
            f"Choose one with --phase, from 0 to {count - 1}."
        )
    return chosen, (f"Phase {chosen} was used, of phases 0 to {count - 1}.",)
