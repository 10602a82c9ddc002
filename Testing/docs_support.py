"""The examples in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert found
    return found


def run_python(page, changes=(), **names):
    """Run a page's Python and give its names. `changes` swap in a model of phantoms, or a short training."""
    code = "".join(blocks(page, "python"))
    for old, new in changes:
        assert old in code
        code = code.replace(old, new)
    exec(code, names)
    return names
