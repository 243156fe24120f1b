"""Threads that take parts of a kernel's items without the GIL, and meet on a board of atomic words.

Waking a thread takes longer than many kernels do, so a helper watches the board for a moment after each launch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.callconv import RETCODE_NONE, RETCODE_OK
from numba.extending import intrinsic, register_jitable

from opgold.fast.cpu.machine import at

# The words of a launch. The kernel's arguments follow them.
LENGTH, ENTRY, KERNEL, ITEMS, SHARES, FRAME = range(6)
# The words of the board, where the busy ones have a cache line each. STATE holds OPEN while helpers may join a launch,
# and JOINED for each that has. Then each seat has a line, with the next of its own items and their end.
STATE, LAUNCH, THREADS, FAILED, SEATS = 0, 8, 9, 10, 16
LINE, MOST_THREADS = 8, 256
WORDS = SEATS + LINE * MOST_THREADS
OPEN, JOINED = 1, 2
PATIENCE = 1 << 12  # Looks at the board before a helper goes to sleep: about a millisecond.


def _word(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def _read(_: Any, board: Any, word: Any) -> Any:
    return types.int64(board, types.intp), lambda context, builder, *rest: builder.load_atomic(
        _word(context, builder, *rest), "seq_cst", 8
    )


@intrinsic
def _add(_: Any, board: Any, word: Any, step: Any) -> Any:
    return types.int64(board, types.intp, types.int64), lambda context, builder, signature, values: builder.atomic_rmw(
        "add", _word(context, builder, signature, values), values[2], "seq_cst"
    )


@intrinsic
def _swapped(_: Any, board: Any, word: Any, old: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(_word(context, builder, signature, values), *values[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(board, types.intp, types.int64, types.int64), emit


@intrinsic
def _give_way(_: Any) -> Any:
    """Unlike a bare spin, this takes no time from a thread that has work."""

    def emit(_: Any, builder: Any, *__: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        name = "SwitchToThread" if "windows" in builder.module.triple else "sched_yield"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.int32(), emit


@intrinsic
def _succeeds(_: Any, launch: Any, start: Any, stop: Any) -> Any:
    """Run some of a launch's items."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        entry, kernel, frame = (builder.gep(values[0], [cgutils.intp_t(word)]) for word in (ENTRY, KERNEL, FRAME))
        arguments = builder.load(kernel), *values[1:], frame
        kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in arguments])
        status = builder.call(builder.inttoptr(builder.load(entry), kind.as_pointer()), arguments)
        return builder.or_(*(builder.icmp_signed("==", status, code) for code in (RETCODE_OK, RETCODE_NONE)))

    return types.boolean(launch, types.intp, types.intp), emit


@register_jitable(error_model="numpy")
def _work_off(board: Any, seat: int) -> None:
    """A thread starts on its own items, which its cache may hold from the last launch, and goes on to the others'.

    It takes ever smaller parts, so that one which starts late or runs slowly holds up no other.
    """
    launch, threads = at(board[LAUNCH], np.int64(0)), board[THREADS]
    least = max(launch[ITEMS] // (2 * launch[SHARES]), 1)
    for turn in range(threads):
        word = SEATS + LINE * ((seat + turn) % threads)
        start, end = _read(board, word), board[word + 1]
        while start < end:
            stop = min(start + max((end - start) // 2, least), end)
            if _swapped(board, word, start, stop) and not _succeeds(launch, start, stop):
                board[FAILED] = True
            start = _read(board, word)


def lead(board: Any, launches: Any, threads: int) -> bool:
    """Post each launch, work on it, and wait until every helper has left it. One thread leaves the board alone."""
    first = 0
    while first < len(launches):
        address = np.int64(launches.ctypes.data) + 8 * first
        launch = at(address, np.int64(0))
        seats = min(launch[SHARES], threads)
        if seats > 1:
            board[LAUNCH], board[THREADS], board[FAILED] = address, seats, False
            for seat in range(seats):
                word = SEATS + LINE * seat
                board[word], board[word + 1] = launch[ITEMS] * seat // seats, launch[ITEMS] * (seat + 1) // seats
            _add(board, STATE, OPEN)
            _work_off(board, 0)
            _add(board, STATE, -OPEN)
            while _read(board, STATE):
                _give_way()
            if board[FAILED]:
                return False
        elif not _succeeds(launch, 0, launch[ITEMS]):
            return False
        first += launch[LENGTH]
    return True


def serve(board: Any, seat: int) -> None:
    """Help with launches that have items for this seat, until none has come for a while. The leader's seat is 0."""
    idle, word = 0, SEATS + LINE * seat
    while idle < PATIENCE:
        state = _read(board, STATE)
        is_wanted = state & OPEN and _read(board, word) < _read(board, word + 1)
        if is_wanted and _swapped(board, STATE, state, state + JOINED):
            if seat < board[THREADS]:  # It may have joined a later launch than it saw.
                _work_off(board, seat)
            _add(board, STATE, -JOINED)
            idle = 0
        else:
            _give_way()
            idle += 1
