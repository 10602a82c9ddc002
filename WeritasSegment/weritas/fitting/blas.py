"""A fit's matrix products are small. BLAS threads gain nothing on them, and slow a busy computer tenfold."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_LOCK, _LIMIT = Lock(), ExitStack()
_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit belongs to the whole process, so the last of any threads to leave lifts it."""
    global _holders
    with _LOCK:
        if not _holders and (controller := _controller()):
            _LIMIT.enter_context(controller.limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _LOCK:
            _holders -= 1
            if not _holders:
                _LIMIT.close()


@cache
def _controller() -> Any:
    """None in a Slicer that has never trained, and so lacks the library."""
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return None
    return ThreadpoolController()
