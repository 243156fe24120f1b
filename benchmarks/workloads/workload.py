"""How a workload and its data are described."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opgold.spec.dtypes import dtype_of


class Node(NamedTuple):
    """An ONNX operator. Its inputs are tensor arguments by name, arrays, or "" for one that is left out.

    The name `x[..., None]` stands for x with one more axis.
    """

    kind: str
    inputs: tuple[Any, ...] = ("x",)
    attributes: dict[str, Any] = {}  # noqa: RUF012
    outputs: int = 1
    opset: int = 24


class Workload(NamedTuple):
    op: str
    tensors: dict[str, Any]  # A shape stands for normal data, and a function of a generator makes any other.
    in_torch: Callable[..., Any]  # Of the tensors, in their order.
    node: Node | None = None
    attributes: dict[str, Any] = {}  # noqa: RUF012
    note: str = ""
    dtype: str = "f32"
    constants: tuple[str, ...] = ()  # Weights, which ONNX Runtime may pack ahead of time.
    listed_as: str = ""  # The parameter that takes all the tensors as one list, if the op has such.
    has_one_answer: bool = True  # False for random draws, and for factors whose signs are free.

    def narrowed(self, dtype):
        """ONNX Runtime takes no bf16 from NumPy."""
        return self._replace(dtype=dtype, node=None if dtype == "bf16" else self.node)

    def arrays(self):
        random = np.random.default_rng(0)
        drawn = {name: (x if callable(x) else normal(*x))(random) for name, x in self.tensors.items()}
        return {name: x.astype(dtype_of(self.dtype)) if x.dtype == np.float32 else x for name, x in drawn.items()}

    def arguments(self, arrays):
        return ({self.listed_as: list(arrays.values())} if self.listed_as else arrays) | self.attributes


def written(shape):
    return "×".join(map(str, shape))


def normal(*shape):
    return lambda random: np.asarray(random.standard_normal(shape, np.float32))


def whole(*shape):
    """A long sum of real numbers has too wide an interval to judge; that of small integers has none."""
    return lambda random: np.rint(random.standard_normal(shape, np.float32))


def positive(*shape):
    return lambda random: random.random(shape, np.float32) * 4 + 0.25


def scaled(*shape):
    """Weights that keep a layer's output near 1."""
    return lambda random: random.standard_normal(shape, np.float32) * shape[-1] ** -0.5


def places(limit, *shape):
    return lambda random: random.integers(limit, size=shape)


def mask(*shape):
    return lambda random: random.random(shape) < 0.5
