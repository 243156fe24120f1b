"""Rules for attention over packed sequences and caches. They read parameters by name, if the op has them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import inf, prod, sqrt
from typing import NamedTuple

from opgold.spec.caching import once_for_each
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.rules import constraints, defaults, mixing, shapes
from opgold.spec.rules.constraints import positive, same_dtype, same_or_compute_dtype
from opgold.spec.rules.named_axes import refuse_given, require_axes, require_divisor
from opgold.spec.rules.ops.rotary import require_tables
from opgold.spec.rules.sequences import require_slot_shapes, require_slots, require_within, sequence_count, spans
from opgold.spec.rules.shapes import require_broadcast_to

_CACHES = ("past_key", "past_value"), ("cache_key", "cache_value"), ("ckv_cache", "kpe_cache")
_PRESENTS = "out_present_key", "out_present_value"
_EMPTY_LSE = {"neg_inf": -inf, "pos_inf": inf, "zero": 0.0}


class Extents(NamedTuple):
    packed: bool  # The sequences lie end to end, as one batch.
    batch: int
    sequences: int
    heads: int
    queries: int
    width: int
    kv_heads: int
    keys: int  # The new ones.
    value_width: int
    caches: tuple[str, ...]  # The parameters that hold the keys and the values of earlier tokens, if any.
    capacity: int  # The most keys that a sequence may see.


class Sequence(NamedTuple):
    row: int  # In the batch.
    queries: slice
    keys: slice  # Its new ones.
    slot: int
    start: int  # The keys that it had before.
    columns: slice  # All its keys, in a mask and in the cache.

    @property
    def key_positions(self) -> range:
        return range(self.start, self.start + self.keys.stop - self.keys.start)

    @property
    def query_positions(self) -> range:
        """Its queries are its last tokens."""
        return range(self.key_positions.stop - (self.queries.stop - self.queries.start), self.key_positions.stop)


def _has(call: Call, name: str) -> bool:
    return call.args.get(name) is not None


def starts_together(call: Call) -> bool:
    """Whether the first query is at the first key, as in PyTorch. Otherwise the last query is at the last key."""
    op = call.op.forward or call.op
    return call.args.get("causal_anchor") == "top_left" or op.name == "scaled_dot_product_attention"


def first_query(call: Call, queries: int, keys: int) -> int:
    """Its position among the keys."""
    return call.placement.get("first_query", 0 if starts_together(call) else keys - queries)


def returns_lse(call: Call) -> bool:
    """An op without the switch always does."""
    return call.args.get("return_lse", True)


def empty_lse(call: Call) -> float:
    """That of a query with no key."""
    return _EMPTY_LSE[call.args.get("empty_lse", "neg_inf")]


def _split(call: Call, name: str, count: str, packed: bool, heads: int | None = None) -> Shape:
    """As (batch, heads, length, width). Where heads share an axis with the width, `count` names their number."""
    lead = ("tokens",) if packed else ("batch", "length")
    apart = (*lead, "heads", "width") if packed else ("batch", "heads", "length", "width")
    shape = require_axes(call, name, apart, *[(*lead, "heads * width")] * (count in call.args))
    heads = call.args.get(count) or heads
    if len(shape) == len(apart):
        found = (1, shape[1], shape[0], shape[2]) if packed else shape
        if call.args.get(count) not in (None, found[1]):
            raise ShapeError(call.name, count, f"must be the number of heads of {name}, {found[1]}, but is {heads}")
        return found
    if not heads:
        raise ArgumentError(call.name, count, f"is required, since the heads of {name} have no axis of their own")
    require_divisor(call, count, "heads", heads, shape[-1])
    return (1 if packed else shape[0], heads, shape[-2], shape[-1] // heads)


def _caches(call: Call) -> tuple[str, ...]:
    for pair in (*_CACHES, _PRESENTS):
        if _has(call, pair[0]) != _has(call, pair[1]):
            missing, given = pair[:: 1 if _has(call, pair[1]) else -1]
            raise ArgumentError(call.name, missing, f"is required with {given}")
    return next((pair for pair in (*_CACHES, *[_PRESENTS] * _has(call, "kvcache_start")) if _has(call, pair[0])), ())


def _latent_extents(call: Call) -> Extents:
    tokens, heads, width = require_axes(call, "x", ("tokens", "heads", "width"))
    turned = require_axes(call, "q_pe", (tokens, heads, "rotary width"))[-1]
    require_axes(call, "new_ckv", (tokens, width))
    require_axes(call, "new_kpe", (tokens, turned))
    capacity = tokens
    if caches := _caches(call):
        slots, capacity, _ = require_axes(call, caches[0], ("slots", "capacity", width))
        require_axes(call, caches[1], (slots, capacity, turned))
    count = sequence_count(call, "cu_seqlens_q") if _has(call, "cu_seqlens_q") else 1
    return Extents(True, 1, count, heads, tokens, width + turned, 1, tokens, width, caches, capacity)


@once_for_each
def extents_of(call: Call) -> Extents:
    if "q_pe" in call.args:
        return _latent_extents(call)
    packed, caches = _has(call, "cu_seqlens_q"), _caches(call)
    batch, heads, queries, width = _split(call, "x", "num_heads", packed)
    if "key" in call.args:
        key = _split(
            call, "key", "kv_num_heads", packed, call.shape("key")[-1] // width if width and call.shape("key") else 0
        )
        value = _split(call, "value", "kv_num_heads", packed, key[1])
        if (key[0], key[3]) != (batch, width):
            raise ShapeError(call.name, "key", f"must have the batch and head width of x, {batch} and {width}")
        if value[:3] != key[:3]:
            raise ShapeError(call.name, "value", f"must have the batch, heads and length of key, {list(key[:3])}")
        _, kv_heads, keys, value_width = value
    else:
        (_, kv_heads, _, value_width), keys = _split(call, caches[1], "kv_num_heads", False), 0
    require_divisor(call, "key" if "key" in call.args else caches[0], "heads", kv_heads, heads)
    capacity = keys
    if caches:
        slots, _, held, _ = require_axes(call, caches[0], ("slots", kv_heads, "capacity", width))
        require_axes(call, caches[1], (slots, kv_heads, held, value_width))
        capacity = held if _has(call, "kvcache_start") else held + keys
    count = sequence_count(call, "cu_seqlens_q") if packed else batch
    return Extents(packed, batch, count, heads, queries, width, kv_heads, keys, value_width, caches, capacity)


def sequences_of(call: Call, read: Callable[[str], list[int]]) -> list[Sequence]:
    """`read` gives the values of an integer tensor."""
    extents = extents_of(call)
    count, reads_only = extents.sequences, "cache_key" in call.args

    def cut(name: str, total: int | None) -> list[range]:
        return spans(call, name, read(name), total) if _has(call, name) else [range(total or 0)] * count

    queries = cut("cu_seqlens_q", call.placement.get("all_queries", extents.queries))
    if _has(call, "cu_seqlens_k") or "key" in call.args:
        keys = cut("cu_seqlens_k", None if reads_only else extents.keys)
    else:
        keys = [range(extents.capacity)] * count if reads_only and not _has(call, "kvcache_start") else queries
    appended = extents.capacity - extents.keys if "key" in call.args else 0
    starts = read("kvcache_start") if _has(call, "kvcache_start") else [appended] * count
    slots = read("slot_ids") if _has(call, "slot_ids") else range(count)
    found = []
    for row, (q, k, start, slot) in enumerate(zip(queries, keys, starts, slots, strict=True)):
        own = slice(k.start, k.stop)
        columns = slice(0, start + k.stop - k.start) if extents.caches else own
        found.append(Sequence(0 if extents.packed else row, slice(q.start, q.stop), own, slot, start, columns))
    return found


def with_own_queries(call: Call, sequences: list[Sequence]) -> Iterator[tuple[Call, Sequence]]:
    """For a part that has only some of the packed queries: each sequence's share, and a call that places it."""
    held = call.placement.get("queries", slice(0, call.shape("x")[0]))
    for own in sequences:
        start, stop = (min(max(end, held.start), held.stop) for end in (own.queries.start, own.queries.stop))
        if start < stop:
            first = first_query(call, len(own.query_positions), len(own.key_positions)) + start - own.queries.start
            share = own._replace(queries=slice(start - held.start, stop - held.start))
            yield replace(call, placement={"first_query": first}), share


def _check_cache(call: Call, extents: Extents) -> None:
    if not extents.caches:
        refuse_given(call, "without a cache", "kvcache_start", "slot_ids")
        return
    if "key" in call.args and not _has(call, "kvcache_start"):
        refuse_given(call, "without kvcache_start", "slot_ids")
        if extents.packed:
            raise ArgumentError(call.name, "kvcache_start", "is required with a cache")
    require_axes(call, "kvcache_start", (extents.sequences,))
    require_slot_shapes(call, extents.caches[0], extents.sequences)


def _check_longest(call: Call, extents: Extents) -> None:
    """However the tokens are cut, some sequence has at least the mean number. `sequences_fit` checks each one."""
    queries, keys = extents.batch * extents.queries, extents.batch * extents.keys
    if "cache_key" in call.args and not _has(call, "cu_seqlens_k"):
        keys = queries if _has(call, "kvcache_start") else extents.capacity * extents.sequences
    for name, tokens in (("max_seqlen_q", queries), ("max_seqlen_k", keys)):
        if _has(call, name) and extents.sequences and call[name] < (least := -(-tokens // extents.sequences)):
            rule = f"must be at least {least}, for {tokens} tokens in {extents.sequences} sequences"
            raise ArgumentError(call.name, name, f"{rule}, but is {call[name]}")


def require_cache_dtypes(call: Call, *names: str) -> None:
    for name in names:
        if (found := dtype_of(call[name].dtype)) is not call.dtype and found.dtype.itemsize > 1:
            raise DTypeError(call.name, name, f"must have the dtype of x, {call.dtype}, or 8 bits, but is {found}")


def _check_stored_dtypes(call: Call) -> None:
    require_cache_dtypes(call, *(name for pair in (*_CACHES, _PRESENTS) for name in pair if _has(call, name)))
    for past, present in zip(_CACHES[0], _PRESENTS, strict=True):
        if _has(call, past):
            same_dtype(call, past, present)


def _check_fused_steps(call: Call, extents: Extents) -> None:
    require_tables(call, "rope_cos", "rope_sin")
    if call["rope_cos"] is None:
        refuse_given(call, "without rope_cos and rope_sin", "position_ids", "rotary_mode")
    elif 2 * (pairs := require_axes(call, "rope_cos", ("positions", "pairs"))[1]) > extents.width:
        raise ShapeError(call.name, "rope_cos", f"must have at most {extents.width // 2} pairs, but has {pairs}")
    require_axes(call, "position_ids", *((*lead, extents.queries) for lead in ((), (1,), (extents.batch,))))
    if call["position_ids"] is not None and "key" in call.args and extents.keys != extents.queries:
        raise ShapeError(call.name, "position_ids", "needs as many new keys as queries")
    for gain in ("q_norm_gain", "k_norm_gain"):
        require_axes(call, gain, (extents.width,))
    if call["q_norm_gain"] is None and call["k_norm_gain"] is None:
        refuse_given(call, "without q_norm_gain or k_norm_gain", "qk_norm_eps")


@constraints.rule
def softmax_options_fit(call: Call) -> None:
    heads = extents_of(call).heads if "cu_seqlens_q" in call.args or "past_key" in call.args else None
    require_axes(call, "head_sink", (prod(call.shape("x")[-3:-2]) if heads is None else heads,))
    same_or_compute_dtype(call, "head_sink")
    cap_and_window_fit(call)


@constraints.rule
def cap_and_window_fit(call: Call) -> None:
    positive(call, "softcap")
    if call["sliding_window"] is None:
        refuse_given(call, "without sliding_window", "window_counts_query")


@constraints.rule
def heads_fit(call: Call) -> None:
    extents = extents_of(call)
    _check_cache(call, extents)
    _check_stored_dtypes(call)
    if "q_pe" in call.args:
        return
    if "cu_seqlens_k" in call.args:
        require_axes(call, "cu_seqlens_k", (extents.sequences + 1,))
        _check_longest(call, extents)
    for name, heads in (("q_scale", extents.heads), ("k_scale", extents.kv_heads), ("v_scale", extents.kv_heads)):
        require_axes(call, name, (), (1,), (heads,), (heads, 1), (heads, 1, 1))
    same_or_compute_dtype(call, "attn_mask", "q_scale", "k_scale", "v_scale")
    # With a cache, a mask need only reach the last key in use.
    columns = min((*call.shape("attn_mask")[-1:], extents.capacity)) if extents.caches else extents.capacity
    require_broadcast_to(call, "attn_mask", (extents.batch, extents.heads, extents.queries, columns))
    if "rope_cos" in call.args:
        _check_fused_steps(call, extents)
        same_or_compute_dtype(call, "q_norm_gain", "k_norm_gain")


@constraints.rule
def sequences_fit(call: Call) -> None:
    extents, rows = extents_of(call), call.shape("rope_cos")[0] if _has(call, "rope_cos") else None
    if extents.caches:
        require_within(call, "kvcache_start", extents.capacity + 1)
        require_slots(call, extents.caches[0], distinct="cache_key" not in call.args)
    if rows is not None:
        require_within(call, "position_ids", rows)
    columns = prod(call.shape("attn_mask")[-1:]) if "attn_mask" in call.args else 1
    for number, own in enumerate(sequences_of(call, lambda name: call[name].tolist())):
        if (used := own.columns.stop) > extents.capacity:
            rule = f"must have room for the {used} keys of sequence {number}, but has room for {extents.capacity}"
            raise DataError(call.name, extents.caches[0], rule)
        if columns != 1 and used > columns:
            raise DataError(call.name, "attn_mask", f"must cover the {used} keys of sequence {number}")
        for name, count in (("max_seqlen_q", len(own.query_positions)), ("max_seqlen_k", len(own.key_positions))):
            if _has(call, name) and count > call[name]:
                raise DataError(
                    call.name, name, f"must be at least {count}, for sequence {number}, but is {call[name]}"
                )
        if rows is not None and call["position_ids"] is None and (used > rows or own.query_positions.start < 0):
            rule = f"has {rows} rows, but sequence {number} is at positions {own.query_positions.start} to {used - 1}"
            raise DataError(call.name, "rope_cos", rule)


@shapes.rule
def attended_heads(call: Call) -> Shape:
    """In the layout of the queries."""
    extents, shape = extents_of(call), call.shape("x")
    apart = len(shape) == (3 if extents.packed else 4)
    return (*shape[:-1], extents.value_width * (1 if apart else extents.heads))


def _if_lse_is_wanted(call: Call, shape: Shape) -> Shape | None:
    if returns_lse(call):
        return shape
    refuse_given(call, "without return_lse", "lse_base", "empty_lse")
    return None


@shapes.rule
def one_per_query(call: Call) -> Shape | None:
    return _if_lse_is_wanted(call, first_output(call)[:-1])


@shapes.rule
def one_per_query_head(call: Call) -> Shape | None:
    """Heads that share an axis with the width get that axis."""
    extents, rows = extents_of(call), first_output(call)[:-1]
    return _if_lse_is_wanted(call, rows if len(rows) == (2 if extents.packed else 3) else (*rows, extents.heads))


@shapes.rule
def present(call: Call, new: str) -> Shape:
    extents = extents_of(call)
    width = extents.width if new == "key" else extents.value_width
    if extents.packed and not extents.caches:
        return extents.keys, extents.kv_heads, width
    return (
        call.shape(extents.caches[0])[0] if extents.caches else extents.batch,
        extents.kv_heads,
        extents.capacity,
        width,
    )


@shapes.rule
def same_if_given(call: Call, name: str) -> Shape | None:
    return call.shape(name) if _has(call, name) else None


@defaults.rule
def inverse_root_of_head(call: Call) -> float:
    """It also serves calls that are about to be refused."""
    width = sum(prod(call.shape(name)[-1:]) for name in ("x", "q_pe") if name in call.args)
    flat = len(call.shape("x")) == (2 if _has(call, "cu_seqlens_q") else 3)
    return 1 / sqrt(max(width // (call.args.get("num_heads") or 1) if flat else width, 1))


@mixing.work
def attention_scores(call: Call) -> int:
    if "cu_seqlens_q" not in call.args and "past_key" not in call.args:
        return prod(call.outputs[0].shape[:-1]) * call.shape("key")[-2] * max(call.shape("x")[-1], 16) // 2
    extents = extents_of(call)
    scores = extents.batch * extents.heads * extents.queries * extents.capacity * max(extents.width, 16) // 2
    return max(scores, sum(prod(call.shape(name)) for name in extents.caches) // 2) + extents.sequences**2


@shapes.rule
def deformed(call: Call) -> Shape:
    batch, _, heads, width = require_axes(call, "x", ("batch", "pixels", "heads", "width"))
    levels, _ = require_axes(call, "spatial_shapes", ("levels", 2))
    require_axes(call, "level_start_index", (levels,))
    points = require_axes(call, "sampling_locations", (batch, "queries", heads, levels, "points", 2))
    require_axes(call, "attention_weights", points[:-1])
    return batch, points[1], heads * width


@constraints.rule
def levels_fit(call: Call) -> None:
    pixels = call.shape("x")[1]
    for start, (height, width) in zip(call["level_start_index"].tolist(), call["spatial_shapes"].tolist(), strict=True):
        if min(height, width) < 1:
            raise DataError(call.name, "spatial_shapes", f"must be positive, but holds {height} by {width}")
        if not 0 <= start <= pixels - height * width:
            rule = f"must keep each level within the {pixels} pixels of x, but starts {height} by {width} at {start}"
            raise DataError(call.name, "level_start_index", rule)


@mixing.work
def sampled_taps(call: Call) -> int:
    return 18 * prod(call.shape("attention_weights")) * (call.shape("x")[-1] + 4)
