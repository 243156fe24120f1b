"""Tensors that are made from nothing, and random ones."""

from functools import partial
from typing import Any

import torch

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.aten.table import Graph, alike, translates, unless
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import BOOL, I64

alike(
    "zeros_like ones_like full_like fill rand_like randn_like poisson multinomial",
    zeros_like="zero empty_like",
)


def _inferred(dtype: Any, *numbers: Any) -> Any:
    if dtype is not None or any(isinstance(number, complex) for number in numbers):
        return dtype
    if not numbers or any(isinstance(number, float) for number in numbers):
        return torch.get_default_dtype()
    return BOOL if all(isinstance(number, bool) for number in numbers) else I64


# A reference fills an empty tensor before it reads it, so zeros will do.
@translates("zeros empty empty_strided empty_permuted _efficientzerotensor")
def zeros(g: Graph, shape: list[int], _layout: Any = None, *, dtype: Any) -> Symbol:
    return g.zeros(shape, _inferred(dtype))


@translates("ones")
def ones(g: Graph, shape: list[int], *, dtype: Any) -> Symbol:
    return g.ones(shape, _inferred(dtype))


@translates("full")
def full(g: Graph, shape: list[int], value: Any, *, dtype: Any) -> Symbol:
    return g.full(shape, value, _inferred(dtype, value))


@translates("scalar_tensor")
def scalar_tensor(g: Graph, value: Any, *, dtype: Any) -> Symbol:
    return g.full([], value, _inferred(dtype))


@translates("new_zeros new_empty new_empty_strided")
def new_zeros(g: Graph, x: Symbol, shape: list[int], _strides: Any = None, *, dtype: Any) -> Symbol:
    return g.zeros(shape, dtype or x.dtype)


@translates("new_ones")
def new_ones(g: Graph, x: Symbol, shape: list[int], *, dtype: Any) -> Symbol:
    return g.ones(shape, dtype or x.dtype)


@translates("new_full")
def new_full(g: Graph, x: Symbol, shape: list[int], value: Any, *, dtype: Any) -> Symbol:
    return g.full(shape, value, dtype or x.dtype)


@translates("arange")
def arange(g: Graph, *numbers: Any, dtype: Any) -> Symbol:
    numbers = tuple(int(number) if isinstance(number, bool) else number for number in numbers)
    return g.arange(*(0, *numbers) if len(numbers) == 1 else numbers, dtype=_inferred(dtype, *numbers))


@translates("linspace")
def linspace(g: Graph, start: Any, end: Any, steps: int, *, dtype: Any) -> Symbol:
    return g.linspace(start, end, steps, _inferred(dtype))


@translates("eye")
def eye(g: Graph, n: int, m: int | None = None, *, dtype: Any) -> Symbol:
    return g.eye(n, m, _inferred(dtype))


def _drawn(name: str, g: Graph, shape: list[int], *, dtype: Any) -> Symbol:
    return g.call(name, g.blank(shape, _inferred(dtype)))


def _refilled(name: str, g: Graph, x: Symbol, *settings: Any) -> Symbol:
    return g.call(name, g.blank(x.shape, x.dtype), *settings)


translates("rand")(partial(_drawn, "rand_like"))
translates("randn")(partial(_drawn, "randn_like"))
for _name in ("uniform_", "normal_", "exponential_"):
    translates(f"{_name}.default")(partial(_refilled, _name))


@translates("randint")
def randint(g: Graph, *ends_and_shape: Any, dtype: Any) -> Symbol:
    *ends, shape = ends_and_shape
    return g.randint_like(g.blank(shape, dtype or I64), *(0, *ends)[-2:])


@translates("randint_like")
def randint_like(g: Graph, x: Symbol, *ends: Any, dtype: Any) -> Symbol:
    return g.randint_like(x, *(0, *ends)[-2:], dtype=dtype)


@translates("bernoulli")
def bernoulli(g: Graph, x: Symbol, p: Any = None) -> Symbol:
    if p is None:
        return g.bernoulli(x)
    if isinstance(p, Symbol):
        return g.bernoulli(p if p.shape == x.shape else g.broadcast_to(p, x.shape), dtype=x.dtype)
    return g.bernoulli(constant(g.blank(x.shape, "f64").held + p), dtype=x.dtype)


def require_no_dropout(p: float, training: bool | None = True) -> None:
    unless(p and training is not False, "dropout is random in training mode; call .eval() on the module")


@translates("dropout feature_dropout alpha_dropout feature_alpha_dropout")
def dropout(_: Graph, _x: Symbol, p: float, training: bool) -> Any:
    require_no_dropout(p, training)
    return NotImplemented


@translates("native_dropout")
def native_dropout(g: Graph, x: Symbol, p: float, training: bool | None) -> Any:
    require_no_dropout(p, training)
    return x, g.ones(x.shape, BOOL)
