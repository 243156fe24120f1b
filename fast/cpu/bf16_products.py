"""bf16 products on AVX-512's instruction for pairs of them, which has twice the rate of f32.

It flushes subnormals. So the factors are searched first, and it is used only if they are all large enough for no
product or sum to be one. Otherwise the microkernel takes each pair apart.
"""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from opgold.fast.algorithms.windows import windows_of
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor, dense_strides
from opgold.fast.cpu import panels, spreading
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.counted_loops import smaller, stepping
from opgold.fast.cpu.machine import call, has_feature
from opgold.fast.cpu.packing import paired_lanes
from opgold.fast.cpu.routines import lanes_of, moved, pointer, read_stored, routine, write
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import INT, LONG, call_intrinsic
from opgold.spec.dtypes import BF16, DTYPES, F32
from opgold.spec.windows import Slide

FEWEST_PRODUCTS = 1 << 19
FEWEST_ROWS = 9  # With fewer, a thin product is quicker.
SMALLEST = (127 - 56) << 7  # The code of 2^−56. With 8 significant bits, every product is then a multiple of 2^−126.
PARTS = 32  # Of the search.


def _mark_tiny(builder: Any, mark: Any, source: Any, count: Any) -> None:
    """A routine. Doubling a code drops its sign, and taking 1 away then makes a zero the largest."""
    codes, source = ir.VectorType(ir.IntType(16), 2 * lanes_of(F32)), pointer(builder, source, BF16)
    lowest, whole = cgutils.alloca_once_value(builder, codes(-1)), builder.and_(count, LONG(-codes.count))

    def take(first: Any, width: Any) -> None:
        doubled = builder.shl(read_stored(builder, moved(builder, source, first), codes.count, width), codes(1))
        ranks = builder.sub(doubled, codes(1))
        builder.store(call_intrinsic(builder, f"umin.v{codes.count}i16", codes, ranks, builder.load(lowest)), lowest)

    with stepping(builder, LONG(0), whole, codes.count) as first:
        take(first, None)
    with builder.if_then(builder.icmp_signed("<", whole, count)):
        take(whole, builder.sub(count, whole))
    are_tiny = builder.bitcast(builder.icmp_unsigned("<", builder.load(lowest), codes(2 * SMALLEST - 1)), INT)
    found = builder.zext(builder.icmp_unsigned("!=", are_tiny, INT(0)), ir.IntType(8))
    builder.store(found, builder.inttoptr(mark, cgutils.voidptr_t))


def _search(start: int, stop: int, mark_tiny: int, marks: int, blocks: Any) -> None:
    for part in range(start, stop):
        for place, (address, size) in enumerate(blocks):
            first, end = size * part // PARTS & -32, size * (part + 1) // PARTS & -32 if part + 1 < PARTS else size
            call(mark_tiny, (marks + len(blocks) * part + place, address + 2 * first, end - first))


def _join_lines(builder: Any, target: Any, source: Any, pairs: Any, width: Any, has_second: Any) -> None:
    """A routine: each two lines of the source become one of pairs. Without a second line, zeros stand in."""
    lanes, target, source = lanes_of(F32), pointer(builder, target, F32), pointer(builder, source, BF16)
    with stepping(builder, LONG(0), pairs, 1) as pair, stepping(builder, LONG(0), width, lanes) as j:
        done = builder.mul(pair, width)
        first, rest = moved(builder, source, done, done, j), smaller(builder, builder.sub(width, j), LONG(lanes))
        low = read_stored(builder, first, lanes, rest)
        high = read_stored(builder, moved(builder, first, width), lanes, builder.mul(rest, has_second))
        write(builder, F32, paired_lanes(builder, low, high), moved(builder, target, done, j), rest)


def _join(start: int, stop: int, join_lines: int, target: int, source: int, depth: int, width: int) -> None:
    """An item is a line of pairs."""
    pairs = (depth + 1) // 2
    while start < stop:
        outer, pair = divmod(start, pairs)
        whole = stop - start if depth % 2 == 0 else min(stop - start, depth // 2 - pair)
        lines = source + 2 * (outer * depth + 2 * pair) * width
        call(join_lines, (target + 4 * start * width, lines, max(whole, 1), width, min(whole, 1)))
        start += max(whole, 1)


@cache
def _searcher() -> Any:
    return kernel(_search, types.int64, types.int64, types.UniTuple(types.UniTuple(types.int64, 2), 3))


@cache
def _joiner() -> Any:
    return kernel(_join, *[types.int64] * 5)


def _paired(device: Device, x: Tensor, axis: int) -> Tensor:
    """Two neighbours along an axis of a contiguous tensor in each element, which passes for an f32."""
    depth, width = x.shape[axis], prod(x.shape[axis + 1 :])
    shape = (*x.shape[:axis], (depth + 1) // 2, *x.shape[axis + 1 :])
    if width == 1 and depth % 2 == 0:
        return x._replace(dtype=F32).restrided(shape, dense_strides(shape))
    out = device.empty(shape, F32)
    if width == 1:
        codes = out._replace(dtype=BF16).restrided((x.size // depth, depth + 1), (depth + 1, 1))
        device.fill(codes.narrow(1, depth, 1), 0)
        device.assign(codes.narrow(1, 0, depth), device.reshape(x, (x.size // depth, depth)))
    else:
        in_parallel(_joiner(), out.size // width, out.size, routine(_join_lines), out.address, x.address, depth, width)
    return out


def _tiny_marks(device: Device, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """Of tensors that fill their memory, with codes or with pairs of them. A bias that was widened passes for pairs."""
    blocks = tuple((x.address, x.size * x.itemsize // 2) if x else (0, 0) for x in (a, b, bias))
    marks = device.empty((len(blocks) * PARTS,), DTYPES["u8"])
    in_parallel(_searcher(), PARTS, (a.size + b.size) // 2, routine(_mark_tiny), marks.address, blocks)
    return marks


def _dense(device: Device, x: Tensor) -> Tensor:
    """Matrices without gaps, and without the repeats of a broadcast. Transposed ones stay so."""
    batch = [n if stride else 1 for n, stride in zip(x.shape[:-2], x.strides, strict=False)]
    x = x.restrided((*batch, *x.shape[-2:]), x.strides)
    return device.contiguous(x.swapaxes(-1, -2)).swapaxes(-1, -2) if x.strides[-2] == 1 else device.contiguous(x)


def _paired_matrices(device: Device, x: Tensor, axis: int) -> Tensor:
    if x.is_contiguous:
        return _paired(device, x, x.ndim + axis)
    return _paired(device, x.swapaxes(-1, -2), x.ndim - 3 - axis).swapaxes(-1, -2)


def suits(a: Tensor, b: Tensor, products: int) -> bool:
    return a.dtype is b.dtype is BF16 and has_feature("avx512bf16") and products >= FEWEST_PRODUCTS


def multiply(device: Device, out: Tensor, a: Tensor, b: Tensor) -> None:
    batch, a, b = a.shape[:-2], _paired_matrices(device, _dense(device, a), -1), _dense(device, b)
    depth, columns = b.shape[-2:]
    if b.is_contiguous and depth % 2 == 0 and depth > 2 and columns >= lanes_of(F32):
        right = b.restrided((*b.shape[:-2], depth // 2, columns), (*b.strides[:-2], 2 * columns, 1))
    else:
        right = b = _paired_matrices(device, b, -2)
    left, right = (x.broadcast_to(batch + x.shape[-2:]) for x in (a, right))
    panels.multiply(out, left, right, 1, tiny=_tiny_marks(device, a, b))


def convolve(
    device: Device, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, slides: Sequence[Slide]
) -> None:
    """Neighbouring channels make the pairs. All tensors are contiguous, and the bias is in f32."""
    batch, groups, channels = x.shape[0], x.shape[1] // weight.shape[1], weight.shape[1]
    images = _paired(device, device.reshape(x, (batch, groups, channels, *x.shape[2:])), 2)
    pairs = _paired(device, weight, 1)
    rows, depth = weight.shape[0] // groups, prod(pairs.shape[1:])
    filters = pairs.restrided((batch, groups, rows, depth), (0, rows * depth, depth, 1))
    tiny = _tiny_marks(device, images, pairs, bias)
    bias = bias and bias.restrided((batch, groups, rows), (0, rows, 1))
    panels.multiply(out, filters, windows_of(device, images, slides), len(slides), bias, tiny)


def spread(
    device: Device, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, slides: Sequence[Slide]
) -> None:
    """As `spreading.run`."""
    images, filters = _paired(device, x, 2), _paired(device, weight, 1)
    spreading.run(out, images, filters, bias, slides, _tiny_marks(device, images, filters))
