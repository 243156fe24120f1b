"""Where in the user's code a trace is."""

import traceback
from collections.abc import Iterable
from types import FrameType

_LIBRARIES = {"opgold", "torch", "numpy", "_pytest", "pluggy", "contextlib", "functools", "copy"}


def users_line(frames: Iterable[tuple[FrameType, int]] | None = None) -> str:
    """The innermost line outside opgold and PyTorch, to end a message with. By default, of the current stack."""
    for frame, number in frames or traceback.walk_stack(None):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            (summary,) = traceback.StackSummary.extract([(frame, number)])
            return f"\n  at {summary.filename}:{number}, in {summary.name}" + f": {summary.line}" * bool(summary.line)
    return ""
