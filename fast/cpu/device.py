"""The skeletons on the CPU."""

from collections.abc import Sequence
from ctypes import addressof, c_char
from math import prod
from typing import Any

import numpy as np

from opgold.fast.core.device import CodedWeights, Device, Pass, RowProgram, Scalar, Scoring, register_type
from opgold.fast.core.tensor import Tensor, dense_strides
from opgold.fast.cpu import (
    attention,
    attention_gradients,
    bf16_products,
    cached_rows,
    decode_attention,
    decoding_products,
    each_position,
    indexing,
    interleaved_overlaps,
    interleaved_planes,
    interleaved_rows,
    lapack,
    loops,
    mapping,
    padding,
    panels,
    products,
    segmented_rows,
    sorting,
    spectra,
    spreading,
    thin_products,
    transposing,
    weighted_taps,
)
from opgold.fast.cpu.routines import is_converted, lanes_of
from opgold.fast.scalar.arithmetic import add
from opgold.spec.dtypes import I64, Array, DType, Kind, Shape, dtype_of
from opgold.spec.windows import Slide, counts

# Smaller products do not repay the compiling of a kernel of their own.
FEWEST_PRODUCTS = 1 << 14


def address_of(array: Array) -> int:
    """Of a writable, contiguous array that is not empty. It takes a quarter of the time of `array.ctypes`."""
    buffer: Any = array if array.dtype.isbuiltin == 1 else array.reshape(-1).view(np.uint8)
    return addressof(c_char.from_buffer(buffer))


class _Exported:
    """Shows a tensor to NumPy, and keeps its memory alive meanwhile."""

    def __init__(self, x: Tensor) -> None:
        self.owner = x.owner
        self.__array_interface__ = {
            "version": 3,
            "data": (x.address, not x.owner.flags.writeable),
            "typestr": f"|V{x.itemsize}",
            "shape": x.shape,
            "strides": tuple(stride * x.itemsize for stride in x.strides),
        }


class Cpu(Device):
    is_host = takes_grouped_weights = True
    cache_note = "they are cached on disk for later runs"

    def upload(self, array: Array) -> Tensor:
        flags, dtype = array.flags, dtype_of(array.dtype)
        if flags.carray and array.size:  # Contiguous, aligned and writable.
            return Tensor(array, address_of(array), dtype, array.shape, dense_strides(array.shape))
        if not flags.aligned or any(stride % array.itemsize for stride in array.strides):
            array = array.copy()
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return Tensor(array, array.ctypes.data, dtype, array.shape, strides)

    def download(self, x: Tensor) -> Array:
        if x.strides == dense_strides(x.shape) and x.owner.flags.carray and x.size:
            return np.ndarray(x.shape, x.dtype.dtype, x.owner, x.address - address_of(x.owner))
        return np.asarray(_Exported(x)).view(x.dtype.dtype)

    def allocate(self, size: int) -> tuple[Any, int]:
        memory = np.empty(size + 64, np.uint8)
        return memory, (address_of(memory) + 63) & -64

    def copy_into(self, out: Tensor, x: Tensor) -> None:
        if out.dtype is not x.dtype:
            mapping.run_tiles(out, None, register_type(x.dtype), [self._along(out, x)])
        elif transposing.suits(out, x):
            transposing.copy(out, x)
        else:
            mapping.copy(out, x)

    def _along(self, out: Tensor, x: Tensor) -> Tensor:
        return self.copy(x) if transposing.suits(out, x) else x

    def map_into(self, out: Tensor, function: Scalar, operands: Sequence[Tensor | complex]) -> None:
        first = register_type(next(x for x in operands if isinstance(x, Tensor)).dtype)
        tensors = [
            self._along(out, x) if isinstance(x, Tensor) else self.upload(np.array(x, first)).broadcast_to(out.shape)
            for x in operands
        ]
        mapping.run_tiles(out, function, register_type(out.dtype), tensors)

    def rows_into(
        self, out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], parameter: float
    ) -> None:
        numbers = np.array([x.shape[1], parameter], np.float64)
        if segmented_rows.suits(program, x):
            program, x = segmented_rows.fold_segments(self, program, x)
        if interleaved_rows.suits(out, program, x):
            interleaved_rows.run(out, program, x, numbers)
        elif interleaved_rows.suits_transposed(program, x) and not weights:
            interleaved_rows.run(out.swapaxes(0, 2), program, x.swapaxes(0, 2), numbers)
        else:
            cached_rows.run(out, program, x, weights, numbers)

    def takes_stored_weights(self, x: Tensor) -> bool:
        return x.shape[0] <= cached_rows.FEW_ROWS and mapping.repays_own_loop(x.size)

    def statistics_into(self, out: Tensor, passes: tuple[Pass, ...], x: Tensor, parameter: float) -> None:
        self.rows_into(out, RowProgram(passes), x, (), parameter)

    def _rewritten(self, x: Tensor) -> Tensor:
        """A dense copy in the compute type, without spelling out the axes along which it repeats."""
        distinct = [n if stride else min(n, 1) for n, stride in zip(x.shape, x.strides, strict=True)]
        return self.copy(x.restrided(distinct, x.strides), x.dtype.compute).broadcast_to(x.shape)

    def _in_compute_type(self, x: Tensor) -> Tensor:
        return x if x.dtype.compute is x.dtype else self._rewritten(x)

    def _with_dense_rows(self, x: Tensor, dtype: DType) -> Tensor:
        if x.dtype is dtype and (x.strides[-1] == 1 or x.shape[-1] == 1):
            return x
        distinct = [n if stride else min(n, 1) for n, stride in zip(x.shape[:-1], x.strides, strict=False)]
        return self.copy(x.restrided((*distinct, x.shape[-1]), x.strides), dtype).broadcast_to(x.shape)

    def _as_factors(self, left: Tensor, columns: int) -> Tensor:
        """Every panel of columns reads all of a left operand, which is slow if each factor has its own cache line."""
        is_scattered = abs(left.strides[-1]) >= 128 and columns >= 128
        return self._rewritten(left) if is_scattered else self._in_compute_type(left)

    def matmul_into(self, out: Tensor, a: Tensor, b: Tensor) -> None:
        (rows, depth), columns, compute = a.shape[-2:], b.shape[-1], out.dtype.compute
        is_large = out.dtype.kind is Kind.FLOAT and out.size * depth >= FEWEST_PRODUCTS
        by_pairs = bf16_products.suits(a, b, out.size * depth)
        # Panels would spend most of their time packing a matrix that is read once.
        repays_thin = out.dtype.kind is Kind.FLOAT and out.size * depth >= FEWEST_PRODUCTS // (4 if rows == 1 else 1)
        by_rows = repays_thin and thin_products.suits(rows, b) and not (by_pairs and rows >= bf16_products.FEWEST_ROWS)
        by_column = is_large and columns == 1 and thin_products.suits(1, a)
        if out.dtype is not compute and (by_rows or by_column or not (is_large and is_converted(out.dtype))):
            self.copy_into(out, self.produce(out.shape, compute, self.matmul_into, a, b))
        elif out.dtype.kind is not Kind.FLOAT or not depth:
            products.matmul(self, out, self._in_compute_type(a), self._in_compute_type(b))
        elif by_rows:
            thin_products.multiply(out, self, a, b)
        elif by_column:
            thin_products.multiply(out, self, b.swapaxes(-1, -2), a.swapaxes(-1, -2))
        elif by_pairs:
            bf16_products.multiply(self, out, a, b)
        else:
            panels.multiply(out, self._as_factors(a, columns), self._in_compute_type(b), 1)

    def decodes_weights(self, rows: int, kind: str) -> bool:
        return decoding_products.suits(rows, kind)

    def decoding_product_into(self, out: Tensor, x: Tensor, weights: CodedWeights) -> None:
        decoding_products.multiply(self, out, x, weights)

    def correlate_into(self, out: Tensor, filters: Tensor, taps: Tensor, rank: int, bias: Tensor | None) -> None:
        (groups, rows, depth), (batch, channels, *rest) = filters.shape, taps.shape
        if out.dtype.kind is not Kind.FLOAT:
            super().correlate_into(out, filters, taps, rank, bias)
            return
        right = self.reshape(taps, (batch, groups, channels // groups, *rest))
        bias = bias and self.contiguous(bias, out.dtype).restrided((batch, groups, rows), (0, rows, 1))
        left = self._as_factors(filters, batch * out.shape[-1]).broadcast_to((batch, *filters.shape))
        if out.size * depth >= FEWEST_PRODUCTS and weighted_taps.suits(left, right, rank):
            weighted_taps.correlate(out, left, right, rank, bias)
        else:
            panels.multiply(out, left, right, rank, bias)

    def convolved(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, slides: Sequence[Slide], dtype: DType
    ) -> Tensor | None:
        shape, channels = (x.shape[0], weight.shape[0], prod(counts(slides))), x.shape[1]
        is_depthwise = weight.shape[:2] == (channels, 1) and 2 * channels >= lanes_of(dtype)
        by_planes = is_depthwise and interleaved_planes.suits(x, slides)
        by_pairs = weight.shape[1] > 1 and bf16_products.suits(x, weight, prod(shape) * prod(weight.shape[1:]))
        if not (by_planes or by_pairs):
            return None
        out, x, weight = self.empty(shape, dtype), self.contiguous(x), self.contiguous(weight)
        bias = bias and self.contiguous(bias, dtype.compute)
        if by_planes:
            interleaved_planes.run([out], "weigh", x, slides, weight=weight, bias=bias)
        else:
            bf16_products.convolve(self, out, x, weight, bias, slides)
        return out

    def spread(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, slides: Sequence[Slide], groups: int, dtype: DType
    ) -> Tensor | None:
        if not spreading.suits(x, weight, slides):
            return None
        (images, channels), depth = (x.shape[0], groups * weight.shape[1]), x.shape[1] // groups
        out = self.empty((images, channels, prod(slide.length for slide in slides)), dtype)
        by_pairs = depth > 1 and bf16_products.suits(x, weight, x.size * prod(weight.shape[1:]))
        x, weight = (self.contiguous(each, None if by_pairs else dtype.compute) for each in (x, weight))
        x = self.reshape(x, (images, groups, depth, *x.shape[2:]))
        weight, bias = (
            self.reshape(weight, (groups, depth, *weight.shape[1:])),
            bias and self.contiguous(bias, dtype.compute),
        )
        if by_pairs:
            bf16_products.spread(self, out, x, weight, bias, slides)
        else:
            spreading.run(out, x, weight, bias, slides)
        return out

    def overlapped(self, columns: Tensor, slides: Sequence[Slide]) -> Tensor | None:
        if not interleaved_overlaps.suits(columns, slides):
            return None
        shape = columns.shape[0], *(slide.length for slide in slides)
        return self.produce(shape, columns.dtype, interleaved_overlaps.run, self.contiguous(columns), slides)

    def extended(self, x: Tensor, sources: Sequence[tuple[Array, Array]]) -> Tensor | None:
        return padding.extended(self, x, sources) if padding.suits_extending(x, sources) else None

    def picked_lines(self, x: Tensor, positions: Tensor) -> Tensor | None:
        if x.shape[2] != 1 and not indexing.suits_picking(x, positions):
            return None
        index = self.reshape(self.contiguous(positions, I64), (1, positions.size, 1))
        skeleton = self.gather_into if x.shape[2] == 1 else indexing.pick
        return self.produce((x.shape[0], index.size, x.shape[2]), x.dtype, skeleton, x, index)

    def spectrum(self, x: Tensor, length: int, start: int, bins: int) -> Tensor:
        return spectra.spectrum(self, x, length, start, bins)

    def lapack(self, routine: str, *arguments: Any) -> None:
        lapack.run(routine, arguments)

    def pools_planes(self, x: Tensor, slides: Sequence[Slide], indexed: bool) -> bool:
        fills_lanes = 4 * prod(x.shape[: -len(slides)]) >= lanes_of(x.dtype)
        return (indexed or fills_lanes) and interleaved_planes.suits(x, slides)

    def pool_into(self, outs: Sequence[Tensor], x: Tensor, slides: Sequence[Slide], table: Tensor | None) -> None:
        fold: interleaved_planes.Fold = "argmax" if len(outs) > 1 else "mean" if table else "max"
        interleaved_planes.run(outs, fold, self.contiguous(x), slides, table)

    def codec(self, dtype: DType) -> tuple[Scalar, Scalar]:
        return loops.decoder(dtype), loops.encoder(register_type(dtype), dtype)

    def pad_into(self, out: Tensor, x: Tensor, value: Tensor) -> None:
        if x.size and x.is_contiguous:
            padding.pad(out, x, value)
        else:
            super().pad_into(out, x, value)

    def attention_into(
        self, out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float
    ) -> None:
        compute, decodes = out.dtype.compute, decode_attention.suits(q, k, v, causal)
        if out.dtype is not compute and (decodes or not is_converted(out.dtype)):
            self.copy_into(out, self.produce(out.shape, compute, self.attention_into, q, k, v, bias, causal, scale))
        elif decodes:
            decode_attention.attend(self, out, q, k, v, bias, scale)
        else:
            q, bias = self._with_dense_rows(q, out.dtype), bias and self._with_dense_rows(bias, compute)
            attention.attend(out, q, self._in_compute_type(k), self._in_compute_type(v), bias, causal, scale)

    def attention_gradients_into(
        self,
        outs: list[Tensor | None],
        tensors: list[Tensor],
        scoring: Scoring,
        lse: Tensor,
        delta: Tensor,
        are_known: bool,
    ) -> None:
        attention_gradients.differentiate(outs, tensors, scoring, lse, delta, are_known)

    def gather_into(self, out: Tensor, x: Tensor, index: Tensor) -> None:
        indexing.gather(out, x, index, wraps=True)

    def scatter_add_into(self, out: Tensor, index: Tensor, src: Tensor, deterministic: bool) -> None:
        del deterministic  # One thread owns each destination, so the order is always the same.
        self.scatter_into(out, index, src, add)

    def top_indices_into(self, out: Tensor, x: Tensor, key: Scalar) -> None:
        sorting.top_indices(out, x, key)

    def order_into(self, out: Tensor, keys: Tensor) -> None:
        sorting.order(out, keys)

    def ranked_into(self, out: Tensor, keys: Tensor, ranks: Tensor) -> None:
        sorting.ranked(out, keys, ranks)

    def run_each(self, function: Scalar, grid: int | Shape, arguments: tuple[Any, ...], work: int) -> None:
        each_position.run(function, grid, arguments, work)


def open_device() -> Device:
    return Cpu()
