from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.arrays import torch_dtype
from opgold.oracle.backends.torch_ops import Tensor, activated, method, torch
from opgold.spec.dtypes import DType

# PyTorch has these as methods of the same name and arguments.
_WITH_IN_PLACE = """
    abs acos acosh asin asinh atan atan2 atanh ceil clamp_max clamp_min copysign cos cosh deg2rad erf erfc erfinv exp
    floor floor_divide fmod frac hypot log log10 log1p log2 neg pow rad2deg reciprocal remainder rsqrt sgn sign sin sinc
    sinh sqrt square tan tanh trunc xlogy
"""
_OTHERS = "exp2 expm1 fmax fmin logaddexp logaddexp2 maximum minimum mul_"
globals().update({name + end: method(name + end) for name in _WITH_IN_PLACE.split() for end in ("", "_")})
globals().update({name: method(name) for name in _OTHERS.split()})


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


def mod(x: Tensor, other: Any, mode: str) -> Tensor:
    return x.remainder(other) if mode == "floor" else x.fmod(other)


def mod_(x: Tensor, other: Any, mode: str) -> Tensor:
    return x.remainder_(other) if mode == "floor" else x.fmod_(other)


def _clamping(name: str) -> Callable[..., Tensor]:
    def clamp(x: Tensor, min: Any, max: Any) -> Tensor:
        if min is not None and max is not None and torch.is_tensor(min) != torch.is_tensor(max):
            raise NotImplementedError("PyTorch takes two tensors or two scalars")
        if any(isinstance(bound, int) and bound >= 2**63 for bound in (min, max)):
            raise NotImplementedError("PyTorch cannot promote a bound beyond i64")
        return getattr(x, name)(min, max)

    return clamp


def _rounding(name: str) -> Callable[..., Tensor]:
    return lambda x, decimals: getattr(x, name)(decimals=decimals) if decimals else getattr(x, name)()


clamp, clamp_ = map(_clamping, ("clamp", "clamp_"))
round, round_ = map(_rounding, ("round", "round_"))


def nan_to_num(x: Tensor, nan: float | None, posinf: float | None, neginf: float | None) -> Tensor:
    return x.nan_to_num(nan, posinf, neginf)


def nan_to_num_(x: Tensor, nan: float | None, posinf: float | None, neginf: float | None) -> Tensor:
    return x.nan_to_num_(nan, posinf, neginf)


def logit(x: Tensor, eps: float | None) -> Tensor:
    return x.logit(eps)


def logit_(x: Tensor, eps: float | None) -> Tensor:
    return x.logit_(eps)


def xlog1py(x: Tensor, other: Any) -> Tensor:
    return torch.special.xlog1py(x, other)


def conj(x: Tensor) -> Tensor:
    return x.conj().resolve_conj()


def real(x: Tensor) -> Tensor:
    return x.real


def imag(x: Tensor) -> Tensor:
    return x.imag


def complex(x: Tensor, imag: Tensor) -> Tensor:
    return torch.complex(x, imag)


def frexp(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(x.frexp())


def cast(x: Tensor, target: DType, force_copy: bool) -> Tensor:
    return x.to(torch_dtype(target), copy=force_copy)


cast_like = method("type_as")
