"""A call whose arguments have been bound and checked."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np

from opgold.spec.dtypes import BOOL, DType, Shape, dtype_of
from opgold.spec.schema import Op


class Meta(NamedTuple):
    """A tensor without its data."""

    shape: Shape
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return prod(self.shape)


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

    def __getitem__(self, name: str) -> Any:
        return self.args[name]

    def on(self, tensors: dict[str, Any]) -> "Call":
        """The same call, on other tensors of the same shapes and dtypes."""
        return Call(
            self.op, self.name, self.written | tensors, self.args | tensors, self.chosen, self.dtype, self.outputs
        )

    @property
    def in_place(self) -> bool:
        return self.name == self.op.in_place

    @property
    def receiver(self) -> str:
        """The first tensor parameter, which an in-place call overwrites."""
        return next(name for name, param in self.op.params.items() if param.takes_tensors)

    def shape(self, name: str) -> Shape:
        """A parameter's shape: that of the first tensor in a list, and () for a scalar."""
        value = self.args[name]
        return getattr(value[0] if isinstance(value, list) else value, "shape", ())

    def operands(self, *names: str) -> list[Any]:
        """The given scalars and tensors of these parameters, with lists flattened."""
        values = [self.args[name] for name in names if self.args[name] is not None]
        return [item for value in values for item in (value if isinstance(value, list) else [value])]

    def tensors(self) -> Iterator[tuple[str, Any]]:
        for name, param in self.op.params.items():
            if param.takes_tensors:
                yield from ((name, item) for item in self.operands(name) if is_tensor(item))
