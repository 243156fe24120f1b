"""The `each` skeleton: threads take runs of positions."""

from functools import cache
from math import prod
from typing import Any

from numba import types

from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.machine import uncounted
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.device import Scalar
from opgold.fast.scalar.primitives import unravel
from opgold.spec.dtypes import Shape

FUNCTION: Any = None  # Bound by `specialise`.


def _each_number(start: int, stop: int, _: int, given: Any) -> None:
    arguments = uncounted(given)
    for i in range(max(start, 0), stop):  # Known not to be negative, an index needs no wrapping.
        FUNCTION(i, *arguments)


def _each_tuple(start: int, stop: int, grid: Any, given: Any) -> None:
    arguments = uncounted(given)
    while start < stop:
        first = unravel(start, grid)
        n = min(grid[-1] - first[-1], stop - start)
        for i in range(max(first[-1], 0), first[-1] + n):
            FUNCTION(first[:-1] + (i,), *arguments)  # noqa: RUF005
        start += n


@cache
def _kernel(function: Scalar, kinds: Any) -> Any:
    template: Any = _each_number if kinds[0] == types.int64 else _each_tuple
    return kernel(template, types.intp, types.intp, *kinds, FUNCTION=function).get_overload(
        (types.intp, types.intp, *kinds)
    )


def run(function: Scalar, kinds: Any, grid: int | Shape, arrays: tuple[Any, ...], work: int) -> None:
    """`kinds` are the compiled types of the grid and the arrays."""
    count = grid if isinstance(grid, int) else prod(grid)
    in_parallel(_kernel(function, kinds), count, count * work, grid, arrays)
