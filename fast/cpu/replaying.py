"""Run a plan in compiled code, from allocating its buffers to wrapping its results."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from opgold.fast.cpu import c_api
from opgold.fast.cpu.c_api import words_at
from opgold.fast.cpu.compiling import builtin
from opgold.fast.cpu.team import lead_at
from opgold.fast.scalar.primitives import on_stack
from opgold.spec.dtypes import Array

# The columns of an output. Its shape follows, and then its strides in bytes.
BUFFER, OFFSET, DTYPE, RANK, SHAPE = range(5)
FEW_WORDS = 256  # They are copied to the stack.
KEY = -1  # In place of a buffer: the word is the key of random draws, to which each run adds a number of its own.


class Plan(NamedTuple):
    """The arrays are contiguous, and hold i64. A run's buffers are its inputs, and then those that it allocates."""

    sizes: Array  # Of the buffers to allocate. The last starts with the run's copy of the words, if they are many.
    words: Array  # Of the launches, with offsets in place of addresses.
    pointers: Array  # The position of each such word, beside the buffer that it points into.
    outputs: Array  # A row for each.
    settings: Array  # `lead`, the board, the threads, whether to release the GIL, and whether to return a tuple.
    draw: Callable[[], int] | None  # It gives that number, where there is a key.
    kept: list[Any]  # What the words and the outputs point to.
    counted: tuple[bool, ...]  # Which results are only room. If any is, a last output has the number of rows in use.
    is_guarded: bool  # Whether data that binding would refuse fails a launch. If not, the caller must check it.
    asks: bool  # Whether it stops early, and gives a number that the rest of the call's shapes depend on.


_SIZES, _WORDS, _POINTERS, _OUTPUTS, _SETTINGS, _DRAW = range(6)


@register_jitable
def _table(plan: int, field: int) -> tuple[int, int]:
    """Its data, and its length."""
    array = words_at(c_api.tuple_item(plan, field))
    return array[c_api.DATA], words_at(array[c_api.SHAPE])[0]


@register_jitable
def _start(buffers: int, buffer: int, inputs: int) -> int:
    address = words_at(c_api.list_item(buffers, buffer))[c_api.DATA]
    return address if buffer < inputs else address + 63 & -64


@register_jitable
def _allocates(plan: int, buffers: int) -> bool:
    sizes, count = _table(plan, _SIZES)
    for i in range(count):
        memory = c_api.new_memory(sizes + 8 * i)
        failed = not memory or c_api.append(buffers, memory) != 0
        c_api.decref(memory)
        if failed:
            c_api.clear_error()
            return False
    return True


@register_jitable
def _performs(plan: int, buffers: int, inputs: int, drawn: int) -> bool:
    (words, count), (pointers, rows) = _table(plan, _WORDS), _table(plan, _POINTERS)
    if not count:
        return True
    settings, launches = words_at(_table(plan, _SETTINGS)[0]), c_api.address_in(on_stack(np.int64(0), FEW_WORDS))
    if count > FEW_WORDS:
        launches = _start(buffers, c_api.list_size(buffers) - 1, inputs)
    for i in range(count):
        words_at(launches)[i] = words_at(words)[i]
    for i in range(rows):
        pointer = words_at(pointers + 16 * i)
        words_at(launches)[pointer[0]] += drawn if pointer[1] == KEY else _start(buffers, pointer[1], inputs)
    state = c_api.release_gil() if settings[3] else 0
    succeeded = lead_at(settings[0], settings[1], launches, count, settings[2])
    if settings[3]:
        c_api.regain_gil(state)
    return succeeded != 0


@register_jitable
def _output(plan: int, buffers: int, inputs: int, position: int) -> int:
    table = words_at(c_api.tuple_item(plan, _OUTPUTS))
    row = table[c_api.DATA] + position * words_at(table[c_api.STRIDES])[0]
    y, shape = words_at(row), row + 8 * SHAPE
    base, data = c_api.list_item(buffers, y[BUFFER]), _start(buffers, y[BUFFER], inputs) + y[OFFSET]
    return c_api.new_view(base, data, y[DTYPE], y[RANK], shape, shape + 8 * y[RANK])


def _replay(plan: int, buffers: int) -> int:
    inputs, draw, drawn = c_api.list_size(buffers), c_api.tuple_item(plan, _DRAW), 0
    if draw != c_api.none():
        number = c_api.call_object(draw)
        if not number:
            return 0
        drawn = c_api.as_index(number)
        c_api.decref(number)
    if not (_allocates(plan, buffers) and _performs(plan, buffers, inputs, drawn)):
        c_api.incref(c_api.none())
        return c_api.none()
    if not words_at(_table(plan, _SETTINGS)[0])[4]:
        return _output(plan, buffers, inputs, 0)
    count = _table(plan, _OUTPUTS)[1]
    results = c_api.new_tuple(count)
    for position in range(count if results else 0):
        y = _output(plan, buffers, inputs, position)
        if not y:
            c_api.decref(results)
            return 0
        c_api.set_tuple_item(results, position, y)
    return results


def replayer(plan: Plan) -> Callable[[list[Array]], Any]:
    """A function of a list of inputs, which must have the planned outline. It adds its buffers to that list.

    It gives the result, or None if a launch fails or memory runs out.
    """
    replay = builtin(_replay, c_api.ONE_ARGUMENT).bound_to(plan)

    def trimmed(arrays: list[Array]) -> Any:
        if not (outputs := replay(arrays)):
            return None
        results = [y[: outputs[-1]].copy() if is_room else y for y, is_room in zip(outputs, plan.counted, strict=False)]
        return tuple(results) if len(results) > 1 else results[0]

    return trimmed if any(plan.counted) else replay
