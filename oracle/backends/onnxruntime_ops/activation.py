from collections.abc import Callable

from opgold.oracle.backends.onnxruntime_ops import activated, held_as_f32, node, of_floats, plain, require_axis
from opgold.spec.dtypes import Array

relu = plain("Relu")
sigmoid, softsign, hardswish, mish, softplus = map(of_floats, ("Sigmoid", "Softsign", "HardSwish", "Mish", "Softplus"))
fast_gelu = of_floats("com.microsoft.FastGelu")


def silu(x: Array) -> Array:
    return activated(x, "silu")


def gelu(x: Array, approximate: str) -> Array:
    return node("Gelu", x, approximate=approximate)


def quick_gelu(x: Array) -> Array:
    return node("com.microsoft.QuickGelu", x, alpha=held_as_f32(x, 1.702))


def hardsigmoid(x: Array) -> Array:
    return node("HardSigmoid", x, alpha=held_as_f32(x, 1 / 6), beta=0.5)


def selu(x: Array) -> Array:
    return node("Selu", x, alpha=held_as_f32(x, 1.6732632423543772))


def _along(kind: str) -> Callable[..., Array]:
    return lambda x, dim: node(kind, require_axis(x), axis=dim)


def _with_alpha(kind: str) -> Callable[..., Array]:
    return lambda x, alpha: node(kind, x, alpha=held_as_f32(x, alpha))


softmax, log_softmax = map(_along, ("Softmax", "LogSoftmax"))
elu, celu = map(_with_alpha, ("Elu", "Celu"))


def leaky_relu(x: Array, negative_slope: float) -> Array:
    return _with_alpha("LeakyRelu")(x, negative_slope)


def hardtanh(x: Array, min_val: float, max_val: float) -> Array:
    return plain("Clip")(x, min_val, max_val)


def relu6(x: Array) -> Array:
    return hardtanh(x, 0, 6)


def prelu(x: Array, weight: Array) -> Array:
    if weight.ndim > 1:
        raise NotImplementedError("the adapter takes one slope for each channel")
    return plain("PRelu")(x, weight.reshape((-1, *(1,) * (x.ndim - 2)) if x.ndim else ()))


def hardshrink(x: Array, lambd: float) -> Array:
    return node("Shrink", x, lambd=held_as_f32(x, lambd))


def softshrink(x: Array, lambd: float) -> Array:
    return node("Shrink", x, lambd=held_as_f32(x, lambd), bias=float(lambd))
