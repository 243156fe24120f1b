"""Operators that act on each element alone."""

from functools import partial, reduce
from typing import Any

import numpy as np

from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.importers.onnx.files import dtype_of_code
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of

_SAME = """
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish IsNaN Log Log1p Mish Neg Reciprocal
    Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh
"""
_UNARY = {name: name.lower() for name in _SAME.split()} | {"Not": "logical_not", "BitwiseNot": "bitwise_not"}
_BINARY = {
    "Add": "add", "Sub": "sub", "Mul": "mul", "And": "logical_and", "Or": "logical_or", "Xor": "logical_xor",
    "Equal": "eq", "Greater": "gt", "GreaterOrEqual": "ge", "Less": "lt", "LessOrEqual": "le",
    "BitwiseAnd": "bitwise_and", "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor",
}  # fmt: skip
_SELU = float(np.float32(1.6732632423543772)), float(np.float32(1.0507009873554805))


def _unary(op: str, g: Ops, x: Symbol) -> Symbol:
    return g.as_type(g.call(op, x), x.dtype) if op == "erf" else g.call(op, x)


def _binary(op: str, g: Ops, x: Symbol, other: Symbol, *, broadcast: int = 0, axis: int | None = None) -> Symbol:
    """Before opset 7, `axis` says where the second operand's axes begin."""
    if broadcast and axis is not None:
        other = g.shaped(other, other.shape + (1,) * (x.ndim - axis % x.ndim - other.ndim))
    if op == "div":
        return g.div(x, other, None if dtype_of(x.dtype).inexact else "trunc")
    return g.as_type(g.pow(x, other), x.dtype) if op == "pow" else g.call(op, x, other)


def _all_of(op: str, g: Ops, *tensors: Symbol) -> Symbol:
    return reduce(partial(g.call, op), tensors)


def _clip(g: Ops, x: Symbol, min: Any = None, max: Any = None) -> Symbol:
    return x if min is None and max is None else g.clamp(x, min, max)


def _is_infinite(g: Ops, x: Symbol, *, detect_negative: int = 1, detect_positive: int = 1) -> Symbol:
    if not (detect_negative or detect_positive):
        return g.zeros_like(x, "bool")
    return g.call("isinf" if detect_negative and detect_positive else "isneginf" if detect_negative else "isposinf", x)


def _cast(g: Ops, x: Symbol, dtype: Any, *, saturate: int = 1, round_mode: str = "up") -> Symbol:
    if not (target := dtype_of(dtype)).is_minifloat:
        return g.cast(x, target)
    wide = x if dtype_of(x.dtype).name in ("f16", "bf16", "f32", "f64") else g.cast(x, "f32")
    return g.cast_minifloat(
        wide, target, bool(saturate) or not target.has_nan, round_mode if target == "f8e8m0" else None
    )


def _selu(g: Ops, x: Symbol, *, alpha: float = _SELU[0], gamma: float = _SELU[1]) -> Symbol:
    return g.selu(x) if (alpha, gamma) == _SELU else g.elu(x, alpha, gamma)


def _hard_sigmoid(g: Ops, x: Symbol, *, alpha: float = 0.2, beta: float = 0.5) -> Symbol:
    if (np.float32(alpha), beta) == (np.float32(1 / 6), 0.5):
        return g.hardsigmoid(x)
    return g.clamp(g.add(g.mul(x, alpha), beta), 0, 1)


def swish(g: Ops, x: Symbol, *, alpha: float = 1.0) -> Symbol:
    return g.silu(x) if alpha == 1 else g.mul(x, g.sigmoid(g.mul(x, alpha)))


def _shrink(g: Ops, x: Symbol, *, lambd: float = 0.5, bias: float = 0.0) -> Symbol:
    refuse(bias not in (0, lambd), "a bias other than 0 or lambd")
    return g.softshrink(x, lambd) if bias else g.hardshrink(x, lambd)


def _prelu(g: Ops, x: Symbol, slope: Symbol) -> Symbol:
    """Before opset 7, a vector runs along the channels, as opgold's does."""
    return g.prelu(x, slope if g.opset < 7 else g.shaped(slope, (1,) * (x.ndim - slope.ndim) + slope.shape))


def _dropout(g: Ops, x: Symbol, ratio: Any = 0.5, training: Any = False, *, is_test: int = 1, seed: int = 0) -> Any:  # noqa: ARG001
    is_training = not is_test or g.number(training, "training mode")
    refuse(is_training and (ratio is None or g.number(ratio, "ratio")), "dropout in training mode")
    return x, g.ones_like(x, "bool" if g.opset >= 10 else None)


NODES: dict[str, Translation] = {
    **{kind: partial(_unary, op) for kind, op in _UNARY.items()},
    **{kind: partial(_binary, op) for kind, op in (_BINARY | {"Div": "div", "Pow": "pow"}).items()},
    "Max": partial(_all_of, "maximum"),
    "Min": partial(_all_of, "minimum"),
    "Sum": partial(_all_of, "add"),
    "Mean": lambda g, *tensors: g.div(_all_of("add", g, *tensors), len(tensors)),
    "Mod": lambda g, x, other, *, fmod=0: g.mod(x, other, "trunc" if fmod else "floor"),
    "BitShift": lambda g, x, other, *, direction: g.call(f"bitwise_{direction.lower()}_shift", x, other),
    "Where": lambda g, condition, x, other: g.where(condition, x, other),
    "Clip": _clip,
    "IsInf": _is_infinite,
    "Cast": lambda g, x, *, to, **rules: _cast(g, x, dtype_of_code(to), **rules),
    "CastLike": lambda g, x, like, **rules: _cast(g, x, like.dtype, **rules),
    "Identity": lambda _, x: x,
    "Dropout": _dropout,
    "Gelu": lambda g, x, *, approximate="none": g.gelu(x, approximate),
    "Elu": lambda g, x, *, alpha=1.0: g.elu(x, alpha),
    "Celu": lambda g, x, *, alpha=1.0: g.celu(x, alpha),
    "Selu": _selu,
    "HardSigmoid": _hard_sigmoid,
    "Swish": swish,
    "LeakyRelu": lambda g, x, *, alpha=0.01: g.leaky_relu(x, alpha),
    "ThresholdedRelu": lambda g, x, *, alpha=1.0: g.threshold(x, alpha, 0),
    "Shrink": _shrink,
    "PRelu": _prelu,
    "GeGLU": lambda g, gate, up, *, approximate="none": g.mul(g.gelu(gate, approximate), up),
    "SwiGLU": lambda g, gate, up, *, alpha=1.0: g.mul(swish(g, gate, alpha=alpha), up),
}
