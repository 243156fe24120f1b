"""tenferro's column-major `Tensor`, over the `tenferro` dialect.

Where Rust names an element type, as in `get::<f64>`, a method takes an optional `dtype`, which must be the tensor's.
A mutable reference is an array without axes: assign to `reference[...]`.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from math import prod
from operator import index
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from opgold._calls import evaluate
from opgold._tensor.answers import ElementType, Extents
from opgold._tensor.functions import function_of
from opgold.oracle.backends.arrays import to_numpy
from opgold.spec.call import describe
from opgold.spec.dtypes import COMPLEX64, COMPLEX128, F32, F64, Array, Kind, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, ShapeError, UsageError
from opgold.spec.registry import find_op, names_in

__all__ = ["CompareDir", "DType", "MemoryKind", "Placement", "Tensor"]


class DType(StrEnum):
    F32, F64, I32, I64, Bool, C32, C64 = "f32", "f64", "i32", "i64", "bool", "complex64", "complex128"


class CompareDir(StrEnum):
    Eq, Lt, Le, Gt, Ge = "eq", "lt", "le", "gt", "ge"


class MemoryKind(StrEnum):
    UnpinnedHost = "unpinned_host"


class Placement(NamedTuple):
    memory_kind: MemoryKind
    device: str | None


def _spelled(dtype: Any) -> Any:
    """tenferro counts the bits of one component: C32 is complex64."""
    return {"c32": DType.C32, "c64": DType.C64}.get(dtype.lower(), dtype) if isinstance(dtype, str) else dtype


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Tensor:
    """A tensor that owns compact column-major memory, or a view of one."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init__(self, data: Any, dtype: Any = None) -> None:
        """A copy of an array or nested lists, with the same element at each index."""
        array = to_numpy(data)
        own = dtype_of(array.dtype if dtype is None else _spelled(dtype))
        if own.name not in list(DType):
            raise DTypeError(
                "tenferro.Tensor", "data", f"must have one of the dtypes {', '.join(DType)}, but has {own}"
            )
        self._own: Array | None = np.array(array, own, order="F")

    @classmethod
    def _over(cls, array: Array) -> "Tensor":
        tensor = cls.__new__(cls)
        tensor._own = array
        return tensor

    @property
    def _array(self) -> Array:
        if self._own is None:
            raise UsageError("the tensor has been consumed by one of its `into_` methods")
        return self._own

    @classmethod
    def from_vec_col_major(cls, shape: Sequence[int], data: Any, dtype: Any = None) -> "Tensor":
        """From a shape and its elements in a flat list, with the first index running fastest."""
        flat, shape = cls(data, dtype)._array, tuple(map(index, shape))
        if min(shape, default=0) < 0 or flat.shape != (prod(shape),):
            rule = f"must be a flat list of the elements of the shape {list(shape)}, but is {describe(flat)}"
            raise ShapeError("tenferro.from_vec_col_major", "data", rule)
        return cls._over(flat.reshape(shape, order="F"))

    def duplicate(self) -> "Tensor":
        """A copy that owns its memory."""
        return Tensor(self._array)

    shape = property(lambda self: Extents(self._array.shape), doc="The length of each axis.")
    dtype = property(lambda self: ElementType(self._array.dtype), doc="The type of its elements.")

    def placement(self) -> Placement:
        """Where it lies, which is always ordinary host memory."""
        return Placement(MemoryKind.UnpinnedHost, None)

    def is_backend_buffer(self) -> bool:
        """Whether a device holds it."""
        return self.placement().device is not None

    def _strides(self) -> list[int]:
        return [prod(self.shape[:axis]) for axis in range(len(self.shape))]

    def is_col_major_contiguous(self) -> bool:
        """Whether its elements are adjacent, with the first index running fastest."""
        return self._array.flags.f_contiguous

    def assert_col_major_contiguous(self) -> None:
        """Raise an error unless `is_col_major_contiguous`."""
        if not self.is_col_major_contiguous():
            raise ShapeError("tenferro.assert_col_major_contiguous", "x", f"is not compact: {self.layout_summary()}")

    def layout_summary(self) -> str:
        """Its shape, strides and offset on one line."""
        return f"shape={list(self.shape)} strides={self._strides()} offset=0"

    def _checked(self, name: str, indices: Sequence[int]) -> tuple[int, ...]:
        position, shape = tuple(map(index, indices)), self.shape
        if len(position) != len(shape):
            rule = f"must be {len(shape)} numbers, one for each axis, but is {list(position)}"
            raise ShapeError(f"tenferro.{name}", "indices", rule)
        if not all(0 <= i < n for i, n in zip(position, shape, strict=True)):
            rule = f"must lie within the shape {list(shape)}, but is {list(position)}"
            raise ArgumentError(f"tenferro.{name}", "indices", rule)
        return position

    def linear_offset(self, indices: Sequence[int]) -> int:
        """Where an element lies in the buffer."""
        return sum(i * step for i, step in zip(self._checked("linear_offset", indices), self._strides(), strict=True))

    layout_linear_offset = linear_offset

    def linear_offset2(self, i: int, j: int) -> int:
        """`linear_offset` in a matrix."""
        return self.linear_offset((i, j))

    def linear_offset3(self, i: int, j: int, k: int) -> int:
        """`linear_offset` in a tensor of three axes."""
        return self.linear_offset((i, j, k))

    def _typed(self, name: str, dtype: Any, *, mutable: bool = False) -> Array:
        if dtype is not None and self.dtype != _spelled(dtype):
            raise DTypeError(f"tenferro.{name}", "dtype", f"must be the tensor's, {self.dtype}, but is {dtype}")
        if mutable and not self._array.flags.writeable:
            raise ArgumentError(f"tenferro.{name}", "x", "is a read-only view; take one with a `_mut` method")
        return self._array if mutable else _read_only(self._array)

    def get(self, indices: Sequence[int], dtype: Any = None) -> Any:
        """One element."""
        return self._typed("get", dtype)[self._checked("get", indices)].item()

    def get_mut(self, indices: Sequence[int], dtype: Any = None) -> Array:
        """A reference to one element."""
        return self.as_slice_mut(dtype)[self.linear_offset(indices), ...]

    # They check all the same, as a debug build does.
    get_unchecked, get_unchecked_mut = get, get_mut

    def as_slice(self, dtype: Any = None) -> Array:
        """The buffer, as a flat read-only array."""
        return self._typed("as_slice", dtype).reshape(-1, order="F")

    def as_slice_mut(self, dtype: Any = None) -> Array:
        """The buffer, as a flat array to write through."""
        return self._typed("as_slice_mut", dtype, mutable=True).reshape(-1, order="F")

    def iter(self, dtype: Any = None) -> Iterator[Any]:
        """The elements, in the order of the buffer."""
        return (number.item() for number in self.as_slice(dtype))

    def iter_mut(self, dtype: Any = None) -> Iterator[Array]:
        """A reference to each element, in the order of the buffer."""
        buffer = self.as_slice_mut(dtype)
        return (buffer[position, ...] for position in range(len(buffer)))

    def into_vec_col_major(self, dtype: Any = None) -> tuple[Extents, Array]:
        """Give up the shape and the buffer. The tensor cannot be used again."""
        parts, self._own = (self.shape, self.as_slice_mut(dtype)), None
        return parts

    def _as_real(self, name: str, *, mutable: bool) -> "Tensor":
        array = self._typed(name, None, mutable=mutable)
        if (dtype := dtype_of(array.dtype)).kind is not Kind.COMPLEX:
            raise DTypeError(f"tenferro.{name}", "x", f"must be complex, but is {dtype}")
        return self._over(array.reshape(-1, order="F").view(dtype.real).reshape((2, *array.shape), order="F"))

    def _as_complex(self, name: str, *, mutable: bool) -> "Tensor":
        array = self._typed(name, None, mutable=mutable)
        if (dtype := {F32: COMPLEX64, F64: COMPLEX128}.get(dtype_of(array.dtype))) is None:
            raise DTypeError(f"tenferro.{name}", "x", f"must be f32 or f64, but is {self.dtype}")
        if array.shape[:1] != (2,):
            raise ShapeError(f"tenferro.{name}", "x", f"must have a first axis of length 2, but is {describe(array)}")
        return self._over(array.reshape(-1, order="F").view(dtype).reshape(array.shape[1:], order="F"))

    def as_real_view(self) -> "Tensor":
        """A read-only view of a complex tensor, with a new first axis for the real and imaginary parts."""
        return self._as_real("as_real_view", mutable=False)

    def as_real_view_mut(self) -> "Tensor":
        """`as_real_view`, to write through."""
        return self._as_real("as_real_view_mut", mutable=True)

    def into_real(self) -> "Tensor":
        """`as_real_view_mut`, which takes over the memory. If it fails, this tensor stays as it was."""
        real, self._own = self._as_real("into_real", mutable=True), None
        return real

    def as_complex_view(self) -> "Tensor":
        """A read-only view of a real tensor whose first axis holds real and imaginary parts."""
        return self._as_complex("as_complex_view", mutable=False)

    def as_complex_view_mut(self) -> "Tensor":
        """`as_complex_view`, to write through."""
        return self._as_complex("as_complex_view_mut", mutable=True)

    def into_complex(self) -> "Tensor":
        """`as_complex_view_mut`, which takes over the memory. If it fails, this tensor stays as it was."""
        joined, self._own = self._as_complex("into_complex", mutable=True), None
        return joined

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype, copy=copy)

    def __repr__(self) -> str:
        if self._own is None:
            return "tenferro.Tensor(consumed)"
        return f"tenferro.Tensor({describe(self._own)}, {np.array2string(self.as_slice(), threshold=12)})"


def _call(name: str, positional: Sequence[Any], keywords: dict[str, Any]) -> Tensor:
    """A session, which comes last, is any backend."""
    params = find_op(name).params
    session = keywords.pop("session", None)
    if len(positional) == len(params) + 1 and session is None:
        *positional, session = positional
    arguments = [_spelled(value) for value in positional]
    named = {key: _spelled(value) for key, value in keywords.items()}
    return Tensor(evaluate(name, *arguments, backend="reference" if session is None else session, **named))


for _name, _op in names_in("tenferro").items():
    _method = function_of(_name, _call, ["session"])
    setattr(Tensor, _method.__name__, _method if "x" in _op.params else staticmethod(_method))
