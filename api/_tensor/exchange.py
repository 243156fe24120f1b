"""How data gets into a tensor, between devices, and out again."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Self

import numpy as np

from opgold._tensor import dlpack
from opgold._tensor.blobs import blob_view, host_bytes, layout_of
from opgold._tensor.dispatch import moved
from opgold._tensor.handle import Handle
from opgold._tensor.places import CPU, CUDA, is_place, page_locked, place_of
from opgold._tensor.storage import Status, Storage, View, view_over
from opgold.oracle.backends.arrays import to_numpy
from opgold.spec.call import describe
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, ShapeError


class Exchanging(Handle):
    @classmethod
    def from_data(
        cls, data: Any, shape: Sequence[int] | None = None, dtype: Any = None, where: Any = None, pinned_for: Any = None
    ) -> Self:
        """A copy of an array or list of numbers, or of the bytes of a buffer or at an address."""
        if isinstance(data, bytes | bytearray | memoryview) or (type(data) is int and shape and dtype is not None):
            if shape is None or dtype is None:
                raise ArgumentError("from_data", "data", "is raw memory, so it needs a shape and a dtype")
            layout = layout_of("from_data", shape, None, dtype)
            raw = host_bytes("from_data", data, layout)[: layout.size * layout.itemsize]
            data = raw.copy().view(layout.dtype.dtype)
        array = to_numpy(data)
        if shape is not None and array.size != prod(shape):
            raise ShapeError("from_data", "data", f"must have {prod(shape)} elements, but has {array.size}")
        return cls(array if shape is None else array.reshape(shape), dtype, where)._pinned_if(pinned_for)

    @classmethod
    def from_blob(cls, data: Any, shape: Sequence[int], *rest: Any, **named: Any) -> Self:
        """from_blob(data, shape, [strides,] dtype, where=None, deleter=None, pinned_for=None)

        A tensor over an address or a buffer, without a copy. Strides count elements. `deleter(data)` is called once,
        when the last tensor or array over it goes. `pinned_for` says that the pages are locked already.
        """
        if rest and isinstance(rest[0], list | tuple):
            named["strides"], rest = rest[0], rest[1:]

        def wrap(
            dtype: Any, where: Any = None, deleter: Any = None, pinned_for: Any = None, strides: Any = None
        ) -> View:
            pinned = pinned_for is not None and place_of(pinned_for) == CUDA and place_of(where) == CPU
            view = blob_view(data, layout_of("from_blob", shape, strides, dtype), place_of(where), deleter)
            view.storage.pinned = pinned
            return view

        return cls._of(wrap(*rest, **named))

    @classmethod
    def from_dlpack(cls, producer: Any) -> Self:
        """A tensor over another library's, on the host or the GPU, without a copy."""
        return cls._of(dlpack.imported(producer))

    @classmethod
    def fake(cls, spec: Any, dtype: Any = None, device: Any = None) -> Self:
        """A tensor without storage. `spec` is a shape, or has one: a tensor, or a mapping with `shape` and `dtype`."""
        known = spec if isinstance(spec, Mapping) else {k: getattr(spec, k, None) for k in ("shape", "dtype", "device")}
        shape: Any = spec if known.get("shape") is None else known["shape"]
        dtype = next(each for each in (dtype, known.get("dtype"), "f32") if each is not None)
        place = place_of(device or known.get("device"))
        return cls._of(View(Storage(place, layout_of("fake", shape, None, dtype), Status.UNSCHEDULED)))

    def copy(self, target: Any = None, force_copy: bool = False) -> Self:
        """This tensor on a device. It is copied if it lies elsewhere, or if `force_copy` is set."""
        place = place_of(target, self._view.storage.place)
        return self._of(moved(self._view, place)) if force_copy or place != self.device else self.shallow_clone()

    def copy_to_cpu(self) -> Self:
        """A copy in host memory."""
        return self.copy(CPU, force_copy=True)

    def to(self, *targets: Any, device: Any = None, dtype: Any = None) -> Self:
        """On a device, in a dtype, or both. Where nothing changes, it is this tensor."""
        for target in targets:
            device, dtype = (target, dtype) if is_place(target) else (device, dtype_of(target))
        there: Any = self.copy(device)
        return there if dtype is None or self.dtype == dtype_of(dtype) else there.cast(dtype)

    def is_pinned(self, peer: Any = None) -> bool:
        """Whether it lies in host memory that is page-locked for the GPU."""
        return self._view.storage.pinned and place_of(peer, CUDA) == CUDA

    def pin_memory(self, peer: Any = CUDA) -> Self:
        """A copy in page-locked host memory, or this tensor if it lies there already. It needs a GPU."""
        if self.device != CPU:
            raise ArgumentError("pin_memory", "x", "must be on cpu; move it there first")
        if self.is_pinned(peer):
            return self.shallow_clone()
        array = self._view.array()
        locked = page_locked(array.nbytes, peer).view(array.dtype).reshape(array.shape)
        locked[...] = array
        view = view_over(locked, CPU, Status.EVALUATED)
        view.storage.pinned = True
        return self._of(view)

    def _pinned_if(self, peer: Any) -> Self:
        return self if peer is None else self.pin_memory(peer)

    def _address(self, name: str, *, on_host: bool, writable: bool) -> int:
        if on_host and self.device != CPU:
            raise ArgumentError(name, "x", f"is not in host memory; use device_{name}, or move it with to('cpu')")
        if writable and (why := self._view.storage.why_read_only):
            raise ArgumentError(name, "x", why)
        if not on_host and self.status() is Status.UNSCHEDULED and not self.is_fake():
            raise ArgumentError(name, "x", "is traced and has no data yet; call synchronize() first")
        return self._view.strided().address

    def const_data_ptr(self) -> int:
        """The host address of its first element. It is valid while any tensor over the storage lives."""
        return self._address("const_data_ptr", on_host=True, writable=False)

    def mutable_data_ptr(self) -> int:
        """As `const_data_ptr`, to write through."""
        return self._address("mutable_data_ptr", on_host=True, writable=True)

    def device_const_data_ptr(self) -> int:
        """The address of its first element on its own device, for a kernel on its stream."""
        return self._address("device_const_data_ptr", on_host=False, writable=False)

    def device_mutable_data_ptr(self) -> int:
        """As `device_const_data_ptr`, to write through."""
        return self._address("device_mutable_data_ptr", on_host=False, writable=True)

    def _read_as(self, name: str, dtype: Any) -> Array:
        if dtype is not None and self.dtype != dtype:
            raise DTypeError(name, "dtype", f"must be the tensor's, {self.dtype}, but is {dtype}")
        return self._view.array()

    def item(self, dtype: Any = None) -> Any:
        """Its one element, as a Python number. A dtype, if given, must be the tensor's."""
        if (array := self._read_as("item", dtype)).size != 1:
            raise ShapeError("item", "x", f"must have one element, but is {describe(array)}")
        return array.item()

    def item_as_vec(self, dtype: Any = None) -> list[Any]:
        """The elements of a contiguous tensor of at most one axis, as a list."""
        if (array := self._read_as("item_as_vec", dtype)).ndim > 1 or not self.is_contiguous():
            raise ShapeError("item_as_vec", "x", f"must be contiguous with at most one axis, but is {describe(array)}")
        return array.reshape(-1).tolist()

    def tolist(self) -> Any:
        """As nested lists."""
        return self._view.array().tolist()

    def numpy(self) -> Array:
        """An array over its memory, or a copy if that is on the GPU."""
        return self._view.array()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False and self.device != CPU:
            raise ValueError("a tensor on the GPU cannot be an array without a copy")
        return np.array(self._view.array(), dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        """By value: an address means nothing to a deep copy, or to another process."""
        if not self.defined():
            return type(self), ()
        if self.is_fake():
            return self.fake, (tuple(self.shape), self.dtype.name, str(self.device))
        return type(self), (self._view.array(), None, str(self.device))

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.DEVICE_CODES[self._view.storage.place], 0

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        del stream  # All work on the tensor ends before it is handed over, so any stream may use it.
        places: dict[Any, str] = {(code, 0): place for place, code in dlpack.DEVICE_CODES.items()}
        place = places.get(tuple(dl_device or self.__dlpack_device__()))
        if place is None or (copy is False and place != self.device):
            raise BufferError(f"the tensor is on {self.device}, and cannot be shared on the DLPack device {dl_device}")
        is_copy = bool(copy) or place != self.device
        return dlpack.exported(self.copy(place, is_copy)._view, max_version, is_copy=is_copy)
