"""Attention, and the transformer layers that PyTorch runs as one call."""

from math import inf
from typing import Any

from opgold.oracle.programs.importers.aten.calls.create import require_no_dropout
from opgold.oracle.programs.importers.aten.table import Graph, translates, unless
from opgold.oracle.programs.tracing import Symbol

Maybe = Symbol | None
_KEY_PADDING = 1


@translates("scaled_dot_product_attention")
def attention(
    g: Graph, x: Symbol, key: Symbol, value: Symbol, mask: Maybe, dropout: float, is_causal: bool, *,
    scale: float | None, enable_gqa: bool = False,  # noqa: ARG001
) -> Any:  # fmt: skip
    require_no_dropout(dropout)
    if not x.ndim == key.ndim == value.ndim:
        return NotImplemented
    return g.scaled_dot_product_attention(x, key, value, mask, is_causal, scale)


@translates("_scaled_dot_product_flash_attention_for_cpu")
def flash_on_cpu(
    g: Graph, x: Symbol, key: Symbol, value: Symbol, dropout: float, is_causal: bool, *, attn_mask: Maybe,
    scale: float | None,
) -> Any:  # fmt: skip
    require_no_dropout(dropout)
    return g.scaled_dot_product_attention(x, key, value, attn_mask, is_causal, scale, return_lse=True, empty_lse="zero")


def require_square_if_causal(x: Symbol, key: Symbol, is_causal: bool) -> None:
    unless(is_causal and x.shape[-2] != key.shape[-2], "it is causal, with unequal numbers of queries and keys")


@translates("_scaled_dot_product_flash_attention.default")
def flash(
    g: Graph, x: Symbol, key: Symbol, value: Symbol, dropout: float, is_causal: bool, _debug: bool, *,
    scale: float | None,
) -> Any:  # fmt: skip
    require_square_if_causal(x, key, is_causal)
    return *flash_on_cpu(g, x, key, value, dropout, is_causal, attn_mask=None, scale=scale), *[None] * 7


@translates("_scaled_dot_product_efficient_attention")
def efficient(
    g: Graph, x: Symbol, key: Symbol, value: Symbol, mask: Maybe, _saves: bool, dropout: float, is_causal: bool, *,
    scale: float | None,
) -> Any:  # fmt: skip
    """What it saves for its backward pass is padded as its kernel likes."""
    return attention(g, x, key, value, mask, dropout, is_causal, scale=scale), *[None] * 3


@translates("_scaled_dot_product_cudnn_attention")
def cudnn(
    g: Graph, x: Symbol, key: Symbol, value: Symbol, mask: Maybe, _saves: bool, dropout: float, is_causal: bool,
    _debug: bool, *, scale: float | None,
) -> Any:  # fmt: skip
    return attention(g, x, key, value, mask, dropout, is_causal, scale=scale), *[None] * 8


@translates("_native_multi_head_attention")
def multi_head_attention(
    g: Graph, x: Symbol, key: Symbol, value: Symbol, width: int, heads: int, weight: Symbol, bias: Symbol,
    out_weight: Symbol, out_bias: Symbol, mask: Maybe, need_weights: bool, average: bool, mask_type: int | None,
) -> Any:  # fmt: skip
    """Any entry of the mask but zero hides its key."""
    parts = zip((x, key, value), g.chunk(weight, 3), g.chunk(bias, 3), strict=True)
    q, k, v = (g.transpose(g.unflatten(g.linear(*part), -1, [heads, -1]), 1, 2) for part in parts)
    if mask:
        mask = g.eq(g.reshape(mask, [-1, 1, 1, mask.shape[-1]]) if mask_type == _KEY_PADDING else mask, 0)
    y = g.linear(g.flatten(g.transpose(g.scaled_dot_product_attention(q, k, v, mask), 1, 2), 2), out_weight, out_bias)
    if not need_weights:
        return y, None
    scores = g.mul(g.matmul(q, k, transpose_b=True), (width // heads) ** -0.5)
    weights = g.softmax(g.where(mask, scores, -inf) if mask else scores)
    return y, g.mean(weights, [1]) if average else weights


@translates("_transformer_encoder_layer_fwd")
def encoder_layer(g: Graph, x: Symbol, width: int, heads: int, *rest: Any) -> Symbol:
    projections, (use_gelu, norm_first, eps), norms, mlp, (mask, mask_type) = (
        rest[:4], rest[4:7], rest[7:11], rest[11:15], rest[15:],
    )  # fmt: skip

    def attend(h: Symbol) -> Symbol:
        return multi_head_attention(g, h, h, h, width, heads, *projections, mask, False, False, mask_type)[0]

    def feed_forward(h: Symbol) -> Symbol:
        return g.linear(g.call("gelu" if use_gelu else "relu", g.linear(h, *mlp[:2])), *mlp[2:])

    for block, affine in ((attend, norms[:2]), (feed_forward, norms[2:])):
        if norm_first:
            x = g.add(x, block(g.layer_norm(x, [width], *affine, eps)))
        else:
            x = g.layer_norm(g.add(x, block(x)), [width], *affine, eps)
    return x
