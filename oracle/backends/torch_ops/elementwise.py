from typing import Any

from opgold.oracle.arrays import torch_dtype
from opgold.oracle.backends.torch_ops import Tensor, activated, method
from opgold.spec.dtypes import DType


def add(x: Tensor, other: Any, alpha: Any, activation: str | None) -> Tensor:
    return activated(x.add(other, alpha=alpha), activation)


def add_(x: Tensor, other: Any, alpha: Any) -> Tensor:
    return x.add_(other, alpha=alpha)


def sub(x: Tensor, other: Any, alpha: Any, activation: str | None) -> Tensor:
    return activated(x.sub(other, alpha=alpha), activation)


def sub_(x: Tensor, other: Any, alpha: Any) -> Tensor:
    return x.sub_(other, alpha=alpha)


def mul(x: Tensor, other: Any, activation: str | None) -> Tensor:
    return activated(x.mul(other), activation)


def div(x: Tensor, other: Any, rounding_mode: str | None, activation: str | None) -> Tensor:
    return activated(x.div(other, rounding_mode=rounding_mode), activation)


def div_(x: Tensor, other: Any, rounding_mode: str | None) -> Tensor:
    return x.div_(other, rounding_mode=rounding_mode)


mul_, remainder, remainder_, maximum = map(method, ("mul_", "remainder", "remainder_", "maximum"))


exp, exp_, log, log_, tanh, tanh_ = map(method, ("exp", "exp_", "log", "log_", "tanh", "tanh_"))


def cast(x: Tensor, target: DType, force_copy: bool) -> Tensor:
    return x.to(torch_dtype(target), copy=force_copy)
