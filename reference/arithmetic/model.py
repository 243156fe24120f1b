"""The model of a kernel's arithmetic: what it may round, flush and approximate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import expm1, log1p
from typing import Literal, NamedTuple

import numpy as np

from opgold.reference.arithmetic.numbers import Numbers
from opgold.spec.dtypes import F32, Array, DType, dtype_of


class Charge(NamedTuple):
    """The error that one primitive may add."""

    units: float = 0  # Relative to the result, in unit roundoffs.
    ulps: float = 0
    argument: float = 0  # Relative to the argument, in unit roundoffs.


CORRECTLY_ROUNDED = Charge(units=1)


@dataclass(frozen=True)
class Profile:
    """What a kernel is allowed. The defaults are the `standard` profile; docs/judging.md explains each field."""

    compute: str = "auto"
    accumulate: str = "auto"
    flush: bool = True
    overflow: bool = True
    absolute_tails: bool = True
    tf32: bool = False
    ulps: Mapping[str, float] = field(default_factory=dict)
    nan_in_max: Literal["propagate", "ignore", "either"] = "propagate"
    masked_row: Literal["zero", "nan", "either"] = "zero"
    noise: bool = True


def _chosen_type(choice: str, data: DType) -> DType:
    return data.compute if choice == "auto" else data if choice == "io" else dtype_of(choice)


class Model:
    """A profile applied to one data type, in one number system.

    Every charge is taken twice: in the kernel's unit roundoff, and in that of our own numbers. With no profile only
    the second remains, and a radius bounds the reference's own error.
    """

    def __init__(self, numbers: Numbers, data: DType, profile: Profile | None) -> None:
        self.numbers = numbers
        self.data = data.real if data.inexact else F32
        self.ideal = profile is None
        self.profile = profile or Profile()
        self.compute = _chosen_type(self.profile.compute, self.data)
        self.accumulator = _chosen_type(self.profile.accumulate, self.data)
        self.unit = self.unit_of(self.compute)
        self.flushes = self.profile.flush and not self.ideal
        self.overflows = self.profile.overflow and not self.ideal
        # Hardware flushes f32 and wider; f16's subnormals are normal numbers there.
        self.flush_limit = self.compute.compute.smallest_normal if self.flushes else 0.0
        self.underflow = numbers.underflow if self.ideal else max(self.flush_limit, self.compute.smallest)
        self.largest = self.largest_of(self.compute)

    def unit_of(self, dtype: DType) -> float:
        return self.numbers.unit + (0 if self.ideal else dtype.unit)

    def largest_of(self, dtype: DType) -> float:
        """Where an intermediate of this type may overflow."""
        return dtype.largest if self.overflows else float(np.finfo(np.float64).max)

    def charge(self, name: str, default: Charge) -> Charge:
        if name not in self.profile.ulps:
            return default
        ulps = self.profile.ulps[name]
        return CORRECTLY_ROUNDED if ulps <= 0.5 else Charge(ulps=ulps, argument=default.argument)

    def gamma(self, roundings: Array | int, dtype: DType) -> Array | float:
        """(1 + u)^n − 1: the relative error after so many roundings."""
        growth = log1p(self.unit_of(dtype))
        if isinstance(roundings, int):
            return expm1(min(max(roundings, 0) * growth, 700))
        return np.expm1(np.clip(roundings * growth, 0, 700))
