"""What a tensor does that is no op: its metadata, its storage and its pending work."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np

from opgold._tensor.answers import Count, ElementType, Extents, Word
from opgold._tensor.places import CPU, CUDA, Stream, device_at, place_of
from opgold._tensor.storage import Status, View, view_over
from opgold.fast.core.tensor import Tensor as Strided
from opgold.oracle.backends.arrays import to_numpy
from opgold.spec.call import UNKNOWN, describe
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import OpError, UsageError

MOST_SHOWN = 12


class Handle:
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

    def shallow_clone(self) -> Self:
        """A second handle on this tensor."""
        return type(self)(self)

    __copy__ = shallow_clone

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
