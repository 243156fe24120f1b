from collections.abc import Callable

from opgold.oracle.backends.jax_ops import Array, inexact, nn, plain, require_axis, require_inexact

relu = plain(nn, "relu")
sigmoid, silu, selu, log_sigmoid, mish = (
    inexact(nn, name) for name in ("sigmoid", "silu", "selu", "log_sigmoid", "mish")
)
relu6, hardtanh, softsign = (inexact(nn, name) for name in ("relu6", "hard_tanh", "soft_sign"))
hardsigmoid, hardswish, softplus = (inexact(nn, name) for name in ("hard_sigmoid", "hard_swish", "softplus"))


def gelu(x: Array, approximate: str) -> Array:
    return nn.gelu(require_inexact(x), approximate == "tanh")


def fast_gelu(x: Array) -> Array:
    return gelu(x, "tanh")


def _along(name: str) -> Callable[..., Array]:
    return lambda x, dim: getattr(nn, name)(require_axis(require_inexact(x)), dim)


softmax, log_softmax, glu = map(_along, ("softmax", "log_softmax", "glu"))


def leaky_relu(x: Array, negative_slope: float) -> Array:
    return nn.leaky_relu(require_inexact(x), negative_slope)


def elu(x: Array, alpha: float) -> Array:
    return nn.elu(require_inexact(x), alpha)


def celu(x: Array, alpha: float) -> Array:
    return nn.celu(require_inexact(x), alpha)
