"""The model of a kernel's arithmetic: what it may round, flush and approximate."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from math import expm1, log1p
from typing import Literal, NamedTuple

import numpy as np

from opgold.reference.arithmetic.arrays import at_least, select
from opgold.reference.arithmetic.numbers import Numbers
from opgold.spec.dtypes import F16, F32, F64, Array, DType, dtype_of


class Charge(NamedTuple):
    """The error that one primitive may add."""

    units: float = 0  # Relative to the result, in unit roundoffs.
    ulps: float = 0
    argument: float = 0  # Relative to the argument, in unit roundoffs.


CORRECTLY_ROUNDED = Charge(units=1)


@dataclass(frozen=True)
class Profile:
    """What a kernel is allowed. The defaults are the `standard` profile; docs/profiles.md explains each field."""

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
    subgradients: bool = True
    tensor_cores: bool = True
    split_k: int = 1
    fp8_accumulator: int = 24
    flush_f16: bool = False
    rounding: Literal["nearest", "either"] = "nearest"
    signed_zero: bool = True
    finite_math: bool = False
    absolute_error: Mapping[str, float] = field(default_factory=dict)
    relative_error: Mapping[str, float] = field(default_factory=dict)
    formulas: tuple[str, ...] = ()
    f16: Profile | None = None  # It takes this one's place on f16 data.

    def for_data(self, data: DType) -> Profile:
        return self.f16 if self.f16 and data is F16 else self

    def note(self, step: str) -> None:
        """The reference has reached a step that some key governs, such as "product" or a function's name."""


@dataclass(frozen=True)
class Survey(Profile):
    """Records the steps of a run of the reference, and so which keys can matter to a call."""

    steps: set[str] = field(default_factory=set)

    def note(self, step: str) -> None:
        self.steps.add(step)


_STANDARD = Profile()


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
        self.profile = (profile or _STANDARD).for_data(self.data)
        self.rounds_either_way = self.profile.rounding == "either"
        self.compute = _chosen_type(self.profile.compute, self.data)
        self.accumulator = _chosen_type(self.profile.accumulate, self.data)
        self.unit = self.unit_of(self.compute)
        self.flushes = self.profile.flush and not self.ideal
        self.overflows = self.profile.overflow and not self.ideal
        # Hardware flushes f32 and wider; f16's subnormals are normal numbers there.
        self.flush_limit = self.compute.compute.smallest_normal if self.flushes else 0.0
        self.flush_limit = max(self.flush_limit, self.flushed_below(self.compute))
        self.underflow = numbers.underflow if self.ideal else max(self.flush_limit, self.compute.smallest)
        self.largest = self.largest_of(self.compute)
        # Whether a 16-bit result need not be the nearest one.
        self.may_truncate = self.compute.is_half or self.rounds_either_way
        # Hardware has its approximate functions, and its truncating products, only for the narrower types.
        self.approximates = self.compute is not F64
        self.tensor_cores = self.profile.tensor_cores and not self.ideal and F64 not in (self.data, self.accumulator)
        # The most parts of a product that are each rounded to the data's type.
        self.split_k = self.profile.split_k if self.data.is_half else 1
        # The significant bits that a product of fp8 factors keeps of its sums.
        self.fp8_accumulator = self.profile.fp8_accumulator

    def without_split_k(self) -> Model:
        model = copy(self)
        model.split_k = 1
        return model

    def unit_of(self, dtype: DType) -> float:
        return self.numbers.unit + (0 if self.ideal else self.rounding_unit(dtype))

    def rounding_unit(self, dtype: DType) -> float:
        """The relative error of a kernel's one rounding to this type."""
        return dtype.unit * (2 if self.rounds_either_way else 1)

    def flushed_below(self, dtype: DType) -> float:
        """A stored number of this type that is smaller may become zero, though it is normal in f32."""
        return F16.smallest_normal if dtype is F16 and self.profile.flush_f16 else 0.0

    def underflow_of(self, dtype: DType) -> float:
        """The absolute error of a kernel's one rounding to a subnormal of this type."""
        return max(self.flushed_below(dtype), dtype.smallest * (1 if self.rounds_either_way else 0.5))

    def rounding_error(self, size: Array, radius: Array, dtype: DType) -> Array:
        """What a number within `radius` of `size` may lose when it is rounded to this type."""
        reach = size + radius
        error = at_least(reach, dtype.smallest_normal) * self.rounding_unit(dtype)
        if limit := self.flushed_below(dtype):
            error = np.where(size - radius < limit, np.maximum(error, np.minimum(reach, limit)), error)
        return select(reach > 0, error, 0)

    def largest_of(self, dtype: DType) -> float:
        """Where an intermediate of this type may overflow."""
        return dtype.largest if self.overflows else float(np.finfo(np.float64).max)

    def charge(self, name: str, default: Charge) -> Charge:
        self.profile.note(name)
        if name not in self.profile.ulps:
            return default
        ulps = self.profile.ulps[name]
        return CORRECTLY_ROUNDED if ulps <= 0.5 else Charge(ulps=ulps, argument=default.argument)

    def gamma(self, roundings: Array | int, dtype: DType) -> Array | float:
        """(1 + u)^n − 1: the relative error after so many roundings."""
        growth = log1p(self.unit_of(dtype))
        if isinstance(roundings, int):
            return expm1(min(max(roundings, 0) * growth, 700))
        return np.expm1((roundings * growth).clip(0.0, 700.0))

    def product_gamma(self, additions: Array | int) -> Array | float:
        """The relative error of so many additions in a dot product.

        A tensor core aligns a block of products and the sum so far to the largest of them, and truncates them and their
        total. That loses under one ULP of Σ|t| for each product, which is twice what a rounding to nearest can.
        """
        truncates = self.tensor_cores and self.accumulator is F32 and not self.rounds_either_way
        return self.gamma(2 * additions if truncates else additions, self.accumulator)
