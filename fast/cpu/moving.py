"""Inner loops that move a block of rows as it is stored. Dtypes of one width share them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from opgold.fast.cpu.compiling import loop, pointer_to
from opgold.fast.cpu.counted_loops import counting, smaller
from opgold.fast.cpu.vectors import INT, LONG, VECTOR_BYTES, splat

VECTOR_STEPS = 1, 0, -1, 2  # The strides of a source that is read in vectors.
NARROW = 8  # A row this short costs more to start than to move, so single elements go down the columns.

MOVE: Any = None  # Bound by `specialise`.


def load_words(builder: Any, pointer: Any, first: Any, word: Any, lanes: int) -> Any:
    place = builder.gep(builder.bitcast(pointer, word.as_pointer()), [first])
    return builder.load(builder.bitcast(place, ir.VectorType(word, lanes).as_pointer()), align=1)


def store_words(builder: Any, words: Any, pointer: Any, first: Any) -> None:
    place = builder.gep(builder.bitcast(pointer, words.type.element.as_pointer()), [first])
    builder.store(words, builder.bitcast(place, words.type.as_pointer()), 1)


def shuffled(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(INT, len(lanes))(lanes))


def _spaced(builder: Any, read: Callable[[int, int], Any], lanes: int, step: int) -> Any:
    """Words that lie a step apart. `read(offset, count)` gives neighbours, and none beyond the two ends is read."""
    if step == 0:
        return splat(builder, builder.extract_element(read(0, 1), INT(0)), lanes)
    if step == 2:
        picks = [*range(0, lanes, 2), *range(lanes + 1, 2 * lanes, 2)]
        return shuffled(builder, read(0, lanes), read(lanes - 1, lanes), picks)
    words = read(min(step * (lanes - 1), 0), lanes)
    return shuffled(builder, words, words, list(range(lanes))[::step])


def _in_vectors(builder: Any, word: Any, lanes: int, step: int, ends: Any, is_long: bool) -> None:
    """A row is one or two vectors long, or else longer. Vectors overlap at its end, as masks are slow on some CPUs."""
    (rows, n), (to, to_down, _), (origin, origin_down, _) = ends
    with counting(builder, LONG(0), rows) as row:
        to_row, origin_row = builder.mul(row, to_down), builder.mul(row, origin_down)

        def move(i: Any) -> None:
            first = builder.add(origin_row, builder.mul(i, LONG(step)))

            def read(offset: int, count: int) -> Any:
                return load_words(builder, origin, builder.add(first, LONG(offset)), word, count)

            store_words(builder, _spaced(builder, read, lanes, step), to, builder.add(to_row, i))

        last = builder.sub(n, LONG(lanes))
        move(LONG(0))
        if is_long:  # A store that straddles two cache lines costs double.
            place = builder.add(builder.udiv(builder.ptrtoint(to, LONG), LONG(word.width // 8)), to_row)
            with counting(builder, builder.sub(LONG(lanes), builder.and_(place, LONG(lanes - 1))), last, lanes) as i:
                move(i)
        move(last)


def _one_by_one(builder: Any, word: Any, shape: Any, target: Any, source: Any) -> None:
    is_narrow = builder.icmp_signed("<", shape[1], smaller(builder, shape[0], LONG(NARROW)))

    def in_order(a: Any, b: Any) -> Any:
        return builder.select(is_narrow, b, a), builder.select(is_narrow, a, b)

    (outer, inner), to_steps, origin_steps = in_order(*shape), in_order(*target[1:]), in_order(*source[1:])
    with counting(builder, LONG(0), outer) as i, counting(builder, LONG(0), inner) as j:
        to, origin = (builder.add(builder.mul(i, a), builder.mul(j, b)) for a, b in (to_steps, origin_steps))
        store_words(builder, load_words(builder, source[0], origin, word, 1), target[0], to)


def _emitter(itemsize: int, step: int | None, outward: bool) -> Any:
    @intrinsic
    def move(_: Any, shape: Any, near: Any, far: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            extents, *ends = ([builder.extract_value(each, i) for i in range(len(each.type))] for each in values)
            word, done = ir.IntType(8 * itemsize), builder.append_basic_block()
            target, source = ends[::-1] if outward else ends
            most = VECTOR_BYTES // itemsize
            # For rows of at least each length: the lanes of a vector.
            widths = {2 * most + 1: most} | {most >> k: most >> k for k in range(most.bit_length() - 1)}
            if step is not None:
                for least, lanes in widths.items():
                    with builder.if_then(builder.icmp_signed(">=", extents[1], LONG(least))):
                        _in_vectors(builder, word, lanes, step, (extents, target, source), least > lanes)
                        builder.branch(done)
            _one_by_one(builder, word, extents, target, source)
            builder.branch(done)
            builder.position_at_end(done)

        return types.void(shape, near, far), emit

    return move


def _move(n: int, near: Any, far: Any, across: int, rows: int, down: int, near_across: int, near_down: int) -> None:
    MOVE((rows, n), (near, near_down, near_across), (far, down, across))


@cache
def _compiled(itemsize: int, step: int | None, outward: bool) -> int:
    memory = pointer_to(np.uint8)
    return loop(_move, types.intp, memory, memory, *[types.intp] * 5, MOVE=_emitter(itemsize, step, outward))


def mover(itemsize: int, target_stride: int, source_stride: int, outward: bool = False) -> int:
    """`(n, near, far, far stride, rows, far row stride, near stride, near row stride)`, where n and rows are not 0.

    It starts as a loader's or a storer's arguments do. `near` is the target, unless the move is `outward`.
    """
    in_vectors = target_stride == 1 and source_stride in VECTOR_STEPS and itemsize <= 8
    return _compiled(itemsize, source_stride if in_vectors else None, outward)
