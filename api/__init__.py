"""A reference interpreter and golden test oracle for tensor kernels.

The names in `__all__` are the public interface. Subpackages are private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# It notes the time, so that a kernel which is edited from now on is loaded again.
from opgold.oracle.backends import importing as _importing  # noqa: F401
from opgold.spec.errors import ArgumentError, DataError, DTypeError, OpError, ShapeError, UnknownOpError, UsageError

if TYPE_CHECKING:
    from opgold import burn, tenferro
    from opgold._backward import backward
    from opgold._calls import (
        Conformance,
        ConformanceError,
        Expectation,
        UnjudgedError,
        assert_conforms,
        evaluate,
        expect,
    )
    from opgold._cases import Case, cases
    from opgold._checks import check
    from opgold._matches import assert_matches
    from opgold._program import Program
    from opgold._tensor.dispatch import tracing
    from opgold._tensor.tensor import QTensor, Tensor
    from opgold._watch import watch
    from opgold.oracle.programs.code import ProgramError
    from opgold.oracle.reports.report import Report

__all__ = [
    "ArgumentError",
    "Case",
    "Conformance",
    "ConformanceError",
    "DTypeError",
    "DataError",
    "Expectation",
    "OpError",
    "Program",
    "ProgramError",
    "QTensor",
    "Report",
    "ShapeError",
    "Tensor",
    "UnjudgedError",
    "UnknownOpError",
    "UsageError",
    "assert_conforms",
    "assert_matches",
    "backward",
    "burn",
    "cases",
    "check",
    "evaluate",
    "expect",
    "tenferro",
    "tracing",
    "watch",
]

# Each is loaded on first use, since a worker process needs none of them, and the handles read the whole spec.
_HOMES = {
    **dict.fromkeys(("Conformance", "ConformanceError", "Expectation", "UnjudgedError"), "_calls"),
    **dict.fromkeys(("assert_conforms", "evaluate", "expect"), "_calls"),
    **dict.fromkeys(("Case", "cases"), "_cases"),
    **dict.fromkeys(("QTensor", "Tensor"), "_tensor.tensor"),
    "Program": "_program",
    "ProgramError": "oracle.programs.code",
    "Report": "oracle.reports.report",
    "assert_matches": "_matches",
    "backward": "_backward",
    "check": "_checks",
    "tracing": "_tensor.dispatch",
    "watch": "_watch",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return globals().setdefault(name, getattr(import_module(f"opgold.{_HOMES[name]}"), name))
    if name in __all__:
        return import_module(f"opgold.{name}")
    raise AttributeError(f"module 'opgold' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
