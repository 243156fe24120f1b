"""Run kernels through the CUDA driver: on the first visible GPU, in its primary context, on the default stream."""

import ctypes
import re
import struct
import sys
import threading
import weakref
from collections import defaultdict
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from opgold.fast.arguments import flattened
from opgold.fast.cuda.compiling import cached_ptx
from opgold.fast.cuda.instructions import MOST_BLOCKS
from opgold.fast.cuda.runtime import Kernel, Runtime
from opgold.fast.specialise import cache_folder
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
OLDEST = (8, 0)
# Freed memory is kept for reuse, up to this many bytes.
MOST_IDLE = 4 << 30

# From cuda.h.
_OUT_OF_MEMORY, _NO_DEVICE, _NOT_READY = 2, 100, 600
_PROCESSORS, _MAJOR, _MINOR = 16, 75, 76
_MOST_SHARED, _DEVICE_ORDINAL = 8, 9
_BUFFER, _BUFFER_SIZE = 1, 2
_FORMATS = {int: "q", float: "d"}


class CudaError(RuntimeError):
    """The driver refused a call, or a kernel faulted."""


class _Allocation:
    """Its memory goes back to the pool. Launches are in order, so the next owner cannot overtake the last."""

    def __init__(self, idle: list[int], address: int) -> None:
        self.idle, self.address = idle, address

    def __del__(self) -> None:
        self.idle.append(self.address)


def parameter_layout(arguments: tuple[Any, ...]) -> struct.Struct:
    return struct.Struct("".join(_FORMATS.get(type(x)) or x.dtype.char for x in flattened(arguments, [])))


class Gpu(Runtime):
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL(LIBRARY)
        except OSError:
            raise UsageError(f"there is no NVIDIA driver: {LIBRARY} cannot be loaded") from None
        if code := self._library.cuInit(0):
            missing = "there is no GPU" if code == _NO_DEVICE else "the NVIDIA driver cannot start"
            raise UsageError(f"{missing}: {self._describe(code)}")
        self._device, self._context, self._version = c_int(), c_void_p(), c_int()
        name = ctypes.create_string_buffer(256)
        self._query("cuDeviceGet", byref(self._device), 0)
        self._query("cuDeviceGetName", name, len(name), self._device)
        self._query("cuDriverGetVersion", byref(self._version))
        self.name, self.processors = name.value.decode(), self._attribute(_PROCESSORS)
        self._capability = self._attribute(_MAJOR), self._attribute(_MINOR)
        if self._capability < OLDEST:
            raise UsageError(f"the GPU is too old: {self.name} is below compute capability {OLDEST[0]}.{OLDEST[1]}")
        self._query("cuDevicePrimaryCtxRetain", byref(self._context), self._device)
        self.cache_note = "they are cached on disk for later runs" if cache_folder() else "no folder can cache them"
        self._functions: dict[Kernel, tuple[c_void_p, struct.Struct]] = {}
        self._idle: dict[int, list[int]] = defaultdict(list)
        self._pool_lock = threading.Lock()

    def _describe(self, code: int) -> str:
        text = c_char_p()
        self._library.cuGetErrorString(code, byref(text))
        return f"{(text.value or b'unknown error').decode()} (CUDA error {code})"

    def _query(self, name: str, *arguments: Any) -> None:
        if code := getattr(self._library, name)(*arguments):
            raise UsageError(f"the GPU cannot be opened: {name}: {self._describe(code)}")

    def _attribute(self, attribute: int) -> int:
        value = c_int()
        self._query("cuDeviceGetAttribute", byref(value), attribute, self._device)
        return value.value

    def _call(self, name: str, *arguments: Any) -> None:
        """In our context, and leaving the thread's own as it was."""
        self._library.cuCtxPushCurrent_v2(self._context)
        try:
            if code := getattr(self._library, name)(*arguments):
                # After a fault, every call in this process fails.
                self.lost = self._library.cuCtxSynchronize() != 0
                cause = self._describe(code) + "; this process cannot use the GPU again" * self.lost
                raise (MemoryError if code == _OUT_OF_MEMORY else CudaError)(f"{name}: {cause}")
        finally:
            self._library.cuCtxPopCurrent_v2(byref(c_void_p()))

    def _release_idle(self) -> None:
        self._call("cuCtxSynchronize")
        for addresses in self._idle.values():
            while addresses:
                self._call("cuMemFree_v2", c_uint64(addresses.pop()))

    def _fresh(self, size: int) -> int:
        if sum(own * len(addresses) for own, addresses in self._idle.items()) > MOST_IDLE:
            self._release_idle()
        address = c_uint64()
        try:
            self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        except MemoryError:
            self._release_idle()
            self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def allocate(self, size: int) -> tuple[Any, int]:
        grain = max(512, 1 << size.bit_length() >> 4)  # Near sizes share a list, and waste an eighth at most.
        size = max(size + grain - 1, grain) & -grain
        with self._pool_lock:
            idle = self._idle[size]
            address = idle.pop() if idle else self._fresh(size)
        return _Allocation(idle, address), address

    def write(self, address: int, data: Array) -> None:
        self._call("cuMemcpyHtoD_v2", c_uint64(address), c_void_p(data.ctypes.data), c_size_t(len(data)))

    def read(self, data: Array, address: int) -> None:
        self._call("cuMemcpyDtoH_v2", c_void_p(data.ctypes.data), c_uint64(address), c_size_t(len(data)))

    def wait(self) -> None:
        self._call("cuCtxSynchronize")

    def is_idle(self) -> bool:
        self._library.cuCtxPushCurrent_v2(self._context)
        try:
            return self._library.cuStreamQuery(None) != _NOT_READY
        finally:
            self._library.cuCtxPopCurrent_v2(byref(c_void_p()))

    def page_locked(self, size: int) -> Array:
        address = c_void_p()
        self._call("cuMemHostAlloc", byref(address), c_size_t(max(size, 1)), 0)
        memory = (ctypes.c_uint8 * max(size, 1)).from_address(address.value or 0)
        weakref.finalize(memory, self._call, "cuMemFreeHost", address).atexit = False
        return np.frombuffer(memoryview(memory), np.uint8, size)

    def await_foreign(self, address: int) -> None:
        ordinal = c_int()
        if self._library.cuPointerGetAttribute(byref(ordinal), _DEVICE_ORDINAL, c_uint64(address)) or ordinal.value:
            raise ValueError("is not on the first visible GPU")
        self._call("cuCtxSynchronize")  # Its stream need not wait for ours.

    def _load(self, kernel: Kernel, shared: int, arguments: tuple[Any, ...]) -> tuple[c_void_p, struct.Struct]:
        ptx = cached_ptx(kernel, arguments, self._capability, self._version.value)
        module, function = c_void_p(), c_void_p()
        self._call("cuModuleLoadData", byref(module), ptx.encode())
        self._call("cuModuleGetFunction", byref(function), module, re.findall(r"\.entry\s+([\w$]+)", ptx)[0].encode())
        if shared > 48 << 10:
            self._call("cuFuncSetAttribute", function, _MOST_SHARED, shared)
        return function, parameter_layout(arguments)

    def launch(self, kernel: Kernel, blocks: int, threads: int, shared: int, *arguments: Any) -> None:
        if kernel not in self._functions:
            self._functions[kernel] = self._load(kernel, shared, arguments)
        function, layout = self._functions[kernel]
        packed, size = layout.pack(*flattened(arguments, [])), c_size_t(layout.size)
        extra = (c_void_p * 5)(
            _BUFFER, ctypes.cast(c_char_p(packed), c_void_p), _BUFFER_SIZE, ctypes.addressof(size), 0
        )
        self._call("cuLaunchKernel", function, min(blocks, MOST_BLOCKS), 1, 1, threads, 1, 1, shared, None, None, extra)
