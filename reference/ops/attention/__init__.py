from collections import defaultdict
from itertools import chain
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
from opgold.reference.ops.attention.dot_product import Attended, attend
from opgold.reference.ops.norm import rms_norm
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape, dtype_of
from opgold.spec.rules.ops.attention import Extents, Sequence, extents_of, returns_lse, sequences_of, with_own_queries

# Every argument as a ball, and None for a parameter that the op lacks.
Given = defaultdict[str, Any]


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


def _mask_of(mask: Ball | None, extents: Extents, sequence: Sequence) -> Ball | None:
    def part(array: Array) -> Array:
        columns = extents.capacity if array.shape[-1:] in ((), (1,)) else array.shape[-1]
        whole = np.broadcast_to(array, (extents.batch, extents.heads, extents.queries, columns))
        return whole[sequence.row, :, sequence.queries, sequence.columns]

    return mask and mask.move(part)


def joined(call: Call, model: Model, results: list[Attended]) -> Attended:
    """From each sequence's [heads, length, ...] to the layout of the queries."""
    heads_first = len(call.outputs[0].shape) == 4

    def output(parts: list[Any], shape: Shape) -> Real:
        if not parts:
            return Real.of(model, np.zeros(shape))
        return concatenate(parts if heads_first else [each.swapaxes(0, 1) for each in parts], 0).reshape(shape)

    lse = output([each.lse for each in results], call.outputs[-1].shape) if returns_lse(call) else None
    return Attended(output([each.y for each in results], call.outputs[0].shape), lse)


def attention_varlen(call: Call, model: Model) -> Attended:
    given, extents, sequences = _prepared(call, model)
    x, key, value = (given[name].swapaxes(0, 1) for name in ("x", "key", "value"))
    scales = given["q_scale"], given["k_scale"], given["v_scale"]

    def one(placed: Call, own: Sequence) -> Attended:
        mask = _mask_of(given["attn_mask"], extents, own)
        return attend(placed, x[:, own.queries], key[:, own.keys], value[:, own.keys], mask, scales, given["head_sink"])

    return joined(call, model, [one(*each) for each in with_own_queries(call, sequences)])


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


def _seen(past: Real | None, new: Real, own: Sequence) -> Real:
    """A sequence's cached rows and then its new ones. No other row of the cache is read."""
    rows = new[own.row, :, own.keys]
    rows = rows if rows.untouched else rows.narrowed()
    return rows if past is None else concatenate([past[own.slot, :, : own.start], rows], 1)


def group_query_attention(call: Call, model: Model) -> list[Real | None]:
    given, extents, sequences = _prepared(call, model)
    x, scales = _queries(given, extents, sequences), (given["q_scale"], given["k_scale"], given["v_scale"])
    key = _normed(given, _by_head(given["key"], extents, extents.kv_heads, extents.width), "k_norm_gain")
    key = _positioned(given, key, [own.key_positions for own in sequences])
    value = _by_head(given["value"], extents, extents.kv_heads, extents.value_width)
    new = list(map(for_cache, (key, value), scales[1:], (dtype_of(y.dtype) for y in call.outputs[1:3])))
    past = [as_numbers(given[name]) if name else None for name in extents.caches or (None, None)]

    def one(own: Sequence) -> Attended:
        keys, values = (_seen(*each, own) for each in zip(past, new, strict=True))
        mask = _mask_of(given["attn_mask"], extents, own)
        return attend(call, x[own.row, :, own.queries], keys, values, mask, scales, given["head_sink"])

    presents = [_present(*each, extents, sequences) for each in zip(past, new, strict=True)]
    y, lse = joined(call, model, list(map(one, sequences)))
    return [y, *presents, lse]


group_query_attention_varlen = group_query_attention


def attention_over_cache(call: Call, model: Model) -> Attended:
    given, extents, sequences = _prepared(call, model)
    x, caches = _queries(given, extents, sequences), [as_numbers(given[name]) for name in extents.caches]
    scales = given["q_scale"], None, given["v_scale"]

    def one(own: Sequence) -> Attended:
        keys, values = (cache[own.slot, :, own.columns] for cache in caches)
        keys = _normed(given, (keys * given["k_scale"]).narrowed() if given["k_scale"] else keys, "k_norm_gain")
        mask = _mask_of(given["attn_mask"], extents, own)
        return attend(call, x[own.row, :, own.queries], keys, values, mask, scales, given["head_sink"])

    return joined(call, model, list(map(one, sequences)))


def mla_attention(call: Call, model: Model) -> list[Real | None]:
    given, extents, sequences = _prepared(call, model)
    x, scale = concatenate([given["x"], given["q_pe"]], 2).swapaxes(0, 1), given["x"].constant(call["scale"])
    new = [given[name][None, None] for name in ("new_ckv", "new_kpe")]
    past = [given[name][:, None] for name in extents.caches]

    def one(own: Sequence) -> Attended:
        ckv, kpe = (_seen(*each, own) for each in zip(past or [None, None], new, strict=True))
        return attend(call, x[:, own.queries], concatenate([ckv, kpe], 2), ckv, None, (scale, None, None))

    presents = [_present(*each, extents, sequences)[:, 0] for each in zip(past, new, strict=False)]
    y, lse = joined(call, model, list(map(one, sequences)))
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
