"""A call whose arguments have been bound and checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np

from opgold.spec.dtypes import BOOL, DType, Shape, dtype_of
from opgold.spec.schema import Op

# An extent that depends on the data.
UNKNOWN = -1


class Meta(NamedTuple):
    """A tensor without its data."""

    shape: Shape
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        """An unknown extent counts as 1."""
        return abs(prod(self.shape))

    def admits(self, shape: Shape) -> bool:
        own = self.shape
        return own == shape or (
            len(own) == len(shape) and all(m in (n, UNKNOWN) for m, n in zip(own, shape, strict=True))
        )


def is_tensor(value: Any) -> bool:
    return hasattr(value, "shape")


def describe(tensor: Any) -> str:
    return f"{dtype_of(tensor.dtype)}{list(tensor.shape)}"


@dataclass
class Call:
    op: Op
    name: str  # As called: the op's own name, an alias or the in-place name.
    written: dict[str, Any]  # Every argument with defaults filled in, and axes as the caller wrote them.
    args: dict[str, Any]  # The same, with axes counted from the front and `axes` spelled out.
    chosen: frozenset[str]  # The parameters that are required or differ from their default.
    dtype: DType = BOOL  # What the operands are promoted to.
    outputs: list[Meta] = field(default_factory=list)
    output_names: list[str] = field(default_factory=list)
    targets: dict[int, str] = field(default_factory=dict)  # The outputs that are written into a parameter's tensor.
    # For a part of a larger call: what depends on where in that it lies. Its `written` stays that of the whole.
    placement: Mapping[str, Any] = field(default_factory=dict)
    # For a backward call: the whole forward call without its data, and the right form of each saved tensor it has.
    forward: "Call | None" = None
    saved: Mapping[str, Meta] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.args[name]

    def on(self, tensors: dict[str, Any]) -> "Call":
        """The same call, on other tensors of the same shapes and dtypes."""
        return Call(
            self.op, self.name, self.written | tensors, self.args | tensors, self.chosen, self.dtype, self.outputs,
            self.output_names, self.targets, self.placement, self.forward, self.saved,
        )  # fmt: skip

    def resolve(self, name: str, value: Any) -> None:
        """Let a rule spell an argument out, such as one stride for every axis. Backends get it in that form too."""
        self.args[name] = self.written[name] = value

    @property
    def in_place(self) -> bool:
        return self.name == self.op.in_place

    @property
    def returns_list(self) -> bool:
        """Whether the result is a list of tensors, however many there are this time."""
        return not self.output_names or self.output_names[0].endswith("]")

    @property
    def receiver(self) -> str:
        """The first tensor parameter, which an in-place call overwrites."""
        return self.op.tensor_params[0]

    def shape(self, name: str) -> Shape:
        """A parameter's shape: that of the first tensor in a list, and () for a scalar."""
        value = self.args[name]
        return getattr(value[0] if isinstance(value, list) and value else value, "shape", ())

    def operands(self, *names: str) -> list[Any]:
        """The given scalars and tensors of these parameters, with lists flattened."""
        found = []
        for name in names:
            if isinstance(value := self.args[name], list):
                found += value
            elif value is not None:
                found.append(value)
        return found

    def tensors(self) -> Iterator[tuple[str, Any]]:
        for name in self.op.tensor_params:
            if isinstance(value := self.args[name], list):
                yield from ((name, item) for item in value if is_tensor(item))
            elif value is not None and is_tensor(value):
                yield name, value

    def deliver(self, outputs: list[Any]) -> None:
        """Write the outputs that belong in the caller's tensors."""
        for position, name in self.targets.items():
            self.args[name][...] = outputs[position]


def first_output(call: Call) -> Shape:
    return call.outputs[0].shape if call.outputs else ()


def map_tensors(call: Call, function: Callable[[Any], Any]) -> Call:
    mapped = {}
    for name in call.op.tensor_params:
        if isinstance(value := call.args[name], list):
            mapped[name] = [function(item) if is_tensor(item) else item for item in value]
        elif value is not None and is_tensor(value):
            mapped[name] = function(value)
    return call.on(mapped)


def meta_of(tensor: Any) -> Meta:
    return tensor if type(tensor) is Meta else Meta(tensor.shape, tensor.dtype)
