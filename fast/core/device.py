"""The loop skeletons that a device implements, and what is built from them."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from opgold.fast.core.arguments import Buffer, Stored
from opgold.fast.core.lasting import lasting
from opgold.fast.core.tensor import Tensor, dense_strides
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import COMPLEX128, DTYPES, F64, I64, Array, DType, Kind, Shape
from opgold.spec.windows import Slide

# A function from scalar/, which numba compiles for the types that it meets.
Scalar = Callable[..., Any]

# About how many taps of a convolution are copied out of their windows at once.
COLUMN_ELEMENTS = 1 << 22

# A status that is no failure, but on which a plan must not go ahead: only binding can say whether the data is valid.
DOUBTFUL = -1000

_REGISTERS = {
    name: COMPLEX128 if dtype.kind is Kind.COMPLEX else dtype.compute if dtype.inexact or name == "u64" else I64
    for name, dtype in DTYPES.items()
}


def register_type(dtype: DType) -> DType:
    """The type in which elements are held while a kernel works on them: f32, f64, i64, u64 or complex128."""
    return _REGISTERS[dtype.name]


def sum_type(dtype: DType) -> DType:
    """The type in which a convolution's sums wait for its bias and activation."""
    return dtype.compute if dtype.inexact else dtype


class Pass(NamedTuple):
    """One sweep along a row, which leaves a statistic for the next.

    Each element becomes `step(element, statistic)` for this and all later passes. `term(element)` is then folded over
    the row, and the new statistic is `close(total, statistic, count, parameter)`. The first pass has no statistic to go
    by. A function that is None changes nothing. A maximum is NaN if any term is, and −inf for an empty row.

    The second of two passes may have `rebase(total, own, statistic, count)`. It takes the total of some elements under
    their own first statistic, and gives what it would be under another. A device can then run both in one sweep.

    Only the host has the fold "product", and two more fields. `probe(element, statistic, position)` stands in for a
    term that must see more. A second pass that `mends` changes only negative statistics, and may skip other rows.
    """

    fold: Literal["sum", "max", "product"]
    step: Scalar | None = None
    term: Scalar | None = None
    close: Scalar | None = None
    rebase: Scalar | None = None
    probe: Scalar | None = None
    mends: bool = False


class RowProgram(NamedTuple):
    """One or two passes. The result is the last statistic, or with `finish(element, statistic, *weights)` a row."""

    passes: tuple[Pass, ...]
    finish: Scalar | None = None


class Band(NamedTuple):
    """Query i lies at key `offset + i`, and sees so many keys on either side."""

    offset: int
    behind: int
    ahead: int


class Scoring(NamedTuple):
    """Attention's scores are `cap · tanh(scale · q·kᵀ / cap) + bias` inside the band. A cap of 0 stands for none."""

    scale: float
    cap: float
    bias: Tensor | None
    band: Band


class CodedWeights(NamedTuple):
    """Quantized weights, in blocks of 32."""

    kind: str  # The name of the scheme, or else of the codes' dtype.
    codes: Tensor  # [columns, blocks, bytes]
    # The scales and the zero points, as f32 [columns, blocks] with any strides. A scheme's blocks hold their own
    # scales, so its one part is the value of each f16 code.
    parts: list[Tensor]


@scalar
def _number(i: int, out: Any) -> None:
    out[i] = i


@scalar
def _replace(_: Any, new: Any) -> Any:
    return new


@cache
def _scatterer(combine: Scalar) -> Scalar:
    @scalar
    def scatter_block(at: Any, out: Any, index: Any, src: Any, lanes: int, band: int) -> None:
        """An index may have one entry for a whole line, and the same entries for every outer position.

        Whole lines are shared out by their destinations, in bands.
        """
        outer, own = at[0], min(at[0], len(index) - 1)
        block = range(at[2] * lanes, min((at[2] + 1) * lanes, src.shape[2]))
        for j in range(src.shape[1]):
            target = np.uint64(index[own, j, 0])
            if target - np.uint64(at[1] * band) < np.uint64(band):
                for inner in block:
                    i = np.uint64(inner)
                    place = outer, target if index.shape[2] == 1 else np.uint64(index[own, j, i]), i
                    out[place] = combine(out[place], src[outer, j, i])

    return scatter_block


@cache
def _row_scatterer(combine: Scalar) -> Scalar:
    @scalar
    def scatter_row(row: int, out: Any, index: Any, src: Any) -> None:
        """Every row may have the same indices."""
        own = np.uint64(min(row, len(index) - 1))
        for j in range(src.shape[1]):
            target = np.uint64(index[own, j])
            out[row, target] = combine(out[row, target], src[row, j])

    return scatter_row


@lasting
def _kept(device: "Device", make: Callable[["Device"], Tensor]) -> Tensor:
    return make(device)


class Device(ABC):
    """Skeletons write into `out`, which overlaps no operand and is never empty.

    They load elements into their register type, and round once as they store.
    """

    is_host = False  # Whether its tensors are memory that host libraries can read.
    simulated = False
    cache_note = ""
    # The elements of a row that one thread takes in a scan or a general fold.
    chunk = 4096
    # How many neighbours along the last axis one call of `each` should take, where it can take several.
    lanes = 512
    takes_grouped_weights = False  # See `rows_into`.

    @property
    def lost(self) -> bool:
        """Whether a fault has left the device unusable for the rest of this process."""
        return False

    @abstractmethod
    def upload(self, array: Array) -> Tensor: ...

    @abstractmethod
    def download(self, x: Tensor) -> Array: ...

    @abstractmethod
    def allocate(self, size: int) -> tuple[Any, int]:
        """Uninitialised bytes: their owner and their address."""

    @abstractmethod
    def copy_into(self, out: Tensor, x: Tensor) -> None:
        """Both have one shape, and any strides and dtypes. The conversion is that of the op `cast`."""

    @abstractmethod
    def map_into(self, out: Tensor, function: Scalar, operands: Sequence[Tensor | complex]) -> None:
        """Tensors have the shape of `out`, and any strides. A Python number has the first operand's register type."""

    @abstractmethod
    def rows_into(
        self, out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], parameter: float
    ) -> None:
        """Run a program along the middle axis of x: [outer, length, inner].

        x has any strides, and its length may be 0. `out` is [outer, length or 1, inner], with any strides. Weights are
        contiguous vectors of that length in x's register type, and come only with an inner extent of 1. Grouped weights
        are matrices, whose lines the rows take in turn. Each element of a line weighs an equal run of the row.
        """

    def takes_stored_weights(self, x: Tensor) -> bool:
        """Whether `rows_into` is faster on x if its vectors of weights stay in x's own dtype."""
        del x
        return False

    @abstractmethod
    def statistics_into(self, out: Tensor, passes: tuple[Pass, ...], x: Tensor, parameter: float) -> None:
        """As `rows_into`, but `out` is [outer, passes, inner], and takes the statistic of every pass."""

    @abstractmethod
    def matmul_into(self, out: Tensor, a: Tensor, b: Tensor) -> None:
        """[batch..., m, k] times [batch..., k, n], with any strides; k may be 0.

        a has b's dtype or its compute type, and the contiguous `out` likewise has a's.
        """

    @abstractmethod
    def attention_into(
        self, out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float
    ) -> None:
        """softmax(scale · q·kᵀ + bias) · v, and 0 for a query whose scores are all −inf.

        Tensors are [batch, heads, length, width], of one dtype, with any strides; k and v may have fewer heads, and a
        length of 0. `bias` is [batch, heads, queries, keys] in the compute type. `out` is contiguous.
        """

    @abstractmethod
    def gather_into(self, out: Tensor, x: Tensor, index: Tensor) -> None:
        """out[a, j, b] = x[a, index[a, j, b], b]. All are contiguous, and the indices are i64 and in range."""

    @abstractmethod
    def scatter_add_into(self, out: Tensor, index: Tensor, src: Tensor, deterministic: bool) -> None:
        """out[a, index[a, j, b], b] += src[a, j, b]. `out` and `src` are contiguous, and have a register type."""

    @abstractmethod
    def top_indices_into(self, out: Tensor, x: Tensor, key: Scalar) -> None:
        """Where in each row of a matrix the i64 `key(element)` is largest, the largest first. `out` is contiguous."""

    @abstractmethod
    def order_into(self, out: Tensor, keys: Tensor) -> None:
        """The positions that sort each row upwards, stably. Both are contiguous i64 matrices."""

    def ranked_into(self, out: Tensor, keys: Tensor, ranks: Tensor) -> None:
        """For each row, the position that `order_into` puts at its rank. All three are contiguous i64 matrices."""
        self.gather_into(out.unsqueeze(2), self.argsort(keys).unsqueeze(2), ranks.unsqueeze(2))

    @abstractmethod
    def run_each(self, function: Scalar, grid: int | Shape, arguments: tuple[Any, ...], work: int) -> None:
        """`each`, on a grid that is not empty, with buffers in place of tensors."""

    def _argument(self, value: Any, copies: list[tuple[Tensor, Tensor]] | None = None) -> Any:
        """An output comes with a list, in which to note the copy that must go back to it."""
        if isinstance(value, Tensor | Stored):
            x = value if isinstance(value, Tensor) else value.tensor
            dense = self.contiguous(x, register_type(x.dtype) if x is value else None)
            if copies is not None and dense is not x:
                copies.append((x, dense))
            return Buffer(dense, copies is not None)
        if isinstance(value, tuple | list):
            return tuple([self._argument(item, copies) for item in value])
        return int(value) if isinstance(value, bool | np.bool_) else value

    def each(
        self, function: Scalar, grid: int | Sequence[int], outputs: Sequence[Any], *inputs: Any, work: int = 1
    ) -> None:
        """Call `function(position, *outputs, *inputs)` at every position of a grid, in any order and in parallel.

        A position is a number or a tuple, as the grid is. Tensors arrive as contiguous arrays of their own rank, in
        their register type. Outputs may be read too, but no position may touch an element that another writes. Other
        inputs are numbers, None, and tuples of any of these. `work` is roughly the elements that one call visits.
        """
        extents = tuple(map(int, grid)) or (1,) if isinstance(grid, Sequence) else int(grid)
        if all(extents) if isinstance(extents, tuple) else extents:
            copies: list[tuple[Tensor, Tensor]] = []
            arguments = self._argument(tuple(outputs), copies) + self._argument(inputs)
            self.run_each(function, extents, arguments, max(work, 1))
            for out, copy in copies:
                self.assign(out, copy)

    def scatter_into(self, out: Tensor, index: Tensor, src: Tensor, combine: Scalar = _replace) -> None:
        """out[a, index[a, j, b], b] = combine(its old value, src[a, j, b]), as j ascends. By default the last stays.

        They have any strides and dtypes, and the indices are in range.
        """
        (outer, length, inner), strides, lanes = index.shape, index.strides, self.lanes
        distinct = index.restrided((outer if strides[0] else 1, length, inner if strides[2] else 1), strides)
        if inner == 1:
            out, distinct, src = (x.select(2, 0) for x in (out, distinct, src))
            self.each(_row_scatterer(combine), outer, [out], distinct, src, work=length)
            return
        # Every band reads the whole index, which only long lines repay.
        bands = 1 if strides[2] else max(min(inner, lanes) // 64, 1)
        grid, work = (outer, bands, -(-inner // lanes)), length * min(inner, lanes) // bands
        self.each(_scatterer(combine), grid, [out], distinct, src, lanes, -(-out.shape[1] // bands), work=work)

    def correlate_into(self, out: Tensor, filters: Tensor, taps: Tensor, rank: int, bias: Tensor | None) -> None:
        """A convolution: filters [groups, rows, depth] times a view [batch, channels, *taps, *windows].

        The windows take `rank` axes. `out` is a contiguous [batch, groups · rows, windows], and `bias` a vector along
        its channels. The factors have one dtype, which is a compute type or one that `multiplies_narrow`. `out` has
        that dtype or its compute type. The depth is not 0.
        """
        if bias is None:
            self.filter_into(out, filters, taps, rank)
        else:
            sums = self.produce(out.shape, sum_type(out.dtype), self.filter_into, filters, taps, rank)
            self.map_into(out, add, [sums, bias.unsqueeze(1).broadcast_to(out.shape)])

    def filter_into(self, out: Tensor, filters: Tensor, taps: Tensor, rank: int) -> None:
        """`correlate_into` without a bias."""
        del rank  # A copy needs only the order of the elements.
        (groups, rows, depth), (batch, _, windows) = filters.shape, out.shape
        images = max(COLUMN_ELEMENTS // (groups * depth * windows), 1)
        for start in range(0, batch, images):
            count = min(images, batch - start)
            columns = self.reshape(taps.narrow(0, start, count), (count, groups, depth, windows))
            part = self.reshape(out.narrow(0, start, count), (count, groups, rows, windows))
            self.matmul_into(part, filters.broadcast_to((count, *filters.shape)), columns)

    def convolved(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, slides: Sequence[Slide], dtype: DType
    ) -> Tensor | None:
        """The convolution of a batch that is padded with zeros, where a device has a faster way, or else None."""
        del x, weight, bias, slides, dtype
        return None

    def spread(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, slides: Sequence[Slide], groups: int, dtype: DType
    ) -> Tensor | None:
        """The same for a transposed convolution."""
        del x, weight, bias, slides, groups, dtype
        return None

    def overlapped(self, columns: Tensor, slides: Sequence[Slide]) -> Tensor | None:
        """`overlap_add` with zero padding, where a device has a faster way than `each`."""
        del columns, slides
        return None

    def extended(self, x: Tensor, sources: Sequence[tuple[Array, Array]]) -> Tensor | None:
        """Pad x with its own elements, where a device has a faster way than a copy for each margin.

        For each of its last axes, `sources` has the positions that go before it, and then those that go after it.
        """
        del x, sources
        return None

    def picked_lines(self, x: Tensor, positions: Tensor) -> Tensor | None:
        """x[:, positions, :] of a contiguous x, where a device has a faster way than `each`."""
        del x, positions
        return None

    def spectrum(self, x: Tensor, length: int, start: int, bins: int) -> Tensor | None:
        """As `fourier.spectrum`, where a device has a faster way."""
        del x, length, start, bins
        return None

    def lapack(self, routine: str, *arguments: Any) -> None:
        """Call a routine of LAPACK or BLAS, named without its dtype's letter, once for each matrix of a batch.

        A tensor's first axis is the batch, and the rest is dense. The first tensor gives the dtype. Other arguments are
        letters, integers, floats and `Workspace`s.
        """
        raise NotImplementedError(f"only the host has {routine}")

    def require(self, status: Tensor, otherwise: Exception) -> None:
        """Raise unless every element of a contiguous tensor of signed integers is 0 or DOUBTFUL."""
        if (codes := self.download(status)).any() and ((codes != 0) & (codes != DOUBTFUL)).any():
            raise otherwise

    def fresh_key(self) -> np.uint64:
        """For draws without a seed. It must reach `each` as it is, so that a plan can renew it."""
        return np.uint64(secrets.randbits(64))

    def pools_planes(self, x: Tensor, slides: Sequence[Slide], indexed: bool) -> bool:
        """Whether to use `pool_into`."""
        del x, slides, indexed
        return False

    def pool_into(self, outs: Sequence[Tensor], x: Tensor, slides: Sequence[Slide], table: Tensor | None) -> None:
        """Pool the last axes of x. `outs` and `table` are contiguous.

        Without a table it takes maxima. With one output, it divides each window's sum by its entry, in the compute
        type. A second output takes the maxima's indices. The table then has two i64 for each window: the distance
        from its first tap to its first element, and the index that its first tap would have.
        """
        raise NotImplementedError("only the host pools whole planes")

    def decodes_weights(self, rows: int, kind: str) -> bool:
        """Whether to use `decoding_product_into`."""
        del rows, kind
        return False

    def decoding_product_into(self, out: Tensor, x: Tensor, weights: CodedWeights) -> None:
        """An f32 matrix times the transposed weights. `out` is contiguous."""
        raise NotImplementedError("only the host has tiles for quantized weights")

    def multiplies_narrow(self, dtype: DType) -> bool:
        """Whether products take factors of this 16-bit dtype as they are, faster than in its compute type."""
        del dtype
        return False

    def gathers_channels(self, dtype: DType, channels: int) -> bool:
        """Whether a convolution with so many channels in a group is faster where they lie side by side."""
        del dtype, channels
        return False

    def codec(self, dtype: DType) -> tuple[Scalar, Scalar]:
        """The functions that bring an element of a `Stored` tensor into its register type, and back."""
        raise NotImplementedError(f"only the host converts {dtype.name} inside `each`")

    def attention_gradients_into(
        self,
        outs: list[Tensor | None],
        tensors: list[Tensor],
        scoring: Scoring,
        lse: Tensor,
        delta: Tensor,
        are_known: bool,
    ) -> None:
        """The wanted gradients of q, k, v and the bias, from the tensors grad, q, k and v, all in the compute type.

        Each of `outs` is a contiguous [batch, heads, parts, rows, columns], whose parts are still to be added. One with
        a row for each query has a single part. That of the bias starts from zero, and may have one row or one column.

        `lse` and `delta`, which is Σ grad·y less the gradient of the lse, are contiguous, with a number for each query.
        Unless they `are_known`, they hold only the sink's logit and that last term, and are completed.
        """
        raise NotImplementedError("only the host has tiles for attention's gradients")

    def pad_into(self, out: Tensor, x: Tensor, value: Tensor) -> None:
        """x goes in the middle of the contiguous `out`, and a constant around it. All three have one dtype."""
        self.assign(out, value.broadcast_to(out.shape))
        self.assign(out.middle(x.shape), x)

    def kept(self, make: Callable[["Device"], Tensor]) -> Tensor:
        """A constant table, which is made once."""
        return _kept(self, make)

    def argsort(self, keys: Tensor) -> Tensor:
        """A stable ascending sort of i64 keys along the last axis, as positions."""
        rows = self.reshape(self.contiguous(keys), (prod(keys.shape[:-1]), prod(keys.shape[-1:])))
        return self.reshape(self.produce(rows.shape, I64, self.order_into, rows), keys.shape)

    def constant(self, value: complex, dtype: DType) -> Tensor:
        """A tensor without axes. The number is converted as by the op `cast`."""
        return self.cast(self.upload(np.array(value)), dtype)

    def fill(self, out: Tensor, value: complex) -> None:
        self.assign(out, self.constant(value, out.dtype).broadcast_to(out.shape))

    def full(self, shape: Sequence[int], value: complex, dtype: DType) -> Tensor:
        return self.produce(shape, dtype, self.fill, value)

    def arange(self, count: int) -> Tensor:
        out = self.empty((count,), I64)
        self.each(_number, count, [out])
        return out

    def empty(self, shape: Sequence[int], dtype: DType) -> Tensor:
        shape = tuple(shape)
        owner, address = self.allocate(prod(shape) * dtype.dtype.itemsize)
        return Tensor(owner, address, dtype, shape, dense_strides(shape))

    def extent_from(self, number: Tensor) -> int:
        """The one integer of a tensor, on which shapes depend. A repeated call gets a plan for each of a few values."""
        return int(self.download(number).item())

    def counted_result(self, count: Tensor, most: int, row: Shape, dtype: DType) -> Tensor:
        """Room for a kernel's result, whose number of rows is on the device. Its other such results have as many.

        A plan makes room for `most` rows instead, so nothing may depend on the tensor's length. It fails where the
        count is larger, and the call then runs in the usual way.
        """
        del most
        return self.empty((self.download(count).item(), *row), dtype)

    def produce(self, shape: Sequence[int], dtype: DType, skeleton: Callable[..., None], *arguments: Any) -> Tensor:
        """A new tensor, filled by a skeleton."""
        out = self.empty(shape, dtype)
        if out.size:
            skeleton(out, *arguments)
        return out

    def assign(self, out: Tensor, x: Tensor) -> None:
        if out.size:
            self.copy_into(out, x)

    def copy(self, x: Tensor, dtype: DType | None = None) -> Tensor:
        return self.produce(x.shape, dtype or x.dtype, self.copy_into, x)

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype is dtype else self.copy(x, dtype)

    def contiguous(self, x: Tensor, dtype: DType | None = None) -> Tensor:
        return x if x.is_contiguous and dtype in (None, x.dtype) else self.copy(x, dtype)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.view(shape) or self.copy(x).restrided(shape, dense_strides(tuple(shape)))

    def map(self, function: Scalar, *operands: Tensor | complex, dtype: DType | None = None) -> Tensor:
        """Apply a function to broadcast operands. The result has the first one's dtype unless another is given."""
        tensors = [x for x in operands if isinstance(x, Tensor)]
        if dtype and dtype.inexact and dtype.dtype.itemsize < 4 and any(x.dtype is F64 for x in tensors):
            return self.cast(self.map(function, *operands, dtype=F64), dtype)  # By way of f32, it would round twice.
        shapes = {x.shape for x in tensors}
        shape: Shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else tensors[0].shape
        spread = [x.broadcast_to(shape) if isinstance(x, Tensor) else x for x in operands]
        return self.produce(shape, dtype or tensors[0].dtype, self.map_into, function, spread)
