"""The work of `weritas inspect`."""

import shutil
import textwrap
from dataclasses import asdict
from pathlib import Path

from weritas.cli.terminal import say, say_json
from weritas.core.card import Card
from weritas.describe import describe
from weritas.formats.markups import write_markups
from weritas.formats.results import check_output, format_of
from weritas.model_file.archive import load_model, model_hash


def run(model: str, *, as_json: bool, landmarks: Path | None = None, force: bool = False) -> None:
    # Loading it all, and not just its card, finds a damaged model now and not at its first use.
    loaded = load_model(model)
    card = loaded.card
    if landmarks:
        format_of(landmarks, "landmarks")
        check_output(landmarks, force=force)
        write_markups(loaded.mean_landmarks(), landmarks)
    if as_json:
        say_json({**asdict(card), "hash": model_hash(model)})
    else:
        say_card(card, ("Hash", model_hash(model)))


def say_card(card: Card, *more: tuple[str, str]) -> None:
    lines = [*describe(card), *more]
    indent = max(len(heading) for heading, _ in lines) + 2
    width = max(shutil.get_terminal_size((110, 24)).columns, indent + 66)
    for heading, text in lines:
        wrapped = textwrap.wrap(text, width - indent, break_long_words=False, break_on_hyphens=False)
        say(heading.ljust(indent) + f"\n{' ' * indent}".join(wrapped))
