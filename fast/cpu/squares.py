"""Routines that turn lines of memory into the lanes of vectors, and back, a square at a time."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from opgold.fast.cpu.counted_loops import smaller, stepping
from opgold.fast.cpu.routines import entry, fetch, lanes_of, moved, pointer, read, write
from opgold.fast.cpu.vectors import INT, LONG, VECTOR_BYTES
from opgold.spec.dtypes import DType


def _transposed(builder: Any, lines: list[Any]) -> list[Any]:
    """First within each 128-bit part, and then the parts themselves, so that every shuffle is one instruction."""
    lanes, parts = len(lines), VECTOR_BYTES // 16
    n, orders = lanes // parts, ir.VectorType(INT, lanes)

    def zipped(a: Any, b: Any, unit: int) -> list[Any]:
        order = [i // n * n + i % n // (2 * unit) * unit + i % unit + i // unit % 2 * lanes for i in range(lanes)]
        return [builder.shuffle_vector(a, b, orders([i + half for i in order])) for half in (0, n // 2)]

    lines = [line for i in range(0, lanes, 2) for line in zipped(lines[i], lines[i + 1], 1)]
    if n == 4:
        lines = [line for i in range(lanes) if i % 4 < 2 for line in zipped(lines[i], lines[i + 2], 2)]
    halves = [orders([(2 * (i // n) + odd) * n + i % n for i in range(lanes)]) for odd in (0, 1)]
    for _ in range(parts.bit_length() - 1):
        pairs = [(lines[i], lines[i + n]) for i in range(lanes) if i // n % 2 == 0]
        lines = [builder.shuffle_vector(a, b, half) for half in halves for a, b in pairs]
    return lines


def _in_squares(builder: Any, count: Any, lanes: int, square: Callable[[list[Any], Any], None]) -> None:
    """Give each square its positions, and its width if that is short. The last overlaps the one before."""
    with builder.if_else(builder.icmp_signed(">=", count, LONG(lanes)), likely=True) as (whole, short):
        with whole, stepping(builder, LONG(0), count, lanes) as start:
            first = smaller(builder, start, builder.sub(count, LONG(lanes)))
            square([builder.add(first, LONG(i)) for i in range(lanes)], None)
        with short, builder.if_then(builder.icmp_signed(">", count, LONG(0))):
            square([smaller(builder, LONG(i), builder.sub(count, LONG(1))) for i in range(lanes)], count)


def _starts(builder: Any, first: Any, stride: Any, lines: Any, lanes: int) -> list[Any]:
    last = builder.sub(lines, LONG(1))
    return [moved(builder, first, builder.mul(smaller(builder, LONG(i), last), stride)) for i in range(lanes)]


def _placed(builder: Any, vectors: Any, is_listed: bool, pitch: Any, position: Any) -> Any:
    return moved(builder, vectors, entry(builder, pitch, position) if is_listed else builder.mul(position, pitch))


def into_lanes(
    builder: Any,
    dtype: DType,
    is_listed: bool,
    vectors: Any,
    pitch: Any,
    source: Any,
    stride: Any,
    lines: Any,
    count: Any,
    ahead: Any,
) -> None:
    """vectors[p · pitch + lane] = source[lane · stride + p], for `count` positions p. Spare lanes repeat the last line.

    If they are listed, `pitch` is a table of the vectors' places. What lies `ahead` of the source is fetched meanwhile.
    """
    lanes, target = lanes_of(dtype), pointer(builder, vectors, dtype.compute)
    starts = _starts(builder, pointer(builder, source, dtype), stride, lines, lanes)

    def square(positions: list[Any], width: Any) -> None:
        rows = [read(builder, dtype, moved(builder, start, positions[0]), width) for start in starts]
        for start in starts:
            fetch(builder, moved(builder, start, builder.add(positions[0], ahead)))
        # Backwards, so that a spare vector is written over.
        for position, column in reversed(list(zip(positions, _transposed(builder, rows), strict=True))):
            write(builder, dtype.compute, column, _placed(builder, target, is_listed, pitch, position))

    _in_squares(builder, count, lanes, square)


def out_of_lanes(
    builder: Any,
    dtype: DType,
    compute: DType,
    is_listed: bool,
    vectors: Any,
    pitch: Any,
    target: Any,
    stride: Any,
    lines: Any,
    count: Any,
) -> None:
    """The way back, into `lines` lines of the dtype."""
    lanes, source = lanes_of(compute), pointer(builder, vectors, compute)
    starts = _starts(builder, pointer(builder, target, dtype), stride, lines, lanes)

    def square(positions: list[Any], width: Any) -> None:
        columns = [read(builder, compute, _placed(builder, source, is_listed, pitch, p)) for p in positions]
        for start, row in reversed(list(zip(starts, _transposed(builder, columns), strict=True))):
            write(builder, dtype, row, moved(builder, start, positions[0]), width)

    _in_squares(builder, count, lanes, square)
