"""Optional markers for programs whose steps or epochs vramscope does not find by itself.

They do nothing when the program is not traced.
"""

import ctypes
from typing import Callable

__all__ = ["epoch", "step"]


def _marker(symbol: str) -> Callable[[], object]:
    # PyDLL keeps the GIL, so that marking a step never lets another thread run.
    return getattr(ctypes.PyDLL(None), symbol, lambda: None)


_mark_step = _marker("vramscope_mark_step")
_mark_epoch = _marker("vramscope_mark_epoch")


def step() -> None:
    """Call once in each step, at its start or its end."""
    _mark_step()


def epoch() -> None:
    """Call once in each epoch, at its start or its end."""
    _mark_epoch()
