from typing import Any

from opgold.oracle.backends.torch_ops import Tensor, method, torch

# PyTorch has these as methods of the same name and arguments.
_WITH_IN_PLACE = """
    eq ne lt le gt ge logical_and logical_or logical_xor logical_not
    bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift bitwise_right_shift
"""
globals().update({name + end: method(name + end) for name in _WITH_IN_PLACE.split() for end in ("", "_")})
isnan, isinf, isfinite, isposinf, isneginf = map(method, ("isnan", "isinf", "isfinite", "isposinf", "isneginf"))


def isclose(x: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    return x.isclose(other, rtol, atol, equal_nan)


def allclose(x: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    return torch.tensor(x.allclose(other, rtol, atol, equal_nan), device=x.device)


def where(x: Tensor, input: Any, other: Any) -> Tensor:
    return torch.where(x, input, other)
