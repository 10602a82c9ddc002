"""Small pieces of the sentences that users read."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """Such as "1 scan" or "2 scans"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def first_few(words: Sequence[str], most: int = 5) -> str:
    """Such as "a, b", or "a, b, c, d, e and 2 more"."""
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def named_cases(names: Sequence[str], most: int = 5) -> str:
    """Such as "case a", or "cases a, b, c, d, e and 2 more"."""
    return f"case{'s' * (len(names) > 1)} {first_few(names, most)}"
