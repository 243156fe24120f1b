"""A reference interpreter and golden test oracle for tensor kernels.

The names in `__all__` are the public interface. Subpackages are private, and may change in any release.
"""

from opgold._calls import ConformanceError, Expectation, UnjudgedError, assert_conforms, evaluate, expect
from opgold._checks import check
from opgold.oracle.report import Report
from opgold.spec.errors import ArgumentError, DataError, DTypeError, OpError, ShapeError, UnknownOpError, UsageError

__all__ = [
    "ArgumentError",
    "ConformanceError",
    "DTypeError",
    "DataError",
    "Expectation",
    "OpError",
    "Report",
    "ShapeError",
    "UnjudgedError",
    "UnknownOpError",
    "UsageError",
    "assert_conforms",
    "check",
    "evaluate",
    "expect",
]
