"""The `each` skeleton: threads take runs of positions."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from math import prod
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.core.arguments import Buffer, compiled_type, kind_of
from opgold.fast.core.device import Scalar
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.machine import pointers_do_not_overlap, uncounted
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.scalar.primitives import unravel
from opgold.spec.dtypes import Shape

# Bound by `specialise`.
FUNCTION: Any = None
APART: Any = None


@intrinsic
def _unwrapped(_: Any, position: Any) -> Any:
    """The same, known not to be negative. The test for an index from the end would keep a loop from vectorising."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        for index in cgutils.unpack_tuple(builder, values[0]) if isinstance(position, types.BaseTuple) else values:
            builder.assume(builder.icmp_signed(">=", index, index.type(0)))
        return values[0]

    return position(position), emit


@intrinsic
def _next_line(_: Any, position: Any, grid: Any) -> Any:
    """The first position of the next line along the last axis."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        indices, extents = (cgutils.unpack_tuple(builder, value) for value in values)
        zero, carry = indices[0].type(0), cgutils.true_bit
        indices[-1] = zero
        for axis in reversed(range(len(indices) - 1)):
            index = builder.add(indices[axis], builder.zext(carry, zero.type))
            carry = builder.icmp_signed("==", index, extents[axis])
            indices[axis] = builder.select(carry, zero, index)
        return context.make_tuple(builder, position, indices)

    return position(position, grid), emit


def _each_number(start: int, stop: int, _: int, given: Any) -> None:
    if APART:
        pointers_do_not_overlap()
    arguments = uncounted(given)
    for i in range(start, stop):
        FUNCTION(_unwrapped(i), *arguments)


def _each_tuple(start: int, stop: int, grid: Any, given: Any) -> None:
    if APART:
        pointers_do_not_overlap()
    arguments, first = uncounted(given), unravel(start, grid)
    while start < stop:
        n = min(grid[-1] - first[-1], stop - start)
        for i in range(first[-1], first[-1] + n):
            FUNCTION(_unwrapped(first[:-1] + (i,)), *arguments)  # noqa: RUF005
        start, first = start + n, _next_line(first, grid)


@cache
def _kernel(function: Scalar, kind: Any, apart: bool) -> Any:
    kinds = compiled_type(kind)
    template: Any = _each_number if kinds[0] == types.int64 else _each_tuple
    return kernel(template, *kinds, FUNCTION=function, APART=apart)


def _buffers(arguments: tuple[Any, ...]) -> Iterator[Buffer]:
    for argument in arguments:
        if isinstance(argument, Buffer):
            yield argument
        elif isinstance(argument, tuple):
            yield from _buffers(argument)


def _are_apart(arguments: tuple[Any, ...]) -> bool:
    """Whether no output overlaps another buffer. Loads can then move out of loops that store."""
    spans = [
        (x.tensor.address, x.tensor.address + x.tensor.size * x.tensor.itemsize, x.writable)
        for x in _buffers(arguments)
    ]
    return not any((a[2] or b[2]) and a[0] < b[1] and b[0] < a[1] for a, b in combinations(spans, 2))


def run(function: Scalar, grid: int | Shape, arguments: tuple[Any, ...], work: int) -> None:
    compiled = _kernel(function, kind_of((grid, arguments)), _are_apart(arguments))
    count = grid if isinstance(grid, int) else prod(grid)
    in_parallel(compiled, count, count * work, grid, arguments)
