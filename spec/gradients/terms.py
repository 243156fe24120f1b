"""What gradient rules are written in: tensors with operators, and the core ops over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from math import isfinite, prod
from typing import Any

import numpy as np

from opgold.spec.composite import Core, Value, as_value
from opgold.spec.dtypes import F32, Array, DType, Shape, dtype_of
from opgold.spec.promotion import join


def _operator(name: str, *, swapped: bool = False) -> Callable[[Term, Any], Term]:
    def apply(self: Term, other: Any) -> Term:
        if swapped:
            return self.core.binary(name, self.core.tensor(other, self.dtype), self)
        return self.core.binary(name, self, other)

    return apply


class Term:
    """A tensor in a rule. Every core op is a method of it, as in `x.exp()`."""

    def __init__(self, core: Algebra, value: Value) -> None:
        self.core, self.value = core, value
        self.shape, self.ndim, self.dtype = value.shape, value.ndim, dtype_of(value.dtype)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(getattr(self.core, name), self)

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __and__, __or__, __matmul__ = map(_operator, ("logical_and", "logical_or", "matmul"))

    def __neg__(self) -> Term:
        return self.neg()

    def __invert__(self) -> Term:
        return self.logical_not()

    def __bool__(self) -> bool:
        raise TypeError("a rule cannot branch on a tensor's values")

    def to(self, dtype: DType) -> Term:
        return self if dtype is self.dtype else self.cast(dtype)

    def _held_in(self, dtype: DType) -> Term:
        """A cast would round the true value too. Between 16 bits and f32, this only lets a kernel round."""
        pair = (self.dtype, dtype)
        if self.core.on_device or F32 not in pair or not any(each.is_half for each in pair):
            return self.to(dtype)
        return self.core.apply("held_in", self, dtype)

    def wide(self) -> Term:
        """In the compute type. What follows from it is never rounded to 16 bits, until it is `narrowed`."""
        return self._held_in(self.dtype.compute)

    def narrowed(self) -> Term:
        """A kernel on 16-bit data may round this, and what follows from it, to the data's type."""
        return self._held_in(self.core.dtype)

    def once_stored_as(self, dtype: DType) -> Term:
        """A kernel may have rounded this to 16 bits, and read it back."""
        return self._held_in(dtype).wide() if self.dtype is F32 and dtype.is_half else self

    def shaped(self, shape: Sequence[int]) -> Term:
        return self if self.shape == tuple(shape) else self.reshape(shape)

    def spread(self, shape: Shape) -> Term:
        return self if self.shape == shape else self.broadcast_to(shape)

    def total(self, dims: Sequence[int]) -> Term:
        """The sum along these axes, which stay. Unlike in `sum`, no axes means none."""
        axes = [axis for axis in dims if self.ndim and self.shape[axis] != 1]
        return self.sum(axes, True) if axes else self

    def average(self, dims: Sequence[int]) -> Term:
        return self.mean(dims, True) if dims and self.ndim else self

    def summed_to(self, shape: Shape) -> Term:
        """The gradient of a tensor of this shape, from that of a broadcast copy. This may itself need broadcasting."""
        full = np.broadcast_shapes(self.shape, shape)
        own = (1,) * (len(full) - len(shape)) + shape
        return self.spread(full).total([axis for axis, n in enumerate(own) if n == 1]).shaped(shape)

    def count(self, dims: Sequence[int]) -> int:
        return prod(self.shape[axis] for axis in dims) if self.ndim else 1

    def either(self, other: Term | float, where: Term, another: Term | float | None = None) -> Term:
        """At a kink, which `where` marks, a kernel may give anything from this to `other`, or to `another`.

        Take it last: once further arithmetic follows, as much is allowed on the far side of this value too.
        """
        return self if self.core.on_device else self.core.apply("either", self, other, where, another)

    def or_nan(self, where: Term) -> Term:
        return self if self.core.on_device else self.core.apply("or_nan", self, where)

    def or_any_nonfinite(self) -> Term:
        """Where this is infinite or NaN, formulas that group its terms in other ways differ in which it is."""
        return self if self.core.on_device else self.core.apply("or_nan", self, ~self.isfinite(), True)

    def or_anything(self, where: Term) -> Term:
        """These elements are not judged."""
        return self if self.core.on_device else self.core.apply("or_anything", self, where)

    def or_skipped(self) -> Term:
        """For a sum with masked terms. A kernel may skip them, and so stay finite where zero times infinity is NaN."""
        return self if self.core.on_device else self.or_anything(~self.isfinite())

    def or_formula(self, other: Term, where: Term | None = None) -> Term:
        """A kernel may take another formula for the same number, which rounds or overflows in other ways."""
        return self if self.core.on_device else self.core.apply("or_formula", self, other, where)

    def loose_tail(self) -> Term:
        """For a sigmoid or the like, which a kernel may get right only in absolute terms."""
        return self if self.core.on_device else self.core.apply("loose_tail", self)

    def from_another_kernel(self) -> Term:
        """For what a forward kernel may have saved. Its errors then do not cancel those of the backward kernel."""
        return self if self.core.on_device else self.core.apply("from_another_kernel", self)

    def only(self, where: Term) -> Term:
        """Zero elsewhere. A kernel may multiply by the mask, and so turn an infinity or NaN there into NaN."""
        kept = self.core.where(where, self, 0)
        return kept if self.core.on_device else kept.or_nan(~self.isfinite() & ~where)


class Algebra:
    """Every core op as a method on terms.

    In the reference, a 16-bit term may be rounded between any two ops, but a sum accumulates in f32. A device does
    all of a rule in the compute type.
    """

    def __init__(self, core: Core, dtype: DType, on_device: bool) -> None:
        self._core, self.on_device = core, on_device
        self.dtype = dtype.compute if on_device else dtype

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self.apply, name)

    def wrapped(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self.wrapped, value))
        return Term(self, value) if isinstance(value, Value) else value

    def apply(self, name: str, /, *positional: Any, **keywords: Any) -> Any:
        given = {key: _unwrapped(value) for key, value in keywords.items()}
        return self.wrapped(getattr(self._core, name)(*map(_unwrapped, positional), **given))

    def tensor(self, number: Term | float | Decimal, dtype: DType | None = None) -> Term:
        """A number as a term of rank 0. A `Decimal` gives an irrational one to more digits than float64 has."""
        if isinstance(number, Term):
            return number
        if self.on_device or _is_held(number, dtype or self.dtype):
            return self.full((), float(number), dtype or self.dtype)
        return self.unrounded_constant(str(Decimal(number)), dtype=dtype or self.dtype)

    def table(self, numbers: Array) -> Term:
        """Numbers that follow from the call's shapes, such as positions."""
        return Term(self, as_value(numbers))

    def read(self, x: Term) -> Array | None:
        """The elements of an integer tensor on which shapes depend. None while only shapes are known."""
        return self._core.read(x.value)

    def binary(self, name: str, x: Term, other: Any) -> Term:
        if not isinstance(other, Term):
            if not x.dtype.inexact:
                return self.apply(name, x, other)
            is_plain = self.on_device or _is_held(other, x.dtype.compute)
            return self.apply(name, x, float(other) if is_plain else self.tensor(other, x.dtype))
        if x.dtype is not other.dtype and x.dtype.inexact and other.dtype.inexact:
            # Promotion would round a wider operand of rank 0, and a product takes only one dtype.
            dtype = join(x.dtype, other.dtype)
            if name == "matmul" or not (x.ndim and other.ndim):
                x, other = x.to(dtype), other.to(dtype)
        return self.apply(name, x, other)


def _is_held(number: float | Decimal, dtype: DType) -> bool:
    with np.errstate(over="ignore"):
        return not isfinite(number) or float(dtype.dtype.type(float(number))) == number


def _unwrapped(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unwrapped, value))
    return value.value if isinstance(value, Term) else value
