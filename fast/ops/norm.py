from collections.abc import Callable
from typing import Any

from opgold.fast.algorithms import rows
from opgold.fast.algorithms.norms import EUCLIDEAN, p_norm
from opgold.fast.core.device import Device, Pass, RowProgram
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import activate, gating
from opgold.fast.ops.reduction import MEAN, about_other_mean, average
from opgold.fast.scalar.arithmetic import add, divide, maximum, multiply, subtract
from opgold.fast.scalar.elementary import rsqrt, sqrt
from opgold.fast.scalar.primitives import by_type, fma, like, scalar, select
from opgold.spec.call import Call
from opgold.spec.dtypes import Kind, Shape
from opgold.spec.rules.ops.norm import in_groups, in_heads, other_axes


@scalar
def _square(x: Any) -> Any:
    return x * x


@scalar
def _inverse_root_mean(total: Any, previous: Any, count: Any, eps: Any) -> Any:
    return divide(like(total, 1), sqrt(average(total, previous, count, eps) + like(total, eps)))


@scalar
def _weighted(x: Any, scale: Any, weight: Any) -> Any:
    return x * scale * weight


@scalar
def _biased(x: Any, scale: Any, bias: Any) -> Any:
    return x * scale + bias


_affine = by_type(
    "_affine",
    float=scalar(lambda x, scale, weight, bias: fma(x * scale, weight, bias)),
    complex=scalar(lambda x, scale, weight, bias: x * scale * weight + bias),
)


@scalar
def _sum_of_three(a: Any, b: Any, c: Any) -> Any:
    return a + b + c


@scalar
def _sum_of_four(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a + b + c + d


@scalar
def _inverse_deviation(variance: Any, eps: Any) -> Any:
    return rsqrt(variance + eps)


@scalar
def _centred_affine(x: Any, mean: Any, scale: Any, weight: Any, bias: Any) -> Any:
    return _affine(x - mean, scale, weight, bias)


@scalar
def _over_at_least(x: Any, norm: Any, eps: Any) -> Any:
    return x / maximum(norm, eps)


@scalar
def _limited(x: Any, norm: Any, maxnorm: Any, eps: Any) -> Any:
    return select(norm > maxnorm, x * (maxnorm / (norm + eps)), x)


_SUMS = {2: add, 3: _sum_of_three, 4: _sum_of_four}
_SCALE = Pass("sum", term=_square, close=_inverse_root_mean)
RMS, LAYER = (_SCALE,), (MEAN, _SCALE._replace(step=subtract, rebase=about_other_mean))
_FINISHES = {(False, False): multiply, (True, False): _weighted, (False, True): _biased, (True, True): _affine}


def _normalize(
    device: Device,
    passes: tuple[Pass, ...],
    x: Tensor,
    shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    program = RowProgram(passes, _FINISHES[weight is not None, bias is not None])
    axes = tuple(range(x.ndim - len(shape), x.ndim))
    return rows.transform(device, program, x, axes, [w for w in (weight, bias) if w is not None], eps)


def layer_norm(
    device: Device,
    x: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str | None,
) -> Tensor:
    return activate(device, _normalize(device, LAYER, x, normalized_shape, weight, bias, eps), activation)


def rms_norm(
    device: Device,
    x: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str | None,
) -> Tensor:
    return activate(device, _normalize(device, RMS, x, normalized_shape, weight, bias, eps), activation)


def _after_adding(
    device: Device,
    passes: tuple[Pass, ...],
    call: Call,
    addends: list[Tensor | None],
    post_residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
) -> list[Tensor]:
    terms = [term for term in addends if term is not None]
    total = device.map(_SUMS[len(terms)], *terms)
    y = _normalize(device, passes, total, call["normalized_shape"], weight, bias, call["eps"])
    if post_residual is not None:
        y = device.map(add, y, post_residual)
    return [activate(device, y, call["activation"]), total]


def add_layer_norm(
    device: Device,
    call: Call,
    x: Tensor,
    residual: Tensor,
    post_residual: Tensor | None,
    skip_bias: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
) -> list[Tensor]:
    return _after_adding(device, LAYER, call, [x, residual, skip_bias], post_residual, weight, bias)


def add_rms_norm(
    device: Device,
    call: Call,
    x: Tensor,
    residual: Tensor,
    residual2: Tensor | None,
    post_residual: Tensor | None,
    skip_bias: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
) -> list[Tensor]:
    return _after_adding(device, RMS, call, [x, residual, residual2, skip_bias], post_residual, weight, bias)


def gated_rms_norm(
    device: Device,
    x: Tensor,
    gate: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None,
    eps: float,
    norm_before_gate: bool,
) -> Tensor:
    if norm_before_gate:
        y = _normalize(device, RMS, x, normalized_shape, weight, None, eps)
        return device.map(gating("silu"), gate, y, dtype=x.dtype)
    gated = device.map(gating("silu"), gate, x, dtype=x.dtype.compute)
    return _normalize(device, RMS, gated, normalized_shape, weight, None, eps)


def _by_head(
    device: Device,
    passes: tuple[Pass, ...],
    call: Call,
    query: tuple[Tensor | None, ...],
    key: tuple[Tensor | None, ...],
    value: Tensor | None,
) -> list[Tensor | None]:
    """The query and the key each come with a weight and a bias."""

    def normalized(x: Tensor | None, weight: Tensor | None, bias: Tensor | None) -> Tensor | None:
        if x is None:
            return None
        heads = device.reshape(x, in_heads(x.shape, call["head_dim"]))
        return _normalize(device, passes, heads, heads.shape[-1:], weight, bias, call["eps"])

    last = normalized(value, None, None) if call["normalize_value"] else value and device.copy(value)
    return [normalized(*query), normalized(*key), last]


def qk_rms_norm(
    device: Device,
    call: Call,
    x: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    query_weight: Tensor | None,
    key_weight: Tensor | None,
) -> list[Tensor | None]:
    return _by_head(device, RMS, call, (x, query_weight, None), (key, key_weight, None), value)


def qk_layer_norm(
    device: Device,
    call: Call,
    x: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    query_weight: Tensor | None,
    query_bias: Tensor | None,
    key_weight: Tensor | None,
    key_bias: Tensor | None,
) -> list[Tensor | None]:
    return _by_head(device, LAYER, call, (x, query_weight, query_bias), (key, key_weight, key_bias), value)


def _over_channels(axes: Shape) -> Callable[..., Tensor]:
    """`axes` count in [batch, groups, channels in a group, positions]."""

    def norm(
        device: Device,
        call: Call,
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
    ) -> Tensor:
        shape, compute, eps = in_groups(x.shape, call.args.get("num_groups", x.shape[1])), x.dtype.compute, call["eps"]
        x = device.reshape(x, shape)
        if running_mean is None and 0 not in axes and device.takes_grouped_weights:
            program = RowProgram(LAYER, _FINISHES[weight is not None, bias is not None])
            y = rows.transform_groups(device, program, x, [w for w in (weight, bias) if w is not None], eps)
            return activate(device, y, call["activation"])
        if running_mean is None or running_var is None:
            mean, scale = rows.statistics(device, LAYER, x, axes, compute, eps)
            each = 1 if 0 in axes else shape[0], shape[1], 1, 1
        else:
            mean, scale = running_mean, device.map(_inverse_deviation, running_var, eps, dtype=compute)
            each = 1, shape[1], 1, 1
        statistics = [device.reshape(statistic, each) for statistic in (mean, scale)]
        affine = [device.reshape(w, (*shape[1:3], 1)) if w else neutral for w, neutral in ((weight, 1), (bias, 0))]
        return activate(device, device.map(_centred_affine, x, *statistics, *affine), call["activation"])

    return norm


batch_norm = _over_channels((0, 2, 3))
instance_norm = group_norm = _over_channels((2, 3))


def normalize(device: Device, x: Tensor, p: float, dim: int, eps: float) -> Tensor:
    if p == 2 and device.is_host and x.dtype.kind is Kind.FLOAT:
        return rows.transform(device, RowProgram(EUCLIDEAN, divide), x, (dim,), parameter=eps)
    return device.map(_over_at_least, x, p_norm(device, x, p, (dim,)[: x.ndim]), eps)


def renorm(device: Device, x: Tensor, p: float, dim: int, maxnorm: float, eps: float) -> Tensor:
    return device.map(_limited, x, p_norm(device, x, p, other_axes(x.ndim, dim)), maxnorm, eps)
