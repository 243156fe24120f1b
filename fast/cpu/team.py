"""Threads that take parts of a kernel's items without the GIL, and meet on a board of atomic words.

Waking a thread takes longer than many kernels do, so a helper watches the board for a moment after each launch.
"""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.callconv import RETCODE_NONE, RETCODE_OK
from numba.extending import intrinsic, register_jitable

from opgold.fast.cpu.c_api import acquire_lock, own_core, read_affinity, release_lock, set_affinity, words_at

# The words of a launch. The kernel's arguments follow them.
LENGTH, ENTRY, KERNEL, ITEMS, SHARES, FRAME = range(6)
# The words of the board, where the busy ones have a cache line each. STATE holds OPEN while helpers may join a launch,
# and JOINED for each that has. TAKEN is set while a caller leads the team, from the core that CORE names.
STATE, LAUNCH, THREADS, FAILED, CORE, TAKEN, SEATS = 0, 1, 2, 3, 4, 8, 16
# Each seat has a line too, with the next of its own items, their end, and the lock on which its helper may sleep.
NEXT, END, ASLEEP, BELL = range(4)
LINE, MOST_THREADS = 8, 256
WORDS = SEATS + LINE * MOST_THREADS
OPEN, JOINED = 1, 2
# A thread that waits looks at the board so often before it starts to yield its core: some tens of microseconds.
EAGER_LOOKS = 1 << 10
PATIENCE = 1 << 12  # Looks before a helper goes to sleep: about a millisecond.
KNOWS_CORES, MASK_WORDS = sys.platform == "linux", 16


def _word(builder: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


@intrinsic
def _read(_: Any, board: Any, word: Any) -> Any:
    return types.int64(board, types.intp), lambda _, builder, __, values: builder.load_atomic(
        _word(builder, values), "seq_cst", 8
    )


@intrinsic
def _add(_: Any, board: Any, word: Any, step: Any) -> Any:
    return types.int64(board, types.intp, types.int64), lambda _, builder, __, values: builder.atomic_rmw(
        "add", _word(builder, values), values[2], "seq_cst"
    )


@intrinsic
def _swapped(_: Any, board: Any, word: Any, old: Any, new: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(_word(builder, values), *values[2:], "seq_cst"), 1)

    return types.boolean(board, types.intp, types.int64, types.int64), emit


@intrinsic
def _pause(_: Any) -> Any:
    """Leave the core to its other hardware thread for a moment."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        if builder.module.triple.startswith("x86"):
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), [])
        return context.get_dummy_value()

    return types.void(), emit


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


@intrinsic
def lead_at(_: Any, address: Any, board: Any, launches: Any, words: Any, threads: Any) -> Any:
    """Call the compiled `lead`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kind = ir.FunctionType(cgutils.intp_t, [cgutils.intp_t] * 4)
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return types.int64(*[types.int64] * 5), emit


@register_jitable
def _wait(looks: int) -> int:
    if looks < EAGER_LOOKS:
        _pause()
    else:
        _give_way()
    return looks + 1


@register_jitable(error_model="numpy")
def _work_off(board: Any, seat: int) -> None:
    """A thread starts on its own items, which its cache may hold from the last launch, and goes on to the others'.

    It takes ever smaller parts, so that one which starts late or runs slowly holds up no other.
    """
    launch, threads = words_at(board[LAUNCH]), board[THREADS]
    least = 2 * launch[ITEMS] // (launch[SHARES] + 1)  # About two shares, but one item where each is a share.
    for turn in range(threads):
        word = SEATS + LINE * ((seat + turn) % threads)
        start, end = _read(board, word + NEXT), board[word + END]
        while start < end:
            stop = min(start + max((end - start) // 2, least), end)
            if _swapped(board, word + NEXT, start, stop) and not _succeeds(launch, start, stop):
                board[FAILED] = True
            start = _read(board, word + NEXT)


@register_jitable(error_model="numpy")
def _succeeds_together(board: Any, address: int, seats: int) -> bool:
    """Post a launch, work on it, and wait until every helper has left it."""
    items = words_at(address)[ITEMS]
    for seat in range(seats):
        word = SEATS + LINE * seat
        board[word + NEXT], board[word + END] = items * seat // seats, items * (seat + 1) // seats
    board[LAUNCH], board[THREADS], board[FAILED] = address, seats, False
    if KNOWS_CORES:
        board[CORE] = own_core()
    _add(board, STATE, OPEN)
    for seat in range(1, seats):
        word = SEATS + LINE * seat
        if _read(board, word + ASLEEP) and _swapped(board, word + ASLEEP, 1, 0):
            release_lock(board[word + BELL])
    _work_off(board, 0)
    _add(board, STATE, -OPEN)
    looks = 0
    while _read(board, STATE):
        looks = _wait(looks)
    return not board[FAILED]


def lead(board_address: int, launches: int, words: int, threads: int) -> int:
    """Run launches in order, and say whether all succeeded. A caller that finds the team busy works alone."""
    board, address, succeeded = words_at(board_address), launches, True
    has_team = threads > 1 and _swapped(board, TAKEN, 0, 1)
    while succeeded and address < launches + 8 * words:
        launch = words_at(address)
        seats = min(launch[SHARES], threads) if has_team else 1
        succeeded = _succeeds_together(board, address, seats) if seats > 1 else _succeeds(launch, 0, launch[ITEMS])
        address += 8 * launch[LENGTH]
    if has_team:
        _add(board, TAKEN, -1)
    return succeeded


@register_jitable
def _has_items(board: Any, word: int) -> bool:
    return _read(board, word + NEXT) < _read(board, word + END)


@register_jitable
def _leave_core(core: int, mask: int) -> None:
    """Where no core is idle, Linux wakes a thread on the waker's own, and leaves it there. A helper is then no help."""
    if core == own_core() and 0 <= core < 64 * MASK_WORDS and not read_affinity(0, 8 * MASK_WORDS, mask):
        for _ in range(2):  # Forbid the core, which moves the thread at once, and then allow it again.
            words_at(mask)[core >> 6] ^= 1 << (core & 63)
            set_affinity(0, 8 * MASK_WORDS, mask)


def serve(board_address: int, seat: int) -> int:
    """Help with launches that have items for this seat, for good. The leader's seat is 0."""
    board, word, looks = words_at(board_address), SEATS + LINE * seat, 0
    acquire_lock(board[word + BELL], 1)
    mask = np.empty(MASK_WORDS, np.int64)
    while seat:
        if KNOWS_CORES and not 0 < looks < EAGER_LOOKS:
            _leave_core(board[CORE], np.int64(mask.ctypes.data))
        state = _read(board, STATE)
        if state & OPEN and _has_items(board, word) and _swapped(board, STATE, state, state + JOINED):
            if seat < board[THREADS]:  # It may have joined a later launch than it saw.
                _work_off(board, seat)
            _add(board, STATE, -JOINED)
            looks = 0
        elif looks < PATIENCE:
            looks = _wait(looks)
        else:
            _add(board, word + ASLEEP, 1)
            # A launch may have come just before that. Whoever clears the word decides whether the bell rings.
            if not (_has_items(board, word) and _swapped(board, word + ASLEEP, 1, 0)):
                acquire_lock(board[word + BELL], 1)
            looks = 0
    return 0
