"""Ops that are made of core ops. One mapping serves shape inference, the reference and every device."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from opgold.spec.call import Call, Meta, map_tensors
from opgold.spec.dtypes import Array, Shape
from opgold.spec.errors import OpError
from opgold.spec.rules.table import parts
from opgold.spec.schema import Op


@dataclass(eq=False)
class Value:
    """A tensor between two core ops."""

    shape: Shape
    dtype: np.dtype[Any]
    held: Any = None  # An array, or whatever the interpreter keeps. Nothing, while shapes are inferred.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def data(self) -> Array | None:
        """The elements, if they are held as a plain array."""
        return self.held if isinstance(self.held, np.ndarray) else None


# Runs a core call whose tensors are values.
Step = Callable[[Call], Sequence[Value]]
# Gives a value's elements, for a mapping whose shapes depend on them. It gives None while shapes are inferred.
Read = Callable[[Value], Array | None]


class MadeOp(Op, kw_only=True):
    """An op that is made at run time, from a user's function."""

    body: Callable[[Call, Step], list[Value]]


class Core:
    """Every core op as a method, which returns a value, or a list for an op with several outputs."""

    def __init__(self, call: Call, step: Step, read: Read) -> None:
        self.call, self._step, self.read = call, step, read

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._apply, name)

    def _apply(self, name: str, /, *positional: Any, **keywords: Any) -> Any:
        from opgold.spec.binding import by_name, infer

        given = by_name(name, positional, keywords)
        try:
            inner = infer(name, given)
        except OpError as error:
            culprit = given.get(error.argument)
            own = (key for key, value in self.call.args.items() if value is culprit and value is not None)
            raise type(error)(self.call.name, next(own, error.argument), error.rule) from None
        values = list(self._step(inner))
        return values[0] if len(values) == 1 and not inner.returns_list else values


@cache
def _mapping(dialect: str, name: str) -> tuple[Callable[..., Any], list[str]]:
    function = getattr(import_module(f"opgold.spec.dialects.{dialect}"), name)
    return function, list(inspect.signature(function).parameters)[1:]


def interpret(call: Call, step: Step, read: Read) -> list[Value]:
    def wrapped(tensor: Any) -> Value:
        return tensor if isinstance(tensor, Value) else Value(tensor.shape, tensor.dtype, tensor)

    call = map_tensors(call, wrapped)
    if isinstance(call.op, MadeOp):
        return call.op.body(call, step)
    core = Core(call, step, read)
    if call.op.maps:
        name, arguments = parts(call.op.maps)
        result = getattr(core, name)(*(call.args.get(word, word) for word in arguments))
    else:
        function, names = _mapping(call.op.family, call.op.name.partition(".")[2])
        result = function(core, **{name: call[name] for name in names})
    return result if isinstance(result, list) else [result]


def traced_outputs(call: Call) -> list[Meta]:
    outline = map_tensors(call, lambda tensor: Meta(tensor.shape, tensor.dtype))
    values = interpret(outline, lambda inner: [Value(*output) for output in inner.outputs], lambda _: None)
    return [Meta(value.shape, value.dtype) for value in values]


def ops_called(call: Call) -> list[Op]:
    """The core ops that a call comes down to."""
    if call.op.outputs:
        return [call.op]
    called: list[Op] = []

    def step(inner: Call) -> list[Value]:
        called.extend(ops_called(inner))
        return [Value(*output) for output in inner.outputs]

    interpret(call, step, lambda _: None)
    return called
