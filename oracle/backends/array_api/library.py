"""Call a library's functions on NumPy arrays, and get NumPy arrays back."""

from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np

from opgold.oracle.backends.arrays import to_numpy
from opgold.spec.dtypes import Array, DType, dtype_of
from opgold.spec.errors import UsageError

STANDARD_DTYPES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float32", "float64", "complex64", "complex128",
)  # fmt: skip


class Library:
    def __init__(self, namespace: ModuleType) -> None:
        self._namespace, self._name = namespace, namespace.__name__
        if not hasattr(namespace, "asarray"):
            raise UsageError(f"{self._name} has no `asarray`, so it is not a namespace of the array API standard")
        # That version added Python scalars as operands, negative indices, and the real part of a real number.
        self.has_2024: bool = getattr(namespace, "__array_api_version__", "") >= "2024.12"
        # A library may name a dtype that it cannot hold, as JAX does with 64-bit types.
        info = getattr(namespace, "__array_namespace_info__", None)
        held = info().dtypes() if info else STANDARD_DTYPES
        self._dtypes = {n: getattr(namespace, n) for n in STANDARD_DTYPES if n in held and hasattr(namespace, n)}

    def dtype(self, dtype: DType) -> Any:
        if (name := dtype.dtype.name) not in self._dtypes:
            raise NotImplementedError(f"{self._name if name in STANDARD_DTYPES else 'the standard'} has no {dtype}")
        return self._dtypes[name]

    def indices(self, index: Array) -> Array:
        """Ours are i64, which a library may lack."""
        return index if index.dtype.name in self._dtypes else index.astype(np.int32)

    def _function(self, path: str) -> Any:
        try:
            return reduce(getattr, path.split("."), self._namespace)
        except AttributeError:
            raise NotImplementedError(f"{self._name} has no {path}") from None

    def _dense(self, x: Array) -> Any:
        try:
            return self._namespace.asarray(x)
        except TypeError:
            return self._function("from_dlpack")(x)

    def _gapped(self, x: Array) -> Any:
        """A slice of a wider array: every second element if `x` has gaps in its rows, or else the start of each row."""
        length, step = x.shape[-1], 1 if x.strides[-1] == x.itemsize else 2
        wide = np.full((*x.shape[:-1], step * length + 1), np.nan if x.dtype.kind in "fc" else 85, x.dtype)
        wide[..., (kept := slice(0, step * length, step))] = x
        return self._dense(wide)[..., kept]

    def _array(self, x: Array) -> Any:
        """Many libraries copy what they import, so the library itself transposes, slices or broadcasts the view."""
        self.dtype(dtype_of(x.dtype))
        if x.flags.c_contiguous:
            return self._dense(x)
        own = x[tuple(slice(None if stride else 1) for stride in x.strides)]
        order = sorted(range(x.ndim), key=lambda axis: -abs(own.strides[axis]) or -np.inf)
        stored = own.transpose(order)
        view = self._dense(stored) if stored.flags.c_contiguous else self._gapped(stored)
        if order != sorted(order):
            view = self._function("permute_dims")(view, tuple(map(order.index, range(x.ndim))))
        return view if own.shape == x.shape else self._function("broadcast_to")(view, x.shape)

    def _argument(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._argument, value))
        if isinstance(value, np.ndarray):
            return self._array(value)
        return self.dtype(value) if isinstance(value, DType) else value

    def __call__(self, path: str, /, *arguments: Any, **keywords: Any) -> Any:
        """`path` is such as "linalg.qr". A keyword that is None is left out."""
        given = {name: self._argument(value) for name, value in keywords.items() if value is not None}
        try:
            result = self._function(path)(*map(self._argument, arguments), **given)
        except TypeError as error:
            if absent := next((name for name in given if f"unexpected keyword argument '{name}'" in str(error)), None):
                raise NotImplementedError(f"{self._name}.{path} has no parameter `{absent}`") from None
            raise
        return tuple(map(to_numpy, result)) if isinstance(result, tuple | list) else to_numpy(result)

    def item(self, x: Array, key: Any) -> Array:
        return to_numpy(self._array(x)[self._argument(key)])
