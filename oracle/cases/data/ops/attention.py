"""Sums and scores that outgrow f16, packed sequences, poisoned caches, and the points of deformable attention."""

from math import isqrt

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, for_floats
from opgold.oracle.cases.data.sequences import cache_pattern, offsets, poisoned, shared_draws, slots, spoiled
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.attention import extents_of


def _pile(rows: Rows, values_role: int) -> Array:
    if rows.role == values_role:
        return rows.draws.uniform(12_000, 24_000, rows.shape)
    return rows.draws.bell(rows.shape) * bool(rows.role)


@for_floats
def piled(rows: Rows) -> Array:
    """Equal scores and large values. From six keys on, their sum overflows f16 before it is divided."""
    return _pile(rows, values_role=2)


@for_floats
def piled_latents(rows: Rows) -> Array:
    """As `piled`, where the keys are the values too."""
    return _pile(rows, values_role=1)


@for_floats
def towering(rows: Rows) -> Array:
    """Products of queries and keys that overflow f16. One key is so far ahead that no rounding changes the result."""
    data = rows.draws.bell(rows.shape)
    if rows.role == 1:
        data[:, rows.draws.pick(range(rows.length))] = 512
    return 256 + 16 * data if rows.role == 0 else data


def _usable_rows(call: Call) -> int:
    """Those of a cache's slot that the mask covers."""
    capacity = extents_of(call).capacity
    columns = call.shape("attn_mask")[-1:] if "attn_mask" in call.args else ()
    return capacity if columns in ((), (1,)) else min(capacity, *columns)


def _no_longer_than(cuts: Array, longest: int) -> Array:
    """Move the cuts until no sequence is longer. There must be enough sequences for that."""
    most = longest * np.arange(len(cuts))
    return np.minimum.accumulate(np.maximum(cuts, cuts[-1] - most[::-1]) - most) + most


def _offsets(wanted: Wanted, name: str) -> Array:
    """Queries and keys that are equal in number are cut alike."""
    call, count = wanted.call, wanted.call.shape(name)[0] - 1
    bounds = ["max_seqlen_k" if name == "cu_seqlens_k" else "max_seqlen_q"]
    if name != "cu_seqlens_k":
        tokens = call.shape("x")[0]
    else:
        tokens = call.shape("key")[0] if "key" in call.args else _usable_rows(call)
    if "key" in call.args and call.shape("key")[0] == call.shape("x")[0]:
        bounds = ["max_seqlen_q", "max_seqlen_k"]
    elif name == "cu_seqlens_q" and call.args.get("cache_key") is not None and call["cu_seqlens_k"] is None:
        bounds += ["max_seqlen_k"] * (call["kvcache_start"] is not None)  # The queries are the new keys.
    longest = min([tokens, *(call[bound] for bound in bounds if call.args.get(bound) is not None)])
    return _no_longer_than(offsets(wanted, count, min(tokens, longest * count)), longest)


@maker
def sequence_offsets(wanted: Wanted) -> Array:
    cuts = _offsets(wanted, wanted.name)
    return spoiled(wanted, cuts, cuts[-1] + 1)


def _filling(wanted: Wanted) -> tuple[Array, Array]:
    """The keys that each sequence had before, and its new ones. The first nearly fills its slot."""
    call, extents = wanted.call, extents_of(wanted.call)
    count, has_start = extents.sequences, call["kvcache_start"] is not None
    cut_by = next((name for name in ("cu_seqlens_k", "cu_seqlens_q") if call.args.get(name) is not None), None)
    new = np.full(count, extents.keys if "key" in call.args else extents.queries)
    if cut_by == "cu_seqlens_k" or (cut_by and has_start):
        new = np.diff(_offsets(wanted, cut_by))
    if not has_start:
        return np.full(count, 0 if cut_by == "cu_seqlens_k" or "q_pe" in call.args else extents.capacity), new
    draws, room = shared_draws(wanted, "starts", extents.capacity), np.maximum(_usable_rows(call) - new, 0)
    starts = draws.integers(0, 2**40, (count,)) % (room + 1)
    starts[:1], starts[2:3] = np.maximum(room[:1] - draws.pick((0, 1, 1, 3)), 0), 0
    return starts, new


@maker
def cache_starts(wanted: Wanted) -> Array:
    return spoiled(wanted, _filling(wanted)[0], extents_of(wanted.call).capacity + 1)


@maker
def cache_slots(wanted: Wanted) -> Array:
    room = wanted.call.shape(extents_of(wanted.call).caches[0])[0]
    return spoiled(wanted, slots(wanted, wanted.shape[0], room), room)


@maker
def cached_rows(wanted: Wanted) -> Array:
    """The case's own pattern along the rows in use, and poison in the rest."""
    caches, (*lead, capacity, width) = extents_of(wanted.call).caches, wanted.shape
    if wanted.name not in caches:
        return poisoned(wanted, np.zeros(wanted.shape), np.ones((), bool))
    starts, new = _filling(wanted)
    used = np.zeros(lead[0], int)
    used[slots(wanted, len(starts), lead[0])] = starts + new * ("cache_key" in caches)
    used = used.reshape(-1, *[1] * (len(lead) + 1))
    role = 1 + caches.index(wanted.name)
    data = cache_pattern(wanted, role, (int(np.prod(lead)) * width, capacity))
    data, place = data.reshape(*lead, width, capacity).swapaxes(-1, -2), np.arange(capacity)[:, None]
    if wanted.pattern == "needle" and role == 1:
        data = np.where(place == used - 1, 6, data)
    return poisoned(wanted, data if wanted.dtype.inexact else np.clip(data * 2, -128, 127), place >= used)


def _levels(wanted: Wanted) -> Array:
    """Each about a quarter of the one before, seldom square, and together as many pixels as x has."""
    left, levels, found = wanted.call.shape("x")[1], wanted.call.shape("spatial_shapes")[0], []
    for after in reversed(range(levels)):
        share = max(min(left * 3 // 4, left - after) if after else left, 1)
        height = max(n for n in range(1, isqrt(share // 2) + 2) if after or share % n == 0)
        found.append((height, max(share // height, 1))[:: 1 if after % 2 else -1])
        left -= found[-1][0] * found[-1][1]
    return np.array(found)


@maker
def level_shapes(wanted: Wanted) -> Array:
    return spoiled(wanted, _levels(wanted), wanted.call.shape("x")[1] + 1)


@maker
def level_starts(wanted: Wanted) -> Array:
    sizes = _levels(wanted).prod(1)
    return spoiled(wanted, sizes.cumsum() - sizes, wanted.call.shape("x")[1])


@maker
def sampling_points(wanted: Wanted) -> Array:
    """Inside a level, on its edges and beyond them."""
    draws = wanted.draws
    edges = draws.among(np.array([0, 1, 0.5, -0.0625, 1.0625, -3, 4]), wanted.shape)
    return np.where(draws.uniform(0, 1, wanted.shape) < 0.2, edges, draws.uniform(0, 1, wanted.shape))
