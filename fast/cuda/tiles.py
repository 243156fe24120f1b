"""Multiply tiles of two matrices through shared memory. A block's threads form a square, and each owns a patch.

An operand is `(address, code, line stride, depth stride, lines)`, where a line is a row of the left matrix or a column
of the right one. Shared memory holds `SIDE` steps of depth at a time, each with its lines side by side.
"""

from functools import cache
from typing import Any, NamedTuple

from opgold.fast.cuda import access
from opgold.fast.cuda.access import Access, below, chosen, clamped, stepped
from opgold.fast.cuda.machine import (
    ALL,
    SIDE,
    barrier,
    each,
    flattened,
    helper,
    load_shared,
    store_shared,
    thread_index,
    transposed,
)
from opgold.fast.scalar.primitives import by_type, fma, scalar
from opgold.spec.dtypes import DType

QUAD = 4  # A thread's lines come in runs of this many, which it loads from shared memory at once.
SIDE_BITS = SIDE.bit_length() - 1

_plain_product = scalar(lambda a, b, total: total + a * b)
multiply_add = by_type(
    "multiply_add", float=scalar(lambda a, b, total: fma(a, b, total)), integer=_plain_product, complex=_plain_product
)


class Panel(NamedTuple):
    """A place in shared memory for one operand's tile."""

    access: Access
    span: int  # Lines for each thread.
    offset: int

    @property
    def lines(self) -> int:
        return self.span * SIDE

    @property
    def itemsize(self) -> int:
        return self.access.register.dtype.itemsize

    @property
    def pitch(self) -> int:
        """Bytes in a step of depth. The padding spreads a line over the banks."""
        return (self.lines + QUAD) * self.itemsize

    @property
    def end(self) -> int:
        return self.offset + SIDE * self.pitch

    @property
    def own_lines(self) -> tuple[int, ...]:
        """Those of the first thread. The next thread's are `QUAD` further."""
        return tuple(run * QUAD * SIDE + line for run in range(self.span // QUAD) for line in range(QUAD))


def operand_access(dtype: DType) -> Access:
    """A choice of dtype as the kernel runs would make it wait for each load."""
    return Access((dtype,)) if access.is_plain_float(dtype) else access.family(dtype)


@helper
def place_in_square() -> Any:
    return thread_index() >> SIDE_BITS, thread_index() & (SIDE - 1)


@helper
def _share_of(operand: Any) -> Any:
    """The first line and the step of depth that this thread fetches. Neighbours follow the smaller stride."""
    slow, fast = place_in_square()
    return (slow, fast) if abs(operand[3]) < abs(operand[2]) else (fast, slow)


@cache
def staging(panel: Panel) -> tuple[Any, Any]:
    """`fetch(operand, start, depth)` gives this thread's share of a tile, and `put(operand, share, left)` stages it."""
    read, turns, zero = access.reader(panel.access), tuple(range(panel.span)), panel.access.register.dtype.type(0)
    offset, pitch, itemsize = panel.offset, panel.pitch, panel.itemsize

    @helper
    def fetch(operand: Any, start: int, depth: int) -> Any:
        address, code, line_stride, depth_stride, count = operand
        line, step = _share_of(operand)
        lines = each(clamped, each(stepped, line, turns, SIDE), count)
        return read(each(stepped, address + min(start + step, depth - 1) * depth_stride, lines, line_stride), code)

    @helper
    def put(operand: Any, share: Any, left: int) -> None:
        line, step = _share_of(operand)
        targets = each(stepped, offset + step * pitch + line * itemsize, turns, SIDE * itemsize)
        store_shared(targets, each(chosen, step < left, share, zero), ALL)

    return fetch, put


@cache
def multiplier(left: Panel, right: Panel) -> Any:
    """`multiply(totals, shift)` adds the staged tiles' product. `shift` moves the left panel by some steps of depth."""
    quad, size = access.zeros(left.access.register, QUAD), left.itemsize
    left_runs, right_runs = (tuple(p.offset + line * size for line in p.own_lines[::QUAD]) for p in (left, right))
    left_pitch, right_pitch = left.pitch, right.pitch

    @helper
    def multiply(totals: Any, shift: int) -> Any:
        row, column = place_in_square()
        rows = each(stepped, left_runs, row * QUAD * size + shift * left_pitch, 1)
        columns = each(stepped, right_runs, column, QUAD * size)
        for step in range(SIDE):
            a = flattened(load_shared(each(stepped, rows, step, left_pitch), quad))
            b = flattened(load_shared(each(stepped, columns, step, right_pitch), quad))
            totals = each(multiply_add, a, (b,), totals)
        return totals

    return multiply


@cache
def product(left: Panel, right: Panel, adjust: Any) -> Any:
    """`run(a, b, depth, factor)` gives this thread's patch. Each element of `a` is first `adjust(element, factor)`."""
    (fetch_a, put_a), (fetch_b, put_b), multiply = staging(left), staging(right), multiplier(left, right)
    nothing = (access.zeros(left.access.register, right.span),) * left.span

    @helper
    def run(a: Any, b: Any, depth: int, factor: Any) -> Any:
        totals, start = nothing, 0
        if depth > 0:
            share_a, share_b = fetch_a(a, 0, depth), fetch_b(b, 0, depth)
            while start < depth:
                put_a(a, each(adjust, share_a, factor), depth - start)
                put_b(b, share_b, depth - start)
                barrier()
                start += SIDE
                if start < depth:  # The next tiles arrive while these are multiplied.
                    share_a, share_b = fetch_a(a, start, depth), fetch_b(b, start, depth)
                totals = multiply(totals, 0)
                barrier()
        return totals

    return run


@cache
def patch_writer(left: Panel, right: Panel, out: Access) -> Any:
    """`write(patch, address, code, row stride, column stride, rows, columns)`, for a tile with so many of each left."""
    write, own_rows, own_columns = access.writer(out, left.access.register), left.own_lines, right.own_lines

    @helper
    def write_patch(patch: Any, address: int, code: int, row_stride: int, stride: int, height: int, width: int) -> None:
        row, column = place_in_square()
        rows, columns = each(stepped, own_rows, row, QUAD), each(stepped, own_columns, column, QUAD)
        addresses = each(stepped, each(stepped, address, rows, row_stride), (columns,), stride)
        live = each(chosen, each(below, rows, height), (each(below, columns, width),), False)
        write(flattened(addresses), code, transposed((flattened(patch),)), flattened(live))

    return write_patch
