from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, starmap
from typing import Any, cast

import numpy as np

from opgold.reference.algorithms.caches import as_numbers, for_cache
from opgold.reference.algorithms.rotation import rotated
from opgold.reference.algorithms.state_update import overwritten
from opgold.reference.arithmetic.allowances import allow_normalized_coordinates
from opgold.reference.arithmetic.ball import Ball, concatenate, where
from opgold.reference.arithmetic.functions import absolute
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import maximum
from opgold.reference.operands import as_operand
from opgold.reference.ops.attention.batches import Batch, Span, attend_each, gathered
from opgold.reference.ops.attention.dot_product import Attended, Scales, attend
from opgold.reference.ops.norm import rms_norm
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.rules.ops.attention import Extents, Sequence, extents_of, first_query, sequences_of, with_own_queries

# Every argument as a ball, and None for a parameter that the op lacks.
Given = defaultdict[str, Any]
# From some sequences, and indices into the keys of each, to those keys and their values.
Reading = Callable[[list[Sequence], Array], tuple[Real, Real]]


def scaled_dot_product_attention(
    call: Call,
    x: Real,
    key: Real,
    value: Real,
    attn_mask: Ball | None,
    q_scale: Real,
    k_scale: Real | None,
    v_scale: Real | None,
) -> Attended:
    return attend(call, x, key, value, attn_mask, (q_scale, k_scale, v_scale))


def attention(
    call: Call,
    x: Real,
    key: Real,
    value: Real,
    attn_mask: Ball | None,
    head_sink: Real | None,
    q_scale: Real,
    k_scale: Real | None,
    v_scale: Real | None,
) -> Attended:
    return attend(call, x, key, value, attn_mask, (q_scale, k_scale, v_scale), head_sink)


def _prepared(call: Call, model: Model) -> tuple[Given, Extents, list[Sequence]]:
    given: Given = defaultdict(lambda: None)
    given.update({name: as_operand(model, call, param, call[name]) for name, param in call.op.params.items()})
    for name in ("q_scale", "k_scale", "v_scale"):
        given[name] = given[name] and given[name].reshape((-1, 1, 1))
    return given, extents_of(call), sequences_of(call, lambda name: given[name].value.tolist())


def _by_head(x: Real, extents: Extents, heads: int, width: int) -> Real:
    """As [batch, heads, length, width]. Packed sequences are one batch."""
    if x.ndim == 4:
        return x
    return x.reshape((extents.batch, x.shape[0 if extents.packed else 1], heads, width)).swapaxes(1, 2)


def _column(numbers: Iterable[int]) -> Array:
    return np.array([*numbers])[:, None]


def _mask_of(mask: Ball, batch: Batch, columns: Array) -> Ball:
    """It stays broadcast along the axes that it is broadcast along."""
    shape = (*(1,) * (4 - mask.ndim), *mask.shape)
    rows, queries = batch.rows[..., None, None], batch.queries[:, None, :, None]
    wanted = rows, np.arange(shape[1])[:, None, None], queries, np.minimum(columns, shape[3] - 1)[:, None, None]
    index = tuple(np.zeros((1,) * 4, int) if length == 1 else own for own, length in zip(wanted, shape, strict=True))
    return mask.move(lambda array: array.reshape(shape)[index])


def _attended(
    call: Call, given: Given, x: Real, placed: list[tuple[Call, Sequence]], read: Reading, scales: Scales
) -> Attended:
    """Each sequence comes with the call that places its queries."""

    def span(placing: Call, own: Sequence) -> Span:
        keys = own.columns.stop - own.columns.start
        return Span(own.row, own.queries, keys, first_query(placing, len(own.query_positions), keys))

    def operands(batch: Batch) -> tuple[Real, Real, Ball | None]:
        members, mask = [placed[number][1] for number in batch.numbers], given["attn_mask"]
        mask = mask and _mask_of(mask, batch, _column(own.columns.start for own in members) + batch.keys)
        return *read(members, batch.keys), mask

    spans = list(starmap(span, placed))
    return attend_each(call, x, spans, extents_of(call).kv_heads, operands, scales, given["head_sink"])


def _seen(past: Real | None, new: Real | None, members: list[Sequence], keys: Array) -> Real:
    """Each sequence's cached rows and then its new ones. Tensors are [batch or slots, heads, length, width]."""
    fields = [(own.row, own.slot, own.start, own.keys.start - own.start, own.columns.stop) for own in members]
    rows, slots, starts, offsets, stops = np.array(fields).T[..., None]
    if new is None:
        return cast(Real, past).move(lambda array: gathered(array, slots, keys))
    if past is None or not starts.any():
        return new.move(lambda array: gathered(array, rows, offsets + keys))
    member, column = np.nonzero((keys >= starts) & (keys < stops))

    def joined(old: Array, fresh: Array) -> Array:
        seen = gathered(old, slots, keys)
        seen[member, :, column] = fresh[rows[member, 0], :, (offsets + keys)[member, column]]
        return seen

    return Real.merge(joined, [past, new])


def _reading(past: Iterable[Real | None], new: Iterable[Real | None]) -> Reading:
    """Of keys and values. A kernel may read the new rows back from its cache."""
    stored = [rows if rows is None or rows.untouched else rows.narrowed() for rows in new]
    first, second = zip(past, stored, strict=True)
    return lambda members, keys: (_seen(*first, members, keys), _seen(*second, members, keys))


def attention_varlen(call: Call, model: Model) -> Attended:
    given, _, sequences = _prepared(call, model)
    x, key, value = (given[name].move(lambda array: array.swapaxes(0, 1)[None]) for name in ("x", "key", "value"))

    def read(members: list[Sequence], keys: Array) -> tuple[Real, Real]:
        return _seen(None, key, members, keys), _seen(None, value, members, keys)

    scales = given["q_scale"], given["k_scale"], given["v_scale"]
    return _attended(call, given, x, list(with_own_queries(call, sequences)), read, scales)


scaled_dot_product_attention_varlen = attention_varlen


def _normed(given: Given, x: Real, gain: str) -> Real:
    if given[gain] is None:
        return x
    return cast(Real, rms_norm(x, x.shape[-1:], given[gain], None, given["qk_norm_eps"], None)).narrowed()


def _positioned(given: Given, x: Real, positions: list[range]) -> Real:
    if given["rope_cos"] is None:
        return x
    own = given["position_ids"].value if given["position_ids"] else np.array([*chain(*positions)], int)
    own = np.broadcast_to(own, (x.shape[0], x.shape[2])) if given["position_ids"] else own.reshape(x.shape[::2])
    return rotated(x, given["rope_cos"][own[:, None]], given["rope_sin"][own[:, None]], given["rotary_mode"])


def _queries(given: Given, extents: Extents, sequences: list[Sequence]) -> Real:
    x = _normed(given, _by_head(given["x"], extents, extents.heads, extents.width), "q_norm_gain")
    x = _positioned(given, x, [own.query_positions for own in sequences])
    return x.narrowed() if given["rope_cos"] else x


def _present(past: Real | None, new: Real, extents: Extents, sequences: list[Sequence]) -> Real:
    """`new` is [batch, heads, length, width]."""
    if past is None:
        return new[0].swapaxes(0, 1) if extents.packed else new
    if past.shape[2] < extents.capacity:
        past = concatenate([past, Real.of(new.model, np.zeros(new.shape))], 2)
    slots = np.array([own.slot for own in sequences], int).repeat([len(own.key_positions) for own in sequences])
    places = np.array([*chain(*(own.key_positions for own in sequences))], int)
    rows = new.swapaxes(1, 2).reshape((len(places), new.shape[1], new.shape[3]))
    return overwritten(past, (slots, slice(None), places), rows)


def group_query_attention(call: Call, model: Model) -> list[Real | None]:
    given, extents, sequences = _prepared(call, model)
    x, scales = _queries(given, extents, sequences), (given["q_scale"], given["k_scale"], given["v_scale"])
    key = _normed(given, _by_head(given["key"], extents, extents.kv_heads, extents.width), "k_norm_gain")
    key = _positioned(given, key, [own.key_positions for own in sequences])
    value = _by_head(given["value"], extents, extents.kv_heads, extents.value_width)
    new = list(map(for_cache, (key, value), scales[1:], (dtype_of(y.dtype) for y in call.outputs[1:3])))
    past = [as_numbers(given[name]) if name else None for name in extents.caches or (None, None)]
    presents = [_present(*each, extents, sequences) for each in zip(past, new, strict=True)]
    y, lse = _attended(call, given, x, [(call, own) for own in sequences], _reading(past, new), scales)
    return [y, *presents, lse]


group_query_attention_varlen = group_query_attention


def attention_over_cache(call: Call, model: Model) -> Attended:
    given, extents, sequences = _prepared(call, model)
    x = _queries(given, extents, sequences)
    cached = _reading([as_numbers(given[name]) for name in extents.caches], [None] * 2)

    def read(members: list[Sequence], columns: Array) -> tuple[Real, Real]:
        keys, values = cached(members, columns)
        return _normed(given, (keys * given["k_scale"]).narrowed() if given["k_scale"] else keys, "k_norm_gain"), values

    scales = given["q_scale"], None, given["v_scale"]
    return _attended(call, given, x, [(call, own) for own in sequences], read, scales)


def mla_attention(call: Call, model: Model) -> list[Real | None]:
    given, extents, sequences = _prepared(call, model)
    x = concatenate([given["x"], given["q_pe"]], 2).swapaxes(0, 1)[None]
    new = [given[name][None, None] for name in ("new_ckv", "new_kpe")]
    past = [given[name][:, None] for name in extents.caches]
    latent = _reading(past or [None] * 2, new)

    def read(members: list[Sequence], keys: Array) -> tuple[Real, Real]:
        ckv, kpe = latent(members, keys)
        return concatenate([ckv, kpe], 3), ckv

    presents = [_present(*each, extents, sequences)[:, 0] for each in zip(past, new, strict=False)]
    scales = x.constant(call["scale"]), None, None
    y, lse = _attended(call, given, x, [(call, own) for own in sequences], read, scales)
    return [y, *presents, lse]


def _taps(location: Real, extent: Array) -> tuple[Array, Real]:
    """The three pixels around each location on a new last axis, and their weights, which are 0 outside the level.

    Two would do for the true place, but rounding may move it across a pixel's centre.
    """
    place = location * Real.of(location.model, extent.astype(np.float64)) - 0.5
    place = allow_normalized_coordinates(place, extent)[..., None]
    nearest_pixel = np.rint(np.clip(np.nan_to_num(place.near), -3, extent[..., None] + 3))
    pixels = nearest_pixel + np.arange(-1, 2)
    inside = (pixels >= 0) & (pixels < extent[..., None])
    weights = where(inside, maximum(1 - absolute(place - Real.of(place.model, pixels)), 0), 0)
    unsure = ~np.isfinite(place.near) | (place.radius > 0.5) & inside.any(-1, keepdims=True)
    return np.where(inside, pixels, 0).astype(np.int64), weights.unjudged_where(np.broadcast_to(unsure, pixels.shape))


def ms_deform_attention(
    x: Real,
    spatial_shapes: Integer,
    level_start_index: Integer,
    sampling_locations: Real,
    attention_weights: Real,
) -> Real:
    batch, queries, heads, levels, points = attention_weights.shape
    height, width = spatial_shapes.value.astype(np.int64).T[..., None]
    (columns, across), (rows, down) = (
        _taps(sampling_locations[..., 0], width),
        _taps(sampling_locations[..., 1], height),
    )
    pixels = (
        level_start_index.value[:, None, None, None] + rows[..., None] * width[..., None, None] + columns[..., None, :]
    )
    weights = down[..., None] * across[..., None, :]
    taps = (batch, queries, heads, levels * points, 9)
    pixels, weights = pixels.reshape(taps), weights.reshape(taps)
    values = x[np.arange(batch).reshape(-1, 1, 1, 1, 1), pixels, np.arange(heads)[:, None, None]]
    # A pixel of weight 0 may be read or not, which matters only if it is not finite.
    idle = (weights.near == 0)[..., None] & ~np.isfinite(values.near)
    samples = (weights[..., None, :] @ where(idle, 0, values))[..., 0, :]
    samples = samples.unjudged_where((idle & (weights.reach > 0)[..., None]).any(-2)).narrowed()
    terms = (samples * attention_weights.reshape((*taps[:-1], 1))).narrowed()
    return terms.sum(3, running=True).reshape((batch, queries, heads * x.shape[-1]))
