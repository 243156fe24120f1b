from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.onnxruntime_ops import node, of_one_dtype, plain
from opgold.spec.dtypes import Array

eq, lt, le, gt, ge = map(plain, ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"))
logical_and, logical_or, logical_xor, logical_not = map(plain, ("And", "Or", "Xor", "Not"))
bitwise_and, bitwise_or, bitwise_xor, bitwise_not = (plain(f"Bitwise{name}") for name in ("And", "Or", "Xor", "Not"))
isnan, isinf = plain("IsNaN"), plain("IsInf")
isposinf, isneginf = plain("IsInf", detect_negative=0), plain("IsInf", detect_positive=0)


def _shift(direction: str) -> Callable[..., Array]:
    return plain("BitShift", direction=direction)


bitwise_left_shift, bitwise_right_shift = map(_shift, ("LEFT", "RIGHT"))


def where(x: Array, input: Any, other: Any) -> Array:
    return node("Where", x, *of_one_dtype(input, other))
