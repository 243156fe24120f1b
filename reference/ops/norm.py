from collections.abc import Callable
from typing import cast

import numpy as np

from opgold.reference.algorithms.extremes import either_zero
from opgold.reference.algorithms.norms import p_norm
from opgold.reference.arithmetic.allowances import (
    allow_adding_in_any_order,
    allow_folded_bias,
    allow_scaling_before_centring,
)
from opgold.reference.arithmetic.ball import B, Ball
from opgold.reference.arithmetic.comparison import choose, less
from opgold.reference.arithmetic.functions import sqrt
from opgold.reference.arithmetic.interval import NAN
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import maximum
from opgold.reference.ops.activation import activate, silu
from opgold.reference.ops.reduction import centred
from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.rules.ops.norm import in_groups, in_heads, other_axes


def _trailing(normalized_shape: Shape) -> Shape:
    return tuple(range(-len(normalized_shape), 0))


def _scaled(x: B, dims: Shape, eps: float) -> B:
    return x / sqrt((x * x).mean(dims, keepdim=True) + eps)


def _standardized(x: Real, dims: Shape, eps: float) -> Real:
    return _scaled(allow_scaling_before_centring(centred(x, dims), x), dims, eps)


def _affine(y: Ball, weight: Ball | None, *addends: Ball | None) -> Ball:
    if weight is not None:
        y = y.narrowed() * weight
    for addend in addends:
        y = y if addend is None else y.narrowed() + addend
    return y


def rms_norm(
    x: Ball, normalized_shape: Shape, weight: Ball | None, bias: Ball | None, eps: float, activation: str | None
) -> Ball:
    return activate(_affine(_scaled(x, _trailing(normalized_shape), eps), weight, bias), activation)


def layer_norm(
    x: Real, normalized_shape: Shape, weight: Ball | None, bias: Ball | None, eps: float, activation: str | None
) -> Ball:
    return activate(_affine(_standardized(x, _trailing(normalized_shape), eps), weight, bias), activation)


def _joined(x: Real, residual: Real, *others: Real | None) -> Real:
    total, terms = x + residual, [x, residual]
    for term in others:
        if term is not None:
            terms.append(term)
            total = allow_adding_in_any_order(total.narrowed() + term, terms)
    return either_zero(total)  # A kernel may add 0 for a term that is absent.


def add_layer_norm(
    x: Real,
    residual: Real,
    post_residual: Real | None,
    normalized_shape: Shape,
    skip_bias: Real | None,
    weight: Real | None,
    bias: Real | None,
    eps: float,
    activation: str | None,
) -> list[Ball]:
    total = _joined(x, residual, skip_bias)
    y = _standardized(total.narrowed(), _trailing(normalized_shape), eps)
    return [activate(_affine(y, weight, bias, post_residual), activation), total]


def add_rms_norm(
    x: Real,
    residual: Real,
    residual2: Real | None,
    post_residual: Real | None,
    normalized_shape: Shape,
    skip_bias: Real | None,
    weight: Real | None,
    bias: Real | None,
    eps: float,
    activation: str | None,
) -> list[Ball]:
    total = _joined(x, residual, residual2, skip_bias)
    y = _scaled(total.narrowed(), _trailing(normalized_shape), eps)
    return [activate(_affine(y, weight, bias, post_residual), activation), total]


def gated_rms_norm(
    x: Real, gate: Real, normalized_shape: Shape, weight: Real | None, eps: float, norm_before_gate: bool
) -> Ball:
    factor, dims = silu(gate).narrowed(), _trailing(normalized_shape)
    if norm_before_gate:
        return _affine(_scaled(x, dims, eps), weight).narrowed() * factor
    return _affine(_scaled((x * factor).narrowed(), dims, eps), weight)


def _by_head(
    norm: Callable[[Real, Shape, float], Real],
    call: Call,
    x: Real | None,
    weight: Real | None = None,
    bias: Real | None = None,
) -> Ball | None:
    if x is None:
        return None
    heads = x.reshape(in_heads(x.shape, call["head_dim"]))
    return _affine(norm(heads, (-1,), call["eps"]), weight, bias).reshape(x.shape)


def qk_rms_norm(
    call: Call, x: Real, key: Real | None, value: Real | None, query_weight: Real | None, key_weight: Real | None
) -> list[Ball | None]:
    return [
        _by_head(_scaled, call, x, query_weight),
        _by_head(_scaled, call, key, key_weight),
        _by_head(_scaled, call, value) if call["normalize_value"] else value,
    ]


def qk_layer_norm(
    call: Call,
    x: Real,
    key: Real | None,
    value: Real | None,
    query_weight: Real | None,
    query_bias: Real | None,
    key_weight: Real | None,
    key_bias: Real | None,
) -> list[Ball | None]:
    return [
        _by_head(_standardized, call, x, query_weight, query_bias),
        _by_head(_standardized, call, key, key_weight, key_bias),
        _by_head(_standardized, call, value) if call["normalize_value"] else value,
    ]


def _over_channels(dims: Shape) -> Callable[..., Ball]:
    """`dims` count in [batch, groups, channels in a group, positions]."""

    def norm(
        call: Call, x: Real, weight: Real | None, bias: Real | None, running_mean: Real | None, running_var: Real | None
    ) -> Ball:
        shape = in_groups(x.shape, call.args.get("num_groups", x.shape[1]))
        grouped = x.reshape(shape)
        if running_mean is None or running_var is None:
            y = _standardized(grouped, dims, call["eps"])
        else:
            mean, var = running_mean[:, None, None], running_var[:, None, None]
            y = allow_scaling_before_centring(grouped - mean, grouped, mean) / sqrt(var + call["eps"])
        bias = bias and allow_folded_bias(bias)
        weight, bias = (each and each.reshape((*shape[1:3], 1)) for each in (weight, bias))
        y = cast(Real, _affine(y, weight, bias))
        if weight is not None:  # An infinite a makes b infinite too.
            y = y.allowing(NAN, np.isinf(weight.near))
        return activate(y, call["activation"]).reshape(x.shape)

    return norm


batch_norm = _over_channels((0, 2, 3))
instance_norm = group_norm = _over_channels((2, 3))


def normalize(call: Call, x: Real, dim: int, eps: float) -> Real:
    if 0 in x.shape:
        return x
    # An eps that the data's type cannot hold must not be rounded to it, or a row of zeros gives NaN.
    least = x.constant(eps).narrowed() if eps >= x.model.data.smallest_normal else eps
    return x / maximum(p_norm(x, call["p"], dim, keepdim=True).narrowed(), least)


def renorm(call: Call, x: Real, dim: int, maxnorm: Real, eps: float) -> Real:
    norm = p_norm(x, call["p"], other_axes(x.ndim, dim), keepdim=True)
    return choose(less(maxnorm, norm), x * (maxnorm / (norm + eps)).narrowed(), x)
