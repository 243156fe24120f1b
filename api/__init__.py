"""A reference interpreter and golden test oracle for tensor kernels.

The names in `__all__` are the public interface. Subpackages are private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opgold._calls import Conformance, ConformanceError, Expectation, UnjudgedError, assert_conforms, evaluate, expect
from opgold._cases import Case, cases
from opgold._checks import check
from opgold._matches import assert_matches
from opgold._watch import watch
from opgold.oracle.reports.report import Report
from opgold.spec.errors import ArgumentError, DataError, DTypeError, OpError, ShapeError, UnknownOpError, UsageError

if TYPE_CHECKING:
    from opgold import burn, tenferro
    from opgold._backward import backward
    from opgold._program import Program
    from opgold._tensor.dispatch import tracing
    from opgold._tensor.tensor import QTensor, Tensor
    from opgold.oracle.programs.code import ProgramError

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

# Loaded on first use, since the handles read the whole spec.
_HOMES = {
    "Program": "_program",
    "ProgramError": "oracle.programs.code",
    "QTensor": "_tensor.tensor",
    "Tensor": "_tensor.tensor",
    "backward": "_backward",
    "tracing": "_tensor.dispatch",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"opgold.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"opgold.{name}")
    raise AttributeError(f"module 'opgold' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
