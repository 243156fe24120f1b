"""Run kernels through the CUDA driver: on the first visible GPU, in its primary context, on the default stream."""

import re
import struct
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from cuda.bindings import driver

from opgold.fast.core.arguments import flattened
from opgold.fast.core.disk import cache_folder
from opgold.fast.cuda.compiling import cached_ptx
from opgold.fast.cuda.instructions import MOST_BLOCKS
from opgold.fast.cuda.runtime import Kernel, Runtime
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

OLDEST = (8, 0)
# Freed memory is kept for reuse, up to this many bytes.
MOST_IDLE = 4 << 30

_Result = driver.CUresult
_FORMATS = {int: "q", float: "d"}
# The pool needs one order for all threads, and a setting of cuda-bindings gives each its own stream 0.
_STREAM = driver.CUstream(driver.CU_STREAM_LEGACY)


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


def _describe(code: Any) -> str:
    return f"{(driver.cuGetErrorString(code)[1] or b'unknown error').decode()} (CUDA error {int(code)})"


def _query(function: Callable[..., Any], *arguments: Any) -> Any:
    code, result = function(*arguments)
    if code:
        raise UsageError(f"the GPU cannot be opened: {function.__name__}: {_describe(code)}")
    return result


@lru_cache(1024)
def _configuration(blocks: int, threads: int, shared: int, cluster: int) -> Any:
    made = driver.CUlaunchConfig()
    made.gridDimX, made.gridDimY, made.gridDimZ = min(blocks, MOST_BLOCKS // cluster * cluster), 1, 1
    made.blockDimX, made.blockDimY, made.blockDimZ, made.sharedMemBytes = threads, 1, 1, shared
    made.hStream = _STREAM
    if cluster > 1:
        attribute = driver.CUlaunchAttribute()
        attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        extents = attribute.value.clusterDim
        extents.x, extents.y, extents.z = cluster, 1, 1
        made.attrs, made.numAttrs = [attribute], 1
    return made


class Gpu(Runtime):
    def __init__(self) -> None:
        try:
            (code,) = driver.cuInit(0)
        except RuntimeError:
            raise UsageError("there is no NVIDIA driver: its library cannot be loaded") from None
        if code:
            missing = "there is no GPU" if code == _Result.CUDA_ERROR_NO_DEVICE else "the NVIDIA driver cannot start"
            raise UsageError(f"{missing}: {_describe(code)}")
        device, self._version = _query(driver.cuDeviceGet, 0), _query(driver.cuDriverGetVersion)
        self.name = _query(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()

        def attribute(name: str) -> int:
            wanted = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return _query(driver.cuDeviceGetAttribute, wanted, device)

        self.processors = attribute("MULTIPROCESSOR_COUNT")
        self.capability = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
        if self.capability < OLDEST:
            raise UsageError(f"the GPU is too old: {self.name} is below compute capability {OLDEST[0]}.{OLDEST[1]}")
        self._context = _query(driver.cuDevicePrimaryCtxRetain, device)
        self.cache_note = "they are cached on disk for later runs" if cache_folder() else "no folder can cache them"
        self._functions: dict[Kernel, tuple[Any, struct.Struct]] = {}
        self._idle: dict[int, list[int]] = defaultdict(list)
        self._pool_lock = threading.Lock()

    def _in_context(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """In our context, and leaving the thread's own as it was."""
        driver.cuCtxPushCurrent(self._context)
        try:
            return function(*arguments)
        finally:
            driver.cuCtxPopCurrent()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        code, *results = self._in_context(function, *arguments)
        if code:
            # After a fault, every call in this process fails.
            self.lost = bool(self._in_context(driver.cuCtxSynchronize)[0])
            cause = f"{function.__name__}: {_describe(code)}" + "; this process cannot use the GPU again" * self.lost
            raise (MemoryError if code == _Result.CUDA_ERROR_OUT_OF_MEMORY else CudaError)(cause)
        return results[0] if results else None

    def _release_idle(self) -> None:
        self.wait()
        for addresses in self._idle.values():
            while addresses:
                self._call(driver.cuMemFree, addresses.pop())

    def _fresh(self, size: int) -> int:
        if sum(own * len(addresses) for own, addresses in self._idle.items()) > MOST_IDLE:
            self._release_idle()
        try:
            return int(self._call(driver.cuMemAlloc, size))
        except MemoryError:
            self._release_idle()
            return int(self._call(driver.cuMemAlloc, size))

    def allocate(self, size: int) -> tuple[Any, int]:
        grain = max(512, 1 << size.bit_length() >> 4)  # Near sizes share a list, and waste an eighth at most.
        size = max(size + grain - 1, grain) & -grain
        with self._pool_lock:
            idle = self._idle[size]
            address = idle.pop() if idle else self._fresh(size)
        return _Allocation(idle, address), address

    def write(self, address: int, data: Array) -> None:
        self._call(driver.cuMemcpyHtoD, int(address), data.ctypes.data, len(data))

    def read(self, data: Array, address: int) -> None:
        self._call(driver.cuMemcpyDtoH, data.ctypes.data, int(address), len(data))

    def wait(self) -> None:
        self._call(driver.cuCtxSynchronize)

    def is_idle(self) -> bool:
        return bool(self._in_context(driver.cuStreamQuery, _STREAM)[0] != _Result.CUDA_ERROR_NOT_READY)

    def page_locked(self, size: int) -> Array:
        address = self._call(driver.cuMemHostAlloc, max(size, 1), 0)
        interface = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 3}
        memory = np.asarray(SimpleNamespace(__array_interface__=interface))
        weakref.finalize(memory, self._call, driver.cuMemFreeHost, address).atexit = False
        return memory

    def await_foreign(self, address: int) -> None:
        wanted = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        code, ordinal = self._in_context(driver.cuPointerGetAttribute, wanted, int(address))
        if code or ordinal:
            raise ValueError("is not on the first visible GPU")
        self.wait()  # Its stream need not wait for ours.

    def _load(self, kernel: Kernel, shared: int, arguments: tuple[Any, ...]) -> tuple[Any, struct.Struct]:
        # numba looks up the current context as it compiles. It refuses a foreign one, and sets one if there is none.
        ptx = self._in_context(cached_ptx, kernel, arguments, self.capability, self._version)
        module = self._call(driver.cuModuleLoadData, ptx.encode() + b"\0")
        function = self._call(driver.cuModuleGetFunction, module, re.findall(r"\.entry\s+([\w$]+)", ptx)[0].encode())
        if shared > 48 << 10:
            limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call(driver.cuFuncSetAttribute, function, limit, shared)
        return function, parameter_layout(arguments)

    def launch(self, kernel: Kernel, blocks: int, threads: int, shared: int, *arguments: Any, cluster: int = 1) -> None:
        if kernel not in self._functions:
            self._functions[kernel] = self._load(kernel, shared, arguments)
        function, layout = self._functions[kernel]
        packed, size = np.frombuffer(layout.pack(*flattened(arguments, [])), np.uint8), np.array(layout.size, np.uintp)
        keys = driver.CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, driver.CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT
        words = keys[0], packed.ctypes.data, keys[1], size.ctypes.data, driver.CU_LAUNCH_PARAM_END_AS_INT
        extra = np.array(words, np.uintp)
        configuration = _configuration(blocks, threads, shared, cluster)
        self._call(driver.cuLaunchKernelEx, configuration, function, 0, extra.ctypes.data)
