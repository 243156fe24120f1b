"""Ops that are made of core ops. One mapping serves shape inference, the reference and every device."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from opgold.spec.call import Call, map_tensors
from opgold.spec.dtypes import Array, Shape
from opgold.spec.made import inside_a_composite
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


def as_value(tensor: Any) -> Value:
    return tensor if isinstance(tensor, Value) else Value(tensor.shape, tensor.dtype, tensor)


# Runs a core call whose tensors are values.
Step = Callable[[Call], Sequence[Value]]
# Gives a value's elements, for a mapping whose shapes depend on them. It gives None while shapes are inferred.
Read = Callable[[Value], Array | None]
# Binds a core op that a mapping calls: from the composite's call, the op's name, and positional and keyword arguments.
Bind = Callable[[Call, str, Sequence[Any], Mapping[str, Any]], Call]


class MadeOp(Op, kw_only=True):
    """An op that is made at run time, from a user's function."""

    body: Callable[[Call, Step], list[Value]]
    ranges: dict[str, tuple[float, float]] = {}  # noqa: RUF012 - msgspec copies it. For the maker `declared_range`.

    @property
    def is_composite(self) -> bool:
        return True

    def needs_judge(self, _: Call, /) -> bool:
        """Whether this call may have right answers outside its intervals."""
        return bool(self.judge)

    def only_passes_through_f64(self, _: Call, /) -> bool:
        """Whether it casts to f64, though no input or output is so wide."""
        return False

    def outputs_in(self, result: Any, /) -> Any:
        """What a kernel returned, as one array or a tuple in the order of the outputs."""
        return result


class Core:
    """Every core op as a method, which returns a value, or a list for an op with several outputs."""

    def __init__(self, call: Call, bind: Bind, step: Step, read: Read) -> None:
        self.call, self.bind, self.step, self.read = call, bind, step, read

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._apply, name)

    def _apply(self, name: str, /, *positional: Any, **keywords: Any) -> Any:
        inner = self.bind(self.call, name, positional, keywords)
        values = list(self.step(inner))
        return values[0] if len(values) == 1 and not inner.returns_list else values


class BackwardOp(Op, kw_only=True):
    """The vector-Jacobian product of another op."""

    of: Op
    gradients: Callable[[Core], list[Value]]

    @property
    def is_composite(self) -> bool:
        return True

    @property
    def forward(self) -> Op:
        return self.of


@cache
def _mapping(dialect: str, name: str) -> tuple[Callable[..., Any], list[str]]:
    function = getattr(import_module(f"opgold.spec.dialects.{dialect}"), name)
    return function, list(inspect.signature(function).parameters)[1:]


@inside_a_composite()
def expand(call: Call, bind: Bind, step: Step, read: Read) -> list[Value]:
    """Run a composite's mapping. Binding a composite runs it too, so the binder is given and not imported."""
    call = map_tensors(call, as_value)
    if "body" in call.placement:
        return call.placement["body"](call, step)
    if isinstance(call.op, MadeOp):
        return call.op.body(call, step)
    core = Core(call, bind, step, read)
    if isinstance(call.op, BackwardOp):
        return call.op.gradients(core)
    if call.op.maps:
        name, arguments = parts(call.op.maps)
        result = getattr(core, name)(*(call.args.get(word, word) for word in arguments))
    else:
        function, names = _mapping(call.op.family, call.op.function or call.op.name.partition(".")[2])
        result = function(core, **{name: call[name] for name in names})
    return result if isinstance(result, list) else [result]
