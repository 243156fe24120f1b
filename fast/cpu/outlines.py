"""A call's outline: all that a plan depends on, as bytes. That is everything about its arguments but the arrays' data.

Python would take longer to gather it than a small kernel takes to run.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from opgold.fast.cpu import c_api
from opgold.fast.cpu.c_api import words_at
from opgold.fast.cpu.compiling import builtin
from opgold.fast.cpu.machine import at
from opgold.fast.cpu.threads import THREADS_VARIABLE

MOST_WORDS = 2048
_ROOM = MOST_WORDS + 256  # An array has at most 64 axes, so the last entry always fits.


@register_jitable
def _put_text(key: int, n: int, text: int, size: int) -> int:
    end = n + 1 + (size + 7) // 8
    if end <= MOST_WORDS:
        words_at(key)[end - 1], words_at(key)[n] = 0, size
        for i in range(size):
            at(key, np.uint8(0))[8 * n + 8 + i] = at(text, np.uint8(0))[i]
    return end


@register_jitable
def _put_array(key: Any, n: int, array: Any) -> int:
    rank, dtype = array[c_api.RANK] & 0xFFFFFFFF, words_at(array[c_api.DTYPE])
    key[n], key[n + 1] = dtype[c_api.TYPE], dtype[c_api.DTYPE_CODES]
    key[n + 2] = rank << 32 | array[c_api.FLAGS] & (c_api.ALIGNED | c_api.WRITEABLE)
    for axis in range(rank):
        key[n + 3 + 2 * axis] = words_at(array[c_api.SHAPE])[axis]
        key[n + 4 + 2 * axis] = words_at(array[c_api.STRIDES])[axis]
    return n + 3 + 2 * rank


@register_jitable
def _push_items(stack: int, depth: int, value: int, spare: int) -> int:
    """Put a container's items on the stack if they fit, and count them."""
    kind, top = words_at(value)[c_api.TYPE], stack + 8 * depth
    if kind == c_api.dict_type():
        count, words_at(spare)[0] = 2 * c_api.dict_size(value), 0
        while depth + count <= MOST_WORDS and c_api.next_in_dict(value, spare, top, top + 8):
            top += 16
        return count
    is_list = kind == c_api.list_type()
    count = c_api.list_size(value) if is_list else c_api.tuple_size(value)
    for i in range(count if depth + count <= MOST_WORDS else 0):
        words_at(top)[i] = c_api.list_item(value, i) if is_list else c_api.tuple_item(value, i)
    return count


@register_jitable
def _put_values(key: int, n: int, stack: int, depth: int, arrays: int) -> int:
    """Each value is its exact type and then its content, since 1 is not True, nor 0.0 the same as -0.0."""
    words, spare = words_at(key), key + 8 * (_ROOM - 1)
    while depth and max(n, depth) <= MOST_WORDS:
        depth, n = depth - 1, n + 1
        value = words_at(stack)[depth]
        kind = words[n - 1] = words_at(value)[c_api.TYPE]
        words_at(spare)[0] = 0
        if kind == c_api.ndarray_type() and not c_api.append(arrays, value):
            n = _put_array(words, n, words_at(value))
            continue
        if kind == c_api.str_type():
            text = c_api.as_utf8(value, spare)
            n = _put_text(key, n, text, words_at(spare)[0]) if text else _ROOM
            continue
        if kind == c_api.tuple_type() or kind == c_api.list_type() or kind == c_api.dict_type():
            words[n] = _push_items(stack, depth, value, spare)
            depth += words[n]
        elif kind == c_api.int_type():
            words[n] = c_api.as_integer(value, spare)
            if words_at(spare)[0]:  # It overflowed.
                return _ROOM
        elif kind == c_api.float_type():
            at(key, np.float64(0))[n] = c_api.as_float(value)
        elif kind == c_api.bool_type() or value == c_api.none():
            words[n] = value
        else:
            return _ROOM
        n += 1
    return _ROOM if depth else n


def _outline(variable: int, given: int, count: int) -> int:
    memory = np.empty(_ROOM + MOST_WORDS, np.int64)
    key = np.int64(memory.ctypes.data)
    # A plan keeps the number of threads that it was made for.
    setting, size = c_api.getenv(words_at(variable)[c_api.DATA]), 0
    while setting and at(setting, np.uint8(0))[size]:
        size += 1
    n = _put_text(key, 1, setting, size)
    memory[0] = setting != 0
    for i in range(1, count):
        memory[_ROOM + i - 1] = words_at(given)[i]
    n = _put_values(key, n, key + 8 * _ROOM, count - 1, words_at(given)[0])
    if n > MOST_WORDS:
        c_api.clear_error()
        c_api.incref(c_api.none())
    outline = c_api.none() if n > MOST_WORDS else c_api.new_bytes(key, 8 * n)
    memory[0] = 0  # numba frees an array after its last use.
    return outline


@cache
def outliner() -> Callable[..., bytes | None]:
    """`outline(arrays, *values)`, which also adds the values' arrays to that list, from the last to the first.

    It gives None for values that are too long, or that hold anything but NumPy arrays, tuples, lists, dicts, bools,
    64-bit integers, floats, strings and None. Subclasses of those do not count.
    """
    variable = np.frombuffer(THREADS_VARIABLE.encode() + b"\0", np.uint8)
    return builtin(_outline, c_api.ARGUMENTS_IN_A_ROW).bound_to(variable)
