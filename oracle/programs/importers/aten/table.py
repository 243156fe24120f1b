"""The table of ATen calls, which the files in calls/ fill.

A translation takes a `Graph`, and the call's arguments as its schema has them, with symbols for tensors. It returns
a symbol or a sequence of them, with None for a result whose contents PyTorch leaves open. If it returns NotImplemented,
or the table has none, PyTorch's decomposition is used. In-place and `out=` forms need no entry of their own.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from opgold.oracle.programs.building import Builder, constant
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.binding import by_name
from opgold.spec.discovery import import_all
from opgold.spec.dtypes import dtype_of
from opgold.spec.promotion import WEAK, promote
from opgold.spec.registry import find_op
from opgold.spec.spellings import own_name

Translation = Callable[..., Any]

# These say where a result lies, or how it is differentiated, and change no value.
_PLACEMENT = ("device", "layout", "memory_format", "pin_memory", "non_blocking", "generator", "sparse_grad", "implicit")
_CALLS: dict[str, Translation] = {}


class UnsupportedError(Exception):
    """No core ops say this call. The message, if any, says why."""


def unless(condition: object, reason: str) -> None:
    if condition:
        raise UnsupportedError(reason)


class Graph(Builder):
    """Every core op as a method, which records a call, and some short forms."""

    def __init__(self, varies: Callable[[Symbol], bool] | None = None) -> None:
        super().__init__()
        self.varies = varies or (lambda _: False)  # Whether a gradient may be asked of a tensor.
        self.source = "cpu"  # An `opgold.Tensor` that is asked for a constant's value runs its calls there.
        # The new contents of arguments that a call updates beside its results, such as running statistics.
        self.updates: dict[Symbol, Symbol] = {}

    def call(self, name: str, /, *positional: Any, **keywords: Any) -> Any:
        """ATen takes a number on either side. It is weakly typed, and is held in the compute type."""
        given, params = by_name(name, positional, keywords), find_op(name).params
        if not (numbers := [key for key in given if params[key].type == "tensor" and type(given[key]) in WEAK]):
            return super().call(name, **given)
        dtype = promote(value for key, value in given.items() if params[key].takes_tensors and value is not None)
        y = super().call(name, **given | {key: self.full([], given[key], dtype.compute) for key in numbers})
        return self.typed(y, dtype) if y.dtype == dtype.compute.dtype else y

    def blank(self, shape: Sequence[int], dtype: Any) -> Symbol:
        """For an op that reads only a tensor's shape and dtype."""
        return constant(np.zeros(shape, dtype_of(dtype).dtype))

    def typed(self, x: Symbol, dtype: Any) -> Symbol:
        return x if dtype is None or dtype_of(dtype) is dtype_of(x.dtype) else self.cast(x, dtype)

    def widened(self, x: Symbol) -> Symbol:
        """In its compute type."""
        return self.typed(x, dtype_of(x.dtype).compute)

    def shaped(self, x: Symbol, shape: Sequence[int]) -> Symbol:
        return x if x.shape == tuple(shape) else self.reshape(x, shape)

    def scaled(self, x: Symbol, factor: Any) -> Symbol:
        return x if factor == 1 else self.mul(x, factor)


def translates(names: str) -> Callable[[Translation], Translation]:
    """Enter a function for ATen ops, such as `addmm`, or for single overloads, such as `max.dim`."""

    def enter(translation: Translation) -> Translation:
        _CALLS.update(dict.fromkeys(names.split(), translation))
        return translation

    return enter


def same(name: str, g: Graph, /, *positional: Any, **keywords: Any) -> Any:
    """A core op whose parameters are ATen's, in ATen's order."""
    op = find_op(name)
    if "dtype" not in op.params and keywords.get("dtype") is not None:
        positional = g.typed(positional[0], keywords.pop("dtype")), *positional[1:]
    keywords = {key: value for key, value in keywords.items() if value is not None}
    for key in keywords:
        unless(own_name(op, key) not in op.params, f"{name} has no parameter `{key}`")
    unless(len(positional) > len(op.params), f"{name} has fewer parameters")
    # ATen leaves out a stride by giving an empty list.
    pairs = zip(positional, op.params.values(), strict=False)
    return g.call(name, *(None if value == [] and p.default is None else value for value, p in pairs), **keywords)


def alike(names: str = "", **renamed: str) -> None:
    """Enter ATen ops that are core ops: under the same name, or under the keyword's."""
    for name, own in [
        *zip(names.split(), names.split(), strict=True),
        *((n, k) for k in renamed for n in renamed[k].split()),
    ]:
        _CALLS[name] = partial(same, own)


@cache
def _table() -> dict[str, Translation]:
    import_all("opgold.oracle.programs.importers.aten.calls")
    return _CALLS


def functional_name(func: Any) -> str:
    """`add` for `aten.add_.Tensor`."""
    name: str = func.overloadpacket.__name__
    if name.startswith("__"):
        return name.replace("__i", "__")
    return name.removesuffix("_")


@cache
def translation_of(func: Any) -> Translation | None:
    if func.namespace != "aten":
        return None
    table, name = _table(), functional_name(func)
    return table.get(func.__name__) or table.get(f"{name}.{func._overloadname}") or table.get(name)


def arguments_of(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """By name, in the schema's order, and with its defaults."""
    schema = func._schema.arguments
    found = {a.name: args[i] if i < len(args) else kwargs.get(a.name, a.default_value) for i, a in enumerate(schema)}
    # A schema gives a default dtype by its number, and the only one is `long`.
    return found | {"dtype": torch.int64} if type(found.get("dtype")) is int else found


_signature = cache(inspect.signature)


def translated(func: Any, g: Graph, arguments: Mapping[str, Any]) -> Any:
    if (translation := translation_of(func)) is None:
        return NotImplemented
    schema = [each for each in func._schema.arguments if not each.is_out and each.name not in _PLACEMENT]
    positional = [arguments[each.name] for each in schema if not each.kwarg_only]
    keywords = {each.name: arguments[each.name] for each in schema if each.kwarg_only}
    try:
        _signature(translation).bind(g, *positional, **keywords)
    except TypeError:  # An overload with other parameters.
        return NotImplemented
    return translation(g, *positional, **keywords)
