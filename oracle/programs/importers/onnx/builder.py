"""What a node's translation works with."""

from collections.abc import Callable
from typing import Any

from opgold.oracle.programs.building import Builder, constant
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import UsageError

# It takes the builder, the node's inputs by position with None for an absent one, and its attributes by name.
Translation = Callable[..., Any]


class UnsupportedError(UsageError):
    """A valid node that cannot be said in opgold's ops."""


def refuse(condition: Any, what: str) -> None:
    if condition:
        raise UnsupportedError(f"{what} is not supported")


class Ops(Builder):
    """`opset` and `wanted` describe the node that is being translated."""

    def __init__(self) -> None:
        super().__init__()
        self.opset = 0
        self.wanted: list[bool] = []  # Whether the graph names each of its outputs.
        self.ranges: dict[Symbol, tuple[int, int]] = {}  # The values to draw for a tensor that serves as an index.

    def wants(self, *positions: int) -> bool:
        return any(self.wanted[position] for position in positions if position < len(self.wanted))

    def known(self, symbol: Symbol, role: str) -> Array:
        if (array := self.folded(symbol)) is None:
            raise UnsupportedError(f"its {role} depends on the data, and must follow from constants and shapes alone")
        return array

    def numbers(self, value: Any, role: str) -> Any:
        """A list, from an input or from the attribute that it was in an older opset. None stays None."""
        return self.known(value, role).reshape(-1).tolist() if isinstance(value, Symbol) else value

    def number(self, value: Any, role: str) -> Any:
        return self.known(value, role).item() if isinstance(value, Symbol) else value

    def as_type(self, x: Symbol, dtype: Any) -> Symbol:
        return x if dtype_of(x.dtype) is (target := dtype_of(dtype)) else self.cast(x, target)

    def shaped(self, x: Symbol, shape: Any) -> Symbol:
        if x.shape == tuple(shape):
            return x
        return self.reshape(x, shape) if x.data is None else constant(x.data.reshape(shape))

    def plus(self, x: Symbol, bias: Symbol | None) -> Symbol:
        return x if bias is None else self.add(x, bias)

    def times(self, x: Symbol, factor: float) -> Symbol:
        return x if factor == 1 else self.mul(x, factor)

    def indexes(self, index: Symbol, length: int) -> None:
        self.ranges[index] = 0, max(min(length - 1, self.ranges.get(index, (0, length))[1]), 0)
