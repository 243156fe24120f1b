"""Softmax, norms, convolution, pooling, resampling and losses. Each stays whole, and so keeps its own error model."""

from functools import partial
from math import floor, prod
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.aten.table import Graph, alike, same, translates, unless
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of

Maybe = Symbol | None
_REDUCTIONS = ("none", "mean", "sum")

alike("softmax log_softmax", adaptive_avg_pool2d="_adaptive_avg_pool2d", adaptive_avg_pool3d="_adaptive_avg_pool3d")
for _n in (1, 2, 3):
    alike(f"avg_pool{_n}d max_pool{_n}d max_pool{_n}d_with_indices adaptive_avg_pool{_n}d conv_transpose{_n}d")
    alike(**{f"conv{_n}d": f"conv{_n}d.default"})


@translates("_softmax")
def softmax(g: Graph, x: Symbol, dim: int, to_float: bool) -> Symbol:
    return g.softmax(x, dim, "f32" if to_float else None)


@translates("_log_softmax")
def log_softmax(g: Graph, x: Symbol, dim: int, to_float: bool) -> Symbol:
    return g.log_softmax(x, dim, "f32" if to_float else None)


@translates("_safe_softmax")
def safe_softmax(g: Graph, x: Symbol, dim: int, dtype: Any) -> Symbol:
    """A row of -inf is also replaced before the softmax, whose NaN would otherwise reach the gradient."""
    is_masked = g.all(g.isneginf(x), [dim], True)
    return g.masked_fill(g.softmax(g.masked_fill(x, is_masked, 0), dim, dtype), is_masked, 0)


def _statistics(g: Graph, x: Symbol, dims: Any, eps: float, keepdim: bool = False) -> tuple[Symbol, Symbol]:
    """The mean and the reciprocal standard deviation, which a norm saves for its backward pass."""
    x = g.widened(x)
    return g.mean(x, dims, keepdim), g.rsqrt(g.add(g.var(x, dims, 0, keepdim), eps))


def _last(shape: list[int]) -> list[int]:
    return list(range(-len(shape), 0))


@translates("layer_norm")
def layer_norm(g: Graph, x: Symbol, shape: list[int], weight: Maybe, bias: Maybe, eps: float, _cudnn: bool) -> Symbol:
    return g.layer_norm(x, shape, weight, bias, eps)


@translates("native_layer_norm")
def native_layer_norm(g: Graph, x: Symbol, shape: list[int], weight: Maybe, bias: Maybe, eps: float) -> Any:
    return g.layer_norm(x, shape, weight, bias, eps), *_statistics(g, x, _last(shape), eps, True)


@translates("rms_norm")
def rms_norm(g: Graph, x: Symbol, shape: list[int], weight: Maybe, eps: float | None) -> Symbol:
    return g.rms_norm(x, shape, weight, eps=eps)


@translates("_fused_rms_norm")
def fused_rms_norm(g: Graph, x: Symbol, shape: list[int], weight: Maybe, eps: float | None) -> Any:
    squares = g.mean(g.square(g.widened(x)), _last(shape), True)
    least = 2 * dtype_of(x.dtype).compute.unit if eps is None else eps
    return g.rms_norm(x, shape, weight, eps=eps), g.rsqrt(g.add(squares, least))


@translates("group_norm")
def group_norm(g: Graph, x: Symbol, groups: int, weight: Maybe, bias: Maybe, eps: float, _cudnn: bool) -> Symbol:
    return g.group_norm(x, groups, weight, bias, eps=eps)


@translates("native_group_norm")
def native_group_norm(
    g: Graph, x: Symbol, weight: Maybe, bias: Maybe, batch: int, channels: int, area: int, groups: int, eps: float
) -> Any:
    grouped = g.reshape(x, [batch, groups, channels // groups * area])
    return g.group_norm(x, groups, weight, bias, eps=eps), *_statistics(g, grouped, [2], eps)


def _update(g: Graph, running: Maybe, latest: Symbol, momentum: float) -> None:
    if running:
        g.updates[running] = g.add(g.mul(g.widened(running), 1 - momentum), latest, momentum)


@translates("native_batch_norm _native_batch_norm_legit.default")
def native_batch_norm(
    g: Graph,
    x: Symbol,
    weight: Maybe,
    bias: Maybe,
    mean: Maybe,
    var: Maybe,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    if not training:
        unless(not (mean and var), "it needs running statistics outside training")
        return g.batch_norm(x, weight, bias, mean, var, eps), None, None
    y, dims = g.batch_norm(x, weight, bias, eps=eps), [0, *range(2, x.ndim)]
    saved = _statistics(g, x, dims, eps)
    _update(g, mean, saved[0], momentum)
    _update(g, var, g.var(g.widened(x), dims), momentum)
    return y, *saved


@translates("batch_norm")
def batch_norm(g: Graph, *arguments: Any) -> Symbol:
    return native_batch_norm(g, *arguments[:-1])[0]


@translates("cudnn_batch_norm")
def cudnn_batch_norm(g: Graph, *arguments: Any) -> Any:
    return *native_batch_norm(g, *arguments), None


@translates("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(g: Graph, x: Symbol, weight: Maybe, bias: Maybe, *settings: Any) -> Any:
    return native_batch_norm(g, x, weight, bias, None, None, *settings)


@translates("_native_batch_norm_legit_no_training")
def batch_norm_in_inference(g: Graph, *arguments: Any) -> Any:
    return native_batch_norm(g, *arguments[:5], False, *arguments[5:])


@translates("instance_norm")
def instance_norm(
    g: Graph, x: Symbol, weight: Maybe, bias: Maybe, mean: Maybe, var: Maybe, own: bool, momentum: float, eps: float,
    _cudnn: bool,
) -> Symbol:  # fmt: skip
    if not own:
        return g.instance_norm(x, weight, bias, mean, var, eps)
    y, dims = g.instance_norm(x, weight, bias, eps=eps), list(range(2, x.ndim))
    _update(g, mean, g.mean(g.widened(x), [0, *dims]), momentum)
    _update(g, var, g.mean(g.var(g.widened(x), dims), [0]), momentum)
    return y


@translates("_weight_norm_interface")
def weight_norm(g: Graph, v: Symbol, gain: Symbol, dim: int) -> Any:
    norms = g.norm(g.widened(v), 2, [axis for axis in range(v.ndim) if axis != dim], True) if v.ndim > 1 else g.abs(v)
    return g.typed(g.mul(v, g.div(gain, norms)), v.dtype), norms


@translates("convolution _convolution")
def convolution(
    g: Graph, x: Symbol, weight: Symbol, bias: Maybe, stride: Any, padding: Any, dilation: Any, transposed: bool,
    output_padding: Any, groups: int, *_for_cudnn: bool,
) -> Symbol:  # fmt: skip
    axes = weight.ndim - 2
    unless(axes not in (1, 2, 3), "it needs one to three spatial axes")
    if transposed:
        return g.call(f"conv_transpose{axes}d", x, weight, bias, stride, padding, output_padding, groups, dilation)
    return g.call(f"conv{axes}d", x, weight, bias, stride, padding, dilation, groups)


def _adaptive_max_pool(name: str, g: Graph, x: Symbol, size: list[int]) -> Any:
    """The core op has no indices. They are those of each window's first maximum, with the windows padded alike."""
    y, axes = g.call(name, x, size), len(size)
    lengths, places = x.shape[-axes:], np.zeros((), np.int64)
    for length, count in zip(lengths, size, strict=True):
        starts, ends = np.arange(count) * length // count, -(-np.arange(1, count + 1) * length // count)
        taps = np.minimum(starts[:, None] + np.arange((ends - starts).max(initial=1)), ends[:, None] - 1)
        places = np.add.outer(places * length, taps)
    order = [*range(0, 2 * axes, 2), *range(1, 2 * axes, 2)]
    table = constant(places.transpose(order).reshape(*size, prod(places.shape[1::2])))
    windows = g.index(g.flatten(x, -axes), [..., table])
    best = g.argmax(windows, [-1], True)
    return y, g.squeeze(g.gather(g.broadcast_to(table, windows.shape), -1, best), [-1])


for _n in (1, 2, 3):
    translates(f"adaptive_max_pool{_n}d")(partial(_adaptive_max_pool, f"adaptive_max_pool{_n}d"))


def _upsample(mode: str, antialias: bool, g: Graph, x: Symbol, sizes: Any, *rest: Any) -> Symbol:
    """The `vec` overloads have sizes or a list of factors. Others have sizes, and a factor or None for each axis."""
    corners, factors = (False, rest) if mode.startswith("nearest") else (rest[0], rest[1:])
    if sizes is None:
        return g.interpolate(x, None, factors[0], mode, corners, False, antialias)
    if corners or not any(factors):
        return g.interpolate(x, sizes, None, mode, corners, False, antialias)
    agree = all(factors) and [floor(n * factor) for n, factor in zip(x.shape[2:], factors, strict=True)] == sizes
    unless(not agree, "its sizes do not follow from its factors")
    return g.interpolate(x, None, factors, mode, corners, False, antialias)


_AXES = {"nearest": "123", "linear": "1", "bilinear": "2", "trilinear": "3", "bicubic": "2"}
UPSAMPLINGS = {
    **{f"upsample_{mode}{n}d": partial(_upsample, mode, False) for mode in _AXES for n in _AXES[mode]},
    **{f"_upsample_nearest_exact{n}d": partial(_upsample, "nearest_exact", False) for n in "123"},
    **{f"_upsample_{mode}2d_aa": partial(_upsample, mode, True) for mode in ("bilinear", "bicubic", "lanczos")},
}
for _name, _translation in UPSAMPLINGS.items():
    translates(_name)(_translation)


@translates("grid_sampler grid_sampler_2d grid_sampler_3d")
def grid_sampler(g: Graph, x: Symbol, grid: Symbol, mode: int, padding: int, corners: bool) -> Symbol:
    modes, paddings = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
    return g.grid_sample(x, grid, modes[mode], paddings[padding], corners)


def loss(name: str, place: int, g: Graph, *arguments: Any, **keywords: Any) -> Symbol:
    """`place` is that of the reduction, which ATen numbers."""
    return same(name, g, *arguments[:place], _REDUCTIONS[arguments[place]], *arguments[place + 1 :], **keywords)


for _name in ("l1_loss", "mse_loss", "smooth_l1_loss", "huber_loss", "kl_div"):
    translates(_name)(partial(loss, _name, 2))
translates("binary_cross_entropy")(partial(loss, "binary_cross_entropy", 3))


@translates("binary_cross_entropy_with_logits")
def with_logits(g: Graph, x: Symbol, target: Symbol, weight: Maybe, positives: Maybe, reduction: int) -> Symbol:
    return g.binary_cross_entropy_with_logits(x, target, weight, _REDUCTIONS[reduction], positives)


@translates("nll_loss nll_loss2d nll_loss_nd")
def nll_loss(g: Graph, x: Symbol, target: Symbol, weight: Maybe, reduction: int, ignored: int) -> Symbol:
    return g.nll_loss(x, target, weight, ignored, _REDUCTIONS[reduction])


@translates("nll_loss_forward nll_loss2d_forward")
def nll_loss_forward(g: Graph, x: Symbol, target: Symbol, weight: Maybe, reduction: int, ignored: int) -> Any:
    """Its second result is the sum of the targets' weights, which only a reduction sets."""
    y = nll_loss(g, x, target, weight, reduction, ignored)
    if not reduction or not prod(target.shape):
        return y, None
    counted = g.ne(target, ignored)
    weights = g.take(g.widened(weight), g.where(counted, g.typed(target, "i64"), 0)) if weight else 1
    return y, g.sum(g.where(counted, weights, 0), dtype=x.dtype)


@translates("cross_entropy_loss")
def cross_entropy(
    g: Graph, x: Symbol, target: Symbol, weight: Maybe, reduction: int, ignored: int, smoothing: float
) -> Any:
    return NotImplemented if smoothing else g.cross_entropy(x, target, weight, ignored, _REDUCTIONS[reduction])
