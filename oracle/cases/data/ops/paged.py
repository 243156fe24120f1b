"""Tables of shuffled and shared pages, the slots that queries choose, and pools with poison in all other slots."""

from math import prod
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker
from opgold.oracle.cases.data.sequences import cache_pattern, offsets, poisoned, shared_draws, spoiled
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.paged import NO_SLOT, pool_shape, pools


class _Use(NamedTuple):
    """What a case's tensors must agree on. Slots are counted through all the pages."""

    order: Array  # Every slot, as the first sequence would meet them.
    used: Array  # Whether each slot is read.
    last: Array  # The slots at which sequences end.
    table: Array  # Of pages, or of chosen slots.
    lengths: Array


def _shuffled(wanted: Wanted, count: int) -> Array:
    return np.argsort(shared_draws(wanted, "pool", count).bits((count,)), kind="stable")


@maker
def query_offsets(wanted: Wanted) -> Array:
    tokens = wanted.call.shape("x")[0]
    return spoiled(wanted, offsets(wanted, wanted.shape[0] - 1, tokens), tokens + 1)


def _lengths(wanted: Wanted) -> Array:
    """The first sequence ends in its table's last page, and the third is as short as can be.

    The rest end anywhere, or with a page, or just after one.
    """
    call, size = wanted.call, pool_shape(wanted.call)[1]
    count, columns = call.shape("block_table")
    draws, most = shared_draws(wanted, "lengths", count, columns), columns * size
    lengths = draws.integers(min(1, most), most, (count,))
    at_an_edge = -(-lengths // size) * size + draws.integers(0, 1, (count,))
    lengths = np.where(draws.signs((count,)) > 0, lengths, at_an_edge)
    lengths[:1], lengths[2:3] = most - draws.pick((0, 1, 1, size // 2, size - 1)) % size, 0
    if call["cu_seqlens_q"] is not None:
        lengths = np.maximum(lengths, np.diff(offsets(wanted, count, call.shape("x")[0])))
    return np.clip(lengths, 0, most if pool_shape(call)[0] else 0)


def _paging(wanted: Wanted) -> _Use:
    """Every other sequence shares the first one's leading pages. One page is kept for unused entries to point at."""
    (count, size), lengths = pool_shape(wanted.call), _lengths(wanted)
    pages, column = _shuffled(wanted, max(count, 1)), np.arange(wanted.call.shape("block_table")[1])
    needed = -(-lengths // size)
    shared = np.maximum(np.minimum(needed, needed[:1]) - 1, 0) // 2 + (np.minimum(needed, needed[:1]) > 1)
    shared *= np.arange(len(lengths)) % 2
    starts = (needed - shared).cumsum() - needed
    table = pages[(np.where(column < shared[:, None], 0, starts[:, None]) + column) % max(count - 1, 1)]
    filled, filling = np.zeros(len(pages), int), np.clip(lengths[:, None] - column * size, 0, size)
    np.maximum.at(filled, table, filling)
    last = (table * size + filling - 1)[column == needed[:, None] - 1]
    table = np.where(filling > 0, table, shared_draws(wanted, "padding").pick((pages[-1], pages[-1], NO_SLOT)))
    order = (pages[:, None] * size + np.arange(size)).ravel()
    return _Use(order, (np.arange(size) < filled[:, None]).ravel(), last, table, lengths)


def _choosing(wanted: Wanted) -> _Use:
    """In turn, a query has every index, lacks some here and there, has none, and lacks its last ones."""
    (tokens, count), slots = wanted.call.shape("indices"), prod(pool_shape(wanted.call))
    draws, order, column = shared_draws(wanted, "choices", count), _shuffled(wanted, max(slots, 1)), np.arange(count)
    # The two ends come last, and stay unused: a kernel that does not skip −1 reads one of them.
    order, usable = order[np.argsort(np.isin(order, (0, slots - 1)), kind="stable")], max(slots - 2, min(slots, 1))
    starts = draws.integers(0, usable, (tokens, 1)) * (np.arange(tokens) > 0)[:, None]
    scattered, leading = draws.integers(0, 2, (tokens, count)) > 0, column <= draws.integers(0, count, (tokens, 1))
    turn = np.arange(tokens)[:, None] % 4
    present = ((turn == 0) | (turn == 1) & scattered | (turn == 3) & leading) & (column < usable)
    table = np.where(present, order[(starts + column) % max(usable, 1)], NO_SLOT)
    return _Use(order, np.isin(np.arange(slots), table), table[:, -1:][present[:, -1:]], table, present.sum(1))


@maker
def paged_lengths(wanted: Wanted) -> Array:
    return spoiled(wanted, _lengths(wanted), wanted.call.shape("block_table")[1] * pool_shape(wanted.call)[1] + 1)


@maker
def page_tables(wanted: Wanted) -> Array:
    table = _paging(wanted).table
    if wanted.invalid:  # The first sequence uses all its entries.
        table[0, -1] = pool_shape(wanted.call)[0] if wanted.invalid == INVALID else -1
    return table


def _with_bad_slot(wanted: Wanted, slots: Array) -> Array:
    if wanted.invalid:
        slots.flat[-1] = prod(pool_shape(wanted.call)) if wanted.invalid == INVALID else NO_SLOT - 1
    return slots


@maker
def chosen_slots(wanted: Wanted) -> Array:
    return _with_bad_slot(wanted, _choosing(wanted).table)


@maker
def paged_rows(wanted: Wanted) -> Array:
    """The case's own pattern along the first sequence and on through the others, and poison where nothing is read."""
    use = _choosing(wanted) if "indices" in wanted.call.args else _paging(wanted)
    role, data = 1 + pools(wanted.call).index(wanted.name), np.empty((len(use.order), prod(wanted.shape[2:])))
    data[use.order] = cache_pattern(wanted, role, data.shape[::-1]).T
    if wanted.pattern == "needle" and role == 1:
        data[use.last] = 6
    data = data if wanted.dtype.inexact else np.clip(data * 2, -128, 127)
    return poisoned(wanted, data, ~use.used[:, None]).reshape(wanted.shape)


@maker
def stale_rows(wanted: Wanted) -> Array:
    return poisoned(wanted, wanted.draws.bell(wanted.shape) * 4, wanted.draws.integers(0, 3, wanted.shape) == 0)


@maker
def free_slots(wanted: Wanted) -> Array:
    """Either a run through shuffled pages, as in a prefill, or single slots anywhere. Every fifth token is padding."""
    (pages, size), (tokens,) = pool_shape(wanted.call), wanted.shape
    if wanted.draws.pick((True, False)):
        order = (_shuffled(wanted, pages)[:, None] * size + np.arange(size)).ravel()[size // 2 :]
    else:
        order = _shuffled(wanted, pages * size)
    slots = np.concatenate([order[:tokens], np.full(max(tokens - len(order), 0), NO_SLOT)])
    slots[1::5] = NO_SLOT
    return _with_bad_slot(wanted, slots)
