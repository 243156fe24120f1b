"""What a tensor does that is no op: its metadata, its storage, its place and its pending work."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any, Self

import numpy as np

from opgold._tensor import dlpack
from opgold._tensor.answers import Count, ElementType, Extents, Word
from opgold._tensor.blobs import blob_view, host_bytes, layout_of
from opgold._tensor.dispatch import moved
from opgold._tensor.places import CPU, CUDA, Stream, device_at, is_place, page_locked, place_of
from opgold._tensor.storage import Status, Storage, View, view_over
from opgold.fast.tensor import Tensor as Strided
from opgold.oracle.arrays import to_numpy
from opgold.spec.call import UNKNOWN, describe
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, OpError, ShapeError, UsageError

MOST_SHOWN = 12


class Handle:
    Status = Status
    # A subclass for quantized tensors sets this.
    _scheme: Any = None

    def __init__(self, data: Any = None, dtype: Any = None, device: Any = None) -> None:
        """A second handle on a tensor, or a copy of an array or nested lists. With no data, it is undefined."""
        self._own: View | None = None
        if isinstance(data, Handle) and dtype is None and device is None:
            self._own, self._scheme = data._own, data._scheme
        elif data is not None:
            array = to_numpy(data)
            array = np.array(array, dtype_of(array.dtype if dtype is None else dtype).dtype, order="C")
            self._own = view_over(array, place_of(device))

    @classmethod
    def _of(cls, view: View) -> Self:
        handle = cls()
        handle._own = view
        return handle

    @property
    def _view(self) -> View:
        if self._own is None:
            raise UsageError("the tensor is undefined: it has no storage and no shape")
        return self._own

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
        shape = spec if known.get("shape") is None else known["shape"]
        dtype = next(each for each in (dtype, known.get("dtype"), "f32") if each is not None)
        place = place_of(device or known.get("device"))
        return cls._of(View(Storage(place, layout_of("fake", shape, None, dtype), Status.UNSCHEDULED)))

    def shallow_clone(self) -> Self:
        """A second handle on this tensor."""
        return type(self)(self)

    def defined(self) -> bool:
        """False for `Tensor()`."""
        return self._own is not None

    def is_fake(self) -> bool:
        """Whether it has only a shape, a dtype and a device."""
        return self._view.storage.is_fake

    def is_quantized(self) -> bool:
        """Whether it carries a quantization scheme."""
        return self._scheme is not None

    def is_same(self, other: "Handle") -> bool:
        """Whether `other` is a handle on this very tensor. A view is not."""
        return self._own is not None and self._own is other._own

    def is_alias_of(self, other: "Handle") -> bool:
        """Whether the two share storage."""
        if self._own is None or other._own is None:
            return False
        mine, theirs = self._own.span(), other._own.span()
        overlap = self.device == other.device and max(mine.start, theirs.start) < min(mine.stop, theirs.stop)
        return self._own.storage is other._own.storage or overlap

    @property
    def _layout(self) -> Strided:
        """An extent that depends on the data is waited for, if there is data."""
        storage = self._view.storage
        if UNKNOWN in self._view.layout.shape and storage.can_settle():
            storage.settle()
        return self._view.layout

    shape = sizes = property(lambda self: Extents(self._layout.shape), doc="The length of each axis.")
    strides = property(lambda self: Extents(self._layout.strides), doc="The step along each axis, in elements.")
    ndim = property(lambda self: Count(self._view.layout.ndim), doc="The number of axes.")
    numel = property(lambda self: Count(_size(self._layout)), doc="The number of elements.")
    nbytes = property(lambda self: Count(_size(self._layout, self._layout.itemsize)), doc="The bytes of its elements.")
    dtype = property(lambda self: ElementType(self._view.layout.dtype), doc="The type of its elements.")
    device = property(lambda self: Word(self._view.storage.place), doc="`cpu` or `cuda`.")

    def metadata_shape(self) -> Extents:
        """As `shape`, without waiting: an extent that is not known yet is -1. The other `metadata_` names are alike."""
        return Extents(self._view.layout.shape)

    metadata_sizes = metadata_shape

    def metadata_strides(self) -> Extents:
        shape, strides = self._view.layout.shape, self._view.layout.strides
        return Extents(UNKNOWN if UNKNOWN in shape[axis + 1 :] else stride for axis, stride in enumerate(strides))

    def metadata_ndim(self) -> int:
        return self._view.layout.ndim

    def metadata_numel(self) -> int:
        return _size(self._view.layout)

    def metadata_nbytes(self) -> int:
        return _size(self._view.layout, self._view.layout.itemsize)

    def is_contiguous(self) -> bool:
        """Whether its elements are adjacent and in row-major order."""
        return self._view.layout.is_contiguous

    def stream(self) -> Stream:
        """The stream that orders work on it."""
        return Stream(self._view.storage.place)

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

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.DEVICE_CODES[self._view.storage.place], 0

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        del stream  # All work on the tensor ends before it is handed over, so any stream may use it.
        places = {(code, 0): place for place, code in dlpack.DEVICE_CODES.items()}
        place = places.get(tuple(dl_device or self.__dlpack_device__()))
        if place is None or (copy is False and place != self.device):
            raise BufferError(f"the tensor is on {self.device}, and cannot be shared on the DLPack device {dl_device}")
        return dlpack.exported(self.copy(place, bool(copy))._view, max_version)

    def status(self) -> Status:
        """`unscheduled` if it is traced and has not run, `evaluated` if an op made it, `available` if data did."""
        return self._view.storage.status

    def schedule(self) -> None:
        """Start its deferred calls, if it has any, without waiting for them."""
        self._view.storage.schedule()

    def synchronize(self) -> Self:
        """Run and wait for all that it depends on. A deferred call's error is raised here."""
        if not self.is_fake():
            self._view.storage.settle()
            self.stream().synchronize()
        return self

    def is_complete(self) -> bool:
        """Whether no work on it is under way. It never waits."""
        if self._own is None or self.status() is Status.UNSCHEDULED:
            return True
        pending = self._own.storage.pending
        return (not pending or pending.done()) and (self.device == CPU or device_at(CUDA).runtime.is_idle())

    def on_complete(self, callback: Callable[[Self], Any]) -> None:
        """Call back on another thread once `is_complete`: before this returns, if it is so now. Errors are dropped."""
        pending, is_complete = self._view.storage.pending, self.is_complete()

        def call_back() -> None:
            with suppress(Exception):
                if pending:
                    pending.exception()
                if not is_complete:
                    self.stream().synchronize()
                callback(self)

        thread = threading.Thread(target=call_back, name="opgold-callback")
        thread.start()
        if is_complete:
            thread.join()

    def to_string(self) -> str:
        """Its dtype, shape, device and first values. It never fails, and runs no deferred call."""
        if self._own is None:
            return "Tensor(undefined)"
        layout, values = self._own.layout, "<fake>" if self.is_fake() else f"<{self.status()}>"
        if self.status() is not Status.UNSCHEDULED:
            with suppress(OpError, UsageError, RuntimeError, MemoryError):
                first = [str(number) for number in self._own.array().flat[:MOST_SHOWN]]
                layout = self._own.layout
                values = f"[{', '.join(first + ['...'] * (layout.size > MOST_SHOWN))}]"
        return f"Tensor({describe(layout)}, device={self.device}, numel={_size(layout)}, {values})"

    __repr__ = to_string

    def apply(self, module: Any) -> Any:
        """`module.forward(self)`, or `module(self)` for a function, so that a chain reads from left to right."""
        return getattr(module, "forward", module)(self)


def _size(layout: Strided, unit: int = 1) -> int:
    return UNKNOWN if UNKNOWN in layout.shape else layout.size * unit


def outline_view(handle: Handle) -> View:
    """A tensor of its shape that takes no memory, for the ops that read only the shape."""
    layout = handle._layout
    if UNKNOWN in layout.shape:
        return handle._view
    return view_over(np.broadcast_to(np.zeros((), layout.dtype.dtype), layout.shape))
