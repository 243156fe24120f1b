"""Elementwise functions, activations and casts."""

from typing import Any

from opgold.oracle.programs.importers.aten.table import Graph, alike, translates, unless
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import BOOL, dtype_of

alike(
    """
    abs acos acosh add asin asinh atan atan2 atanh ceil clamp clamp_max clamp_min complex copysign cos cosh deg2rad div
    erf erfc erfinv exp exp2 expm1 floor floor_divide fmax fmin fmod frac frexp hypot imag log log10 log1p log2
    logaddexp logaddexp2 logit maximum minimum mul nan_to_num neg pow rad2deg real reciprocal remainder round rsqrt sgn
    sigmoid sign sin sinc sinh sqrt square sub tan tanh trunc xlogy
    bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor eq ge gt isclose allclose
    isfinite isinf isnan isneginf isposinf le logical_and logical_not logical_or logical_xor lt ne masked_fill
    celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu log_sigmoid mish prelu relu relu6 selu silu
    softplus softshrink threshold
    """,
    conj="conj _conj conj_physical _conj_physical",
    neg="_neg_view",
    xlog1py="special_xlog1py",
    bitwise_left_shift="__lshift__",
    bitwise_right_shift="__rshift__",
)


@translates("rsub")
def rsub(g: Graph, x: Symbol, other: Any, alpha: Any = 1) -> Symbol:
    return g.sub(other, x, alpha)


@translates("where")
def where(g: Graph, condition: Symbol, x: Any, other: Any) -> Symbol:
    return g.where(condition, x, other)


@translates("addcmul")
def addcmul(g: Graph, x: Symbol, first: Symbol, second: Symbol, *, value: Any) -> Symbol:
    return g.add(x, g.mul(first, second), value)


@translates("addcdiv")
def addcdiv(g: Graph, x: Symbol, first: Symbol, second: Symbol, *, value: Any) -> Symbol:
    return g.add(x, g.div(first, second), value)


@translates("log_sigmoid_forward")
def log_sigmoid_forward(g: Graph, x: Symbol) -> Any:
    return g.log_sigmoid(x), None


@translates("_prelu_kernel")
def prelu_kernel(g: Graph, x: Symbol, weight: Symbol) -> Symbol:
    return g.where(g.gt(x, 0), x, g.mul(x, weight))


@translates("rrelu_with_noise")
def rrelu(g: Graph, x: Symbol, _noise: Symbol, lower: float, upper: float, training: bool) -> Symbol:
    unless(training, "it is random in training mode; call .eval() on the module")
    return g.leaky_relu(x, (lower + upper) / 2)


@translates("_to_copy")
def to_copy(g: Graph, x: Symbol, *, dtype: Any) -> Symbol:
    return g.typed(x, dtype)


@translates("copy")
def copy(g: Graph, x: Symbol, source: Any) -> Symbol:
    if not isinstance(source, Symbol):
        return g.fill(x, source)
    y = g.typed(source, x.dtype)
    return y if y.shape == x.shape else g.broadcast_to(g.shaped(y, y.shape[max(y.ndim - x.ndim, 0) :]), x.shape)


@translates("equal")
def equal(g: Graph, x: Symbol, other: Symbol) -> Symbol:
    return g.all(g.eq(x, other)) if x.shape == other.shape else g.zeros([], BOOL)


@translates("isin")
def isin(g: Graph, x: Any, members: Any, *, assume_unique: bool, invert: bool) -> Symbol:  # noqa: ARG001
    if isinstance(x, Symbol) and isinstance(members, Symbol):
        found = g.any(g.eq(g.unsqueeze(x, -1), g.reshape(members, [-1])), [-1])
    else:
        found = g.eq(x, members) if isinstance(x, Symbol) else g.any(g.eq(members, x))
    return g.logical_not(found) if invert else found


@translates("signbit")
def signbit(g: Graph, x: Symbol) -> Symbol:
    return g.lt(g.copysign(g.ones_like(x), x) if dtype_of(x.dtype).inexact else x, 0)


@translates("view_as_complex")
def view_as_complex(g: Graph, x: Symbol) -> Symbol:
    return g.complex(g.select(x, -1, 0), g.select(x, -1, 1))


@translates("view_as_real")
def view_as_real(g: Graph, x: Symbol) -> Symbol:
    return g.stack([g.real(x), g.imag(x)], -1)


@translates("polar")
def polar(g: Graph, size: Symbol, angle: Symbol) -> Symbol:
    return g.complex(g.mul(size, g.cos(angle)), g.mul(size, g.sin(angle)))
