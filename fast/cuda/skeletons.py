"""The device interface, over a runtime."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from opgold.fast.core.device import Device, Pass, RowProgram, Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import attention, each_position, indexing, mapping, products, streamed_rows, transposing
from opgold.fast.cuda.access import VECTOR_BYTES, as_words, first_of, has_vectors
from opgold.fast.cuda.machine import SIDE, SIMULATED
from opgold.fast.cuda.runtime import Runtime
from opgold.fast.cuda.tensor_cores import attention as narrow_attention
from opgold.fast.cuda.tensor_cores import convolution
from opgold.fast.cuda.tensor_cores import products as narrow_products
from opgold.fast.cuda.tensor_cores.staging import CHUNK
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import F32, I64, Array, DType, Shape, dtype_of
from opgold.spec.errors import UsageError

_inverted = scalar(lambda key: ~key)


def _wants_tensor_cores() -> bool:
    setting = os.environ.get("OPGOLD_TENSOR_CORES") or "0"
    if setting not in ("0", "1"):
        raise UsageError(f"OPGOLD_TENSOR_CORES must be 0 or 1, but is {setting!r}")
    return setting == "1"


class Cuda(Device):
    simulated = SIMULATED
    chunk, lanes = 2 * SIDE, 1

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.cache_note = runtime, runtime.cache_note
        self.tensor_cores = _wants_tensor_cores()
        # A copy from the host would stall the launches around it.
        self._constant = lru_cache(256)(self._upload_constant)

    @property
    def lost(self) -> bool:
        return self.runtime.lost

    def upload(self, array: Array) -> Tensor:
        """The tensor keeps the array's strides and alignment, unless most of what it spans is gaps."""
        if not array.size:
            return self.empty(array.shape, dtype_of(array.dtype))
        low, high = byte_bounds(array)
        uneven = any(number % array.itemsize for number in (low, *array.strides))
        if uneven or high - low > 8 * array.nbytes + (1 << 20):
            array = array.copy()
            low, high = byte_bounds(array)
        lowest = array[(..., *(slice(-1, None) if stride < 0 else slice(1) for stride in array.strides))]
        owner, address = self.allocate(low % VECTOR_BYTES + high - low)
        address += low % VECTOR_BYTES
        self.runtime.write(address, as_strided(lowest.reshape(1).view(np.uint8), (high - low,), (1,)))
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return Tensor(owner, address + array.ctypes.data - low, dtype_of(array.dtype), array.shape, strides)

    def download(self, x: Tensor) -> Array:
        data, dense = np.empty(x.size * x.itemsize, np.uint8), self.contiguous(x)
        if x.size:
            self.runtime.read(data, dense.address)
        return data.view(x.dtype.dtype).reshape(x.shape)

    def allocate(self, size: int) -> tuple[object, int]:
        return self.runtime.allocate(size)

    def _upload_constant(self, data: bytes, dtype: DType) -> Tensor:
        return self.upload(np.frombuffer(data, dtype).reshape(()))

    def constant(self, value: complex, dtype: DType) -> Tensor:
        # An i64 would be converted through f64. A small one, such as padding's 0, is exact in f32.
        fits_f32 = dtype.compute is F32 and isinstance(value, int) and abs(value) <= 1 << F32.precision
        number = np.array(value, np.float32 if fits_f32 else None)
        return self.copy(self._constant(number.tobytes(), dtype_of(number.dtype)), dtype)

    def copy_into(self, out: Tensor, x: Tensor) -> None:
        if out.dtype is x.dtype:
            out, x = as_words(out), as_words(x)
            if transposing.suits(out, x):
                transposing.run_transpose(self.runtime, out, x)
                return
        mapping.run_map(self.runtime, first_of, register_type(x.dtype), out, [x])

    def map_into(self, out: Tensor, function: Scalar, operands: Sequence[Tensor | complex]) -> None:
        first = register_type(next(x for x in operands if isinstance(x, Tensor)).dtype)
        tensors = [
            x if isinstance(x, Tensor) else self._constant(np.array(x, first).tobytes(), first).broadcast_to(out.shape)
            for x in operands
        ]
        mapping.run_map(self.runtime, function, register_type(out.dtype), out, tensors)

    def rows_into(
        self, out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], parameter: float
    ) -> None:
        streamed_rows.run_rows(self.runtime, out, program, x, weights, parameter)

    def statistics_into(self, out: Tensor, passes: tuple[Pass, ...], x: Tensor, parameter: float) -> None:
        streamed_rows.run_rows(self.runtime, out, RowProgram(passes), x, (), parameter)

    def multiplies_narrow(self, dtype: DType) -> bool:
        return self.tensor_cores and dtype.is_half

    def gathers_channels(self, dtype: DType, channels: int) -> bool:
        return self.multiplies_narrow(dtype) and channels % CHUNK == 0

    def matmul_into(self, out: Tensor, a: Tensor, b: Tensor) -> None:
        if self.multiplies_narrow(a.dtype):
            narrow_products.run_matmul(self, self.runtime, out, a, b)
        else:
            products.run_matmul(self.runtime, out, a, self.cast(b, a.dtype))

    def filter_into(self, out: Tensor, filters: Tensor, taps: Tensor, rank: int) -> None:
        if self.gathers_channels(taps.dtype, taps.shape[1] // filters.shape[0]) and has_vectors(taps, 1, CHUNK):
            convolution.run_convolution(self, self.runtime, out, filters, taps, rank)
        else:
            super().filter_into(out, filters, taps, rank)

    def attention_into(
        self, out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float
    ) -> None:
        if self.multiplies_narrow(q.dtype) and q.shape[3] <= narrow_attention.WIDEST:
            narrow_attention.run_attention(self, self.runtime, out, [q, k, v], bias, causal, scale)
        else:
            attention.run_attention(self.runtime, out, q, k, v, bias, causal, scale)

    def gather_into(self, out: Tensor, x: Tensor, index: Tensor) -> None:
        indexing.gather(self.runtime, out, x, index)

    def scatter_add_into(self, out: Tensor, index: Tensor, src: Tensor, deterministic: bool) -> None:
        indexing.scatter_add(self.runtime, out, self.contiguous(index, I64), src, deterministic)

    def top_indices_into(self, out: Tensor, x: Tensor, key: Scalar) -> None:
        indexing.top_indices(self.runtime, out, self.map(key, x, dtype=I64))

    def order_into(self, out: Tensor, keys: Tensor) -> None:
        indexing.top_indices(self.runtime, out, self.map(_inverted, keys))

    def run_each(self, function: Scalar, grid: int | Shape, arguments: tuple[Any, ...], work: int) -> None:
        del work  # Every position has a thread, however little it does.
        each_position.run_each(self.runtime, function, grid, arguments)
