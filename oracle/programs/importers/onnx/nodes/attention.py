"""Attention and rotary embeddings: the standard's, and ONNX Runtime's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, UnsupportedError, refuse
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of

_MASKED = -10000.0  # What ONNX Runtime adds to the score of a masked key.


def _heads(g: Ops, x: Symbol, count: int | None) -> Symbol:
    """[batch, length, heads * width] as [batch, heads, length, width]."""
    return g.transpose(g.unflatten(x, 2, [count, -1]), 1, 2) if x.ndim == 3 else x


def _merged(g: Ops, y: Symbol) -> Symbol:
    return g.flatten(g.transpose(y, 1, 2), 2)


def _after(g: Ops, past: Symbol | None, new: Symbol) -> Symbol:
    return new if past is None else g.concat([past, new], 2)


def _attention(
    g: Ops, x: Symbol, key: Symbol, value: Symbol, mask: Symbol | None = None, past_key: Symbol | None = None,
    past_value: Symbol | None = None, *, q_num_heads: int | None = None, kv_num_heads: int | None = None,
    scale: float | None = None, softcap: float = 0, is_causal: int = 0, left_window_size: int = -1,
    softmax_precision: int = 1,
) -> tuple[Symbol, ...]:  # fmt: skip
    """Other forms are left to the standard's own function."""
    refuse(g.wants(3) or softmax_precision != 1, "the output of scores, or a softmax in another type than f32,")
    query, new = _heads(g, x, q_num_heads), _heads(g, key, kv_num_heads)
    key, value = _after(g, past_key, new), _after(g, past_value, _heads(g, value, kv_num_heads))
    refuse(past_key and (is_causal or left_window_size >= 0) and new.shape[2] != query.shape[2], "this causal mask")
    refuse(mask and mask.shape[-1] != key.shape[2], "a mask that does not cover every key")
    window = {"sliding_window": left_window_size, "window_counts_query": False} if left_window_size >= 0 else {}
    options = {
        "q_scale": scale,
        "softcap": softcap or None,
        "causal_anchor": "bottom_right" if past_key else "top_left",
    }
    y = g.attention(query, key, value, mask, is_causal=bool(is_causal), **options, **window)
    return _merged(g, y) if x.ndim == 3 else y, key, value


def _rotary(
    g: Ops, x: Symbol, cos: Symbol, sin: Symbol, positions: Symbol | None = None, *, interleaved: int = 0,
    rotary_embedding_dim: int = 0, num_heads: int = 0,
) -> Symbol:  # fmt: skip
    if positions:
        g.indexes(positions, cos.shape[0])
    mode = "interleaved" if interleaved else "half"
    y = g.rotary_embedding(_heads(g, x, num_heads), positions, cos, sin, mode, rotary_embedding_dim or None)
    return _merged(g, y) if x.ndim == 3 else y


def _runtimes_rotary(
    g: Ops, x: Symbol, positions: Symbol, cos: Symbol, sin: Symbol, *, num_heads: int = 0, scale: float = 1.0,
    is_packed_batching: int = 0, **options: Any,
) -> Symbol:  # fmt: skip
    """A single position is that of the first token."""
    refuse(scale != 1 or is_packed_batching, "a scale or packed batching")
    if positions.ndim < 2:
        positions = g.add(positions, constant(np.arange(x.shape[-2])))
    return _rotary(g, x, cos, sin, positions, num_heads=num_heads or x.shape[-1] // (2 * cos.shape[-1]), **options)


def _attended(
    g: Ops, query: Symbol, key: Symbol, value: Symbol, mask: Symbol | None, bias: Symbol | None, *,
    scale: float = 0, mask_filter_value: float = _MASKED, unidirectional: int = 0,
) -> Symbol:  # fmt: skip
    """The mask has each sequence's length, or a nonzero for each key that is kept."""
    if mask:
        refuse(mask.ndim > 3 or mask.shape[0] != query.shape[0], f"a mask of the shape {list(mask.shape)}")
        if mask.ndim == 1:
            g.ranges[mask] = 1, key.shape[2]
        kept = g.gt(g.unsqueeze(mask, 1), constant(np.arange(key.shape[2]))) if mask.ndim == 1 else g.gt(mask, 0)
        kept = g.reshape(kept, [query.shape[0], 1, -1, key.shape[2]])
        lowest = max(mask_filter_value, -dtype_of(query.dtype).largest)
        bias = g.plus(g.where(kept, constant(0, query.dtype), constant(lowest, query.dtype)), bias)
    return _merged(g, g.attention(query, key, value, bias, is_causal=bool(unidirectional), q_scale=scale or None))


def _projecting_attention(
    g: Ops, x: Symbol, weight: Symbol, bias: Symbol | None = None, mask: Symbol | None = None, past: Any = None,
    score_bias: Symbol | None = None, *, num_heads: int, qkv_hidden_sizes: Sequence[int] = (), do_rotary: int = 0,
    past_present_share_buffer: int = 0, **options: Any,
) -> tuple[Symbol, Symbol | None]:  # fmt: skip
    refuse(do_rotary or past_present_share_buffer, "rotation or a shared cache")
    parts = g.split_with_sizes(g.matmul(x, weight, bias), qkv_hidden_sizes or [weight.shape[1] // 3] * 3, -1)
    query, key, value = (_heads(g, part, num_heads) for part in parts)
    if past:
        key, value = _after(g, g.select(past, 0, 0), key), _after(g, g.select(past, 0, 1), value)
    return _attended(g, query, key, value, mask, score_bias, **options), g.stack([key, value]) if g.wants(1) else None


def _multi_head_attention(
    g: Ops, x: Symbol, key: Symbol | None = None, value: Symbol | None = None, bias: Symbol | None = None,
    mask: Symbol | None = None, score_bias: Symbol | None = None, past_key: Symbol | None = None,
    past_value: Symbol | None = None, *, num_heads: int, **options: Any,
) -> tuple[Symbol, ...]:  # fmt: skip
    if key is None or value is None:
        raise UnsupportedError("packed queries, keys and values are not supported")
    parts = [x, key, value]
    if bias:  # Keys and values that come as heads already hold theirs.
        biases = g.split_with_sizes(bias, [x.shape[-1], x.shape[-1], bias.shape[0] - 2 * x.shape[-1]])
        parts = [g.add(part, own) if part.ndim == 3 else part for part, own in zip(parts, biases, strict=True)]
    query, key, value = (_heads(g, part, num_heads) for part in parts)
    key, value = _after(g, past_key, key), _after(g, past_value, value)
    return _attended(g, query, key, value, mask, score_bias, **options), key, value


def _cached(g: Ops, past: Symbol | None, new: Symbol, start: Symbol, room: int) -> Symbol:
    """Each sequence's new rows follow its own `start` old ones. The rest of the room holds zeros."""
    if past is None:
        return new
    offsets = g.sub(constant(np.arange(room).reshape(1, 1, -1, 1)), g.reshape(start, [-1, 1, 1, 1]))
    moved = g.take_along_dim(g.pad(new, [0, 0, 0, 1]), g.clamp(offsets, 0, new.shape[2]), 2)
    return g.where(g.lt(offsets, 0), g.pad(past, [0, 0, 0, room - past.shape[2]]), moved)


def _group_query_attention(
    g: Ops, x: Symbol, key: Symbol | None, value: Symbol | None, past_key: Symbol | None, past_value: Symbol | None,
    last: Symbol, total: Symbol, cos: Symbol | None = None, sin: Symbol | None = None, positions: Symbol | None = None,
    *, num_heads: int, kv_num_heads: int, scale: float = 0, softcap: float = 0, local_window_size: int = -1,
    do_rotary: int = 0, rotary_interleaved: int = 0, smooth_softmax: int = 0,
) -> tuple[Symbol, ...]:  # fmt: skip
    """`last` is the position of each sequence's last token. A first prompt starts at 0, and may be padded."""
    if key is None or value is None:
        counts = [num_heads, kv_num_heads, kv_num_heads]
        query, key, value = g.split_with_sizes(_heads(g, x, sum(counts)), counts, 1)
    else:
        query, key, value = _heads(g, x, num_heads), _heads(g, key, kv_num_heads), _heads(g, value, kv_num_heads)
    tokens = query.shape[2]
    longest = g.number(total, "total length") if past_key and past_key.shape[2] else tokens
    g.ranges[last] = longest - 1, longest - 1
    last, room = g.reshape(g.cast(last, "i64"), [-1, 1]), max(longest, past_key.shape[2] if past_key else 0)
    start = g.zeros_like(last) if longest == tokens else g.sub(last, tokens - 1)
    places = g.add(start, constant(np.arange(tokens)))
    if do_rotary:
        mode = "interleaved" if rotary_interleaved else "half"
        query, key = (g.rotary_embedding(each, positions or places, cos, sin, mode) for each in (query, key))
    key, value = _cached(g, past_key, key, start, room), _cached(g, past_value, value, start, room)
    behind = g.sub(g.reshape(places, [-1, 1, tokens, 1]), constant(np.arange(room)))
    kept = g.logical_and(g.ge(behind, 0), g.ge(g.reshape(last, [-1, 1, 1, 1]), constant(np.arange(room))))
    kept = g.logical_and(kept, g.lt(behind, local_window_size)) if local_window_size > 0 else kept
    y = g.attention(
        query, key, value, kept, q_scale=scale or None, softcap=softcap or None, smooth_softmax=smooth_softmax == 1
    )
    return _merged(g, y), key, value


NODES: dict[str, Translation] = {
    "Attention": _attention,
    "RotaryEmbedding": _rotary,
    "com.microsoft.RotaryEmbedding": _runtimes_rotary,
    "com.microsoft.Attention": _projecting_attention,
    "com.microsoft.MultiHeadAttention": _multi_head_attention,
    "com.microsoft.GroupQueryAttention": _group_query_attention,
}
