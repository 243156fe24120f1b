"""The row skeleton for dense rows that fit in a team's registers. Each is read once, however many passes it takes.

From compute capability 9.0, a team may be a cluster of blocks. A ragged row is its aligned vectors, and its *edge*: the
single elements before and after them, of which each lane holds at most one.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opgold.fast.core.device import Pass, RowProgram
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import access, teams
from opgold.fast.cuda.access import VECTOR_BYTES, Access, below, chosen, clamped, first_of, stepped
from opgold.fast.cuda.machine import (
    BLOCK,
    block_count,
    block_index,
    divided,
    each,
    fold,
    helper,
    relaxed_cluster_barrier,
    thread_index,
)
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.teams import TURNS, fold_cluster, fold_team, fold_vectors
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import DType, Kind

LARGEST_TEAM = 4 * BLOCK
SMALLEST_BLOCK = BLOCK // 2
LARGEST_CLUSTER = 8  # What every GPU with clusters allows.
CLUSTERED_BLOCK = 2 * BLOCK  # Where it is enough: a processor then has a second block to run while one waits.


class _Variant(NamedTuple):
    x: Access
    out: Access
    ragged: bool
    clustered: bool


# Bound by `specialise`.
READ: Any = None
PASSES: Any = None
DELIVER: Any = None
CLUSTERED: Any = None


def _hold(sizes: Any, out: Any, x: Any, weights: Any, numbers: Any) -> None:
    items, rows, length, team_bits, rows_in_block, blocks = sizes
    item, lanes = block_index(), (blocks if CLUSTERED else 1) << team_bits
    while item < items:
        group, rank = divided(item, blocks) if CLUSTERED else (item, 0)
        row = group if CLUSTERED else group * rows_in_block + (thread_index() >> team_bits)
        exists = CLUSTERED or row < rows
        lane = (rank << team_bits) + (thread_index() & ((1 << team_bits) - 1))
        held, live, places = READ(x[0] + min(row, rows - 1) * x[1], length, lane, lanes, exists)
        held, statistic = PASSES(held, live, (team_bits, rank, blocks), numbers)
        DELIVER(out[0] + row * out[1], held, statistic, weights, places, live, lane == 0 and exists)
        item += block_count()


@scalar
def _position(position: Any, count: Any) -> Any:
    """It is kept through all the passes, so it takes only one register."""
    return np.int32(clamped(position, count))


def _row_reader(variant: _Variant) -> Any:
    """It gives a lane's vectors and its piece of the edge, whether each is part of the row, and where they lie."""
    read, read_single, ragged = access.reader(variant.x), access.reader(variant.x._replace(width=1)), variant.ragged
    width, size = variant.x.width, variant.x.dtypes[0].dtype.itemsize
    no_edge = (access.zeros(variant.x.register, 1),)
    # Other blocks must have started, and have read their totals of the last row, before they are sent any.
    meet = relaxed_cluster_barrier if variant.clustered else helper(lambda: None)

    @helper
    def read_row(address: int, length: int, lane: int, lanes: int, exists: bool) -> Any:
        head = divided(-address & (VECTOR_BYTES - 1), size)[0] if ragged else 0
        count, positions = divided(length - head, width)[0], each(stepped, lane, TURNS, lanes)
        live, positions = each(below, positions, count if exists else 0), each(_position, positions, count)
        vectors = read(each(stepped, address + head * size, positions, VECTOR_BYTES), 0)
        single = lane if lane < head else lane + count * width
        edge = read_single((address + min(single, length - 1) * size,), 0) if ragged else no_edge
        meet()
        places = np.int32(head * size), positions, np.int32(single * size)
        return (vectors, edge), (live, (ragged and exists and single < length,)), places

    return read_row


@cache
def _passes(passes: tuple[Pass, ...], register: DType, clustered: bool) -> Any:
    if not passes:
        zero = register.dtype.type(0)
        return helper(lambda held, _, __, ___: (held, zero))
    run_earlier, last = _passes(passes[:-1], register, clustered), passes[-1]
    step, term, close = last.step or first_of, last.term or first_of, last.close or first_of
    function, start = teams.folding(last, register)
    across_blocks = fold_cluster if clustered else helper(lambda _, total, __, ___, ____: total)
    slots = (LARGEST_TEAM + (len(passes) - 1) * LARGEST_CLUSTER) * register.dtype.itemsize

    @helper
    def folded(values: Any, live: Any) -> Any:
        return fold(function, each(chosen, live, fold_vectors(function, each(term, values)), start))

    @helper
    def run(held: Any, live: Any, team: Any, numbers: Any) -> Any:
        held, statistic = run_earlier(held, live, team, numbers)
        held = each(step, held[0], statistic), each(step, held[1], statistic)
        total = fold_team(function, each(function, folded(held[0], live[0]), folded(held[1], live[1])), 0, team[0])
        total = across_blocks(function, total, slots, team[1], team[2])
        return held, each(close, total[0], statistic, numbers[0], numbers[1])

    return run


def _delivery(program: RowProgram, out: Access, register: DType, weight_count: int) -> Any:
    write, write_single = access.writer(out, register), access.writer(out._replace(width=1), register)
    if (finish := program.finish) is None:
        return helper(lambda to, _, statistic, __, ___, ____, leads: write_single((to,), 0, ((statistic,),), (leads,)))
    read_weights = teams.weight_reader(register, out.width, weight_count)
    no_weights = access.zeros(register, weight_count)  # A ragged row has none.

    @helper
    def deliver(target: int, held: Any, statistic: Any, weights: Any, places: Any, live: Any, _: bool) -> None:
        start, positions, edge = places
        for turn in range(len(TURNS)):  # All the weights at once would not fit in the registers.
            results = each(finish, (held[0][turn],), statistic, *read_weights(weights, (positions[turn],)))
            write((target + np.int64(start) + np.int64(positions[turn]) * VECTOR_BYTES,), 0, results, (live[0][turn],))
        write_single((target + np.int64(edge),), 0, each(finish, held[1], statistic, *no_weights), live[1])

    return deliver


@cache
def _kernel(program: RowProgram, variant: _Variant, weight_count: int) -> Kernel:
    register = variant.x.register
    names = {"READ": _row_reader(variant), "PASSES": _passes(program.passes, register, variant.clustered)}
    names |= {"DELIVER": _delivery(program, variant.out, register, weight_count), "CLUSTERED": variant.clustered}
    return kernel(_hold, LARGEST_TEAM, **names)


def _lanes_for(x: Tensor, width: int) -> int:
    return -(-(x.shape[1] // width) // len(TURNS))


def fits(runtime: Runtime, x: Tensor, width: int, ragged: bool, in_clusters: bool) -> bool:
    # The blocks of a cluster can send each other only real totals.
    in_clusters = in_clusters and runtime.capability >= (9, 0) and x.dtype.kind is not Kind.COMPLEX
    lanes, blocks = _lanes_for(x, width), LARGEST_CLUSTER if in_clusters else 1
    return x.shape[2] == 1 and 2 * width * ragged <= lanes <= blocks * LARGEST_TEAM


def run_held(
    runtime: Runtime,
    out: Tensor,
    program: RowProgram,
    x: Tensor,
    weights: Sequence[Tensor],
    numbers: Any,
    width: int,
    ragged: bool,
) -> None:
    """Rows that are not ragged are whole vectors of this width."""
    rows, lanes = x.shape[0], _lanes_for(x, width)
    team = CLUSTERED_BLOCK if LARGEST_TEAM < lanes <= LARGEST_CLUSTER * CLUSTERED_BLOCK else min(lanes, LARGEST_TEAM)
    team_bits, blocks = teams.bits_for(team), -(-lanes // max(team, 1)) or 1
    variant = _Variant(Access((x.dtype,), width), Access((out.dtype,), width), ragged, blocks > 1)
    threads = max(1 << team_bits, SMALLEST_BLOCK)
    items = -(-rows // (threads >> team_bits)) * blocks
    slots = LARGEST_TEAM + len(program.passes) * LARGEST_CLUSTER if blocks > 1 else threads
    runtime.launch(
        _kernel(program, variant, len(weights)),
        items,
        threads,
        slots * variant.x.register.dtype.itemsize,
        (items, rows, x.shape[1], team_bits, threads >> team_bits, blocks),
        *((each.address, each.strides[0] * each.itemsize) for each in (out, x)),
        (*(w.address for w in weights), 0),
        numbers,
        cluster=blocks,
    )
