"""Tensors over memory that the caller names: an address, or an object with a buffer."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import index
from typing import Any

import numpy as np

from opgold._tensor.places import CPU, device_at
from opgold._tensor.storage import Status, Storage, View
from opgold.fast.core.tensor import Tensor as Strided
from opgold.fast.core.tensor import dense_strides
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import ArgumentError, ShapeError


class _Foreign:
    """Stands for memory on the GPU that is not ours."""


def layout_of(op: str, shape: Sequence[int], strides: Sequence[int] | None, dtype: Any) -> Strided:
    shape = tuple(map(index, shape))
    strides = dense_strides(shape) if strides is None else tuple(map(index, strides))
    if min(shape, default=0) < 0:
        raise ShapeError(op, "shape", f"must not be negative, but is {list(shape)}")
    if len(strides) != len(shape) or min(strides, default=0) < 0:
        raise ShapeError(op, "strides", f"must be {len(shape)} numbers that are not negative, but is {list(strides)}")
    return Strided(None, 0, dtype_of(dtype), shape, strides)


def _bytes_spanned(x: Strided) -> int:
    last = sum((n - 1) * stride for n, stride in zip(x.shape, x.strides, strict=True))
    return (last + 1) * x.itemsize if x.size else 0


def _address(op: str, data: Any, size: int) -> int | None:
    address = data.value or 0 if isinstance(data, ctypes.c_void_p) else data if type(data) is int else None
    if address is not None and size and not 0 < address < 2**63:
        raise ArgumentError(op, "data", f"must be an address, but is {address}")
    return address


def host_bytes(op: str, data: Any, layout: Strided) -> Array:
    """A new array over the caller's memory."""
    size = _bytes_spanned(layout)
    if (address := _address(op, data, size)) is not None:
        data = (ctypes.c_uint8 * size).from_address(address) if size else bytearray()
    try:
        if isinstance(data, np.ndarray) and (data.flags.c_contiguous or data.flags.f_contiguous):
            data = data.ravel("K").view(np.uint8)  # The narrow floats have no buffer of their own.
        raw = np.frombuffer(memoryview(data), np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise ArgumentError(op, "data", f"must be an address or a contiguous buffer: {error}") from None
    if len(raw) < size:
        raise ShapeError(op, "data", f"must have {size} bytes, but has {len(raw)}")
    return raw


def _delete(deleter: Callable[[Any], Any], data: Any) -> None:
    with suppress(Exception):  # It runs wherever the last reference happens to go, where nobody could catch this.
        deleter(data)


def blob_view(data: Any, layout: Strided, place: str, deleter: Callable[[Any], Any] | None) -> View:
    owner: Any
    if place == CPU:
        owner = host_bytes("from_blob", data, layout)
        address = owner.ctypes.data
    elif (address := _address("from_blob", data, layout.size)) is None:
        raise ArgumentError("from_blob", "data", "must be an address on the GPU")
    else:
        owner, runtime = _Foreign(), device_at(place).runtime
        try:
            runtime.await_foreign(address)
        except ValueError as error:
            raise ArgumentError("from_blob", "data", str(error)) from None
    if layout.size and address % layout.dtype.dtype.alignment:
        raise ArgumentError("from_blob", "data", f"must be aligned for {layout.dtype}")
    if deleter:
        weakref.finalize(owner, _delete, deleter, data)
    return View(Storage.over(place, layout._replace(owner=owner, address=address), Status.AVAILABLE))
