"""The ways in which a kernel adds: along rows, in matrix products and in running sums. All take and give f32."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from . import loops


def _in_turn(x):
    return x.cumsum(-1)[..., -1:]


def _by_halves(parts):
    while len(parts) > 1:
        half = len(parts) // 2
        parts = np.concatenate([parts[:half] + parts[half : 2 * half], parts[2 * half :]])
    return parts[0]


def _runs(length, count):
    size = -(-length // count)
    return [slice(start, start + size) for start in range(0, length, size)]


def _for_each_matrix(loop, a, b, *settings):
    if a.ndim > 2:
        return np.stack([_for_each_matrix(loop, *pair, *settings) for pair in zip(a, b, strict=True)])
    return loop(np.ascontiguousarray(a), np.ascontiguousarray(b), *settings)


def _scan_in_blocks(x, size, carry_type):
    within = x.reshape(len(x), -1, size).cumsum(-1)
    carries = within[:, :-1, -1:].astype(carry_type).cumsum(1)
    within[:, 1:] += carries
    return within.reshape(x.shape)


class Library:
    """NumPy's own sums, and its BLAS."""

    def sum(self, x):
        return x.sum(-1, keepdims=True)

    def product(self, a, b):
        return a @ b

    def scan(self, x):
        return _scan_in_blocks(x, 128, np.float32)


class Pairwise:
    def sum(self, x):
        return _by_halves(np.moveaxis(x, -1, 0))[..., None]

    def product(self, a, b):
        leaves = _runs(a.shape[-1], min(-(-a.shape[-1] // 8), 256))
        return _by_halves(np.stack([a[..., leaf] @ b[..., leaf, :] for leaf in leaves]))

    def scan(self, x):
        x = x.copy()
        for level in range((x.shape[-1] - 1).bit_length()):
            x[:, 1 << level :] = x[:, 1 << level :] + x[:, : -(1 << level)]
        return x


@dataclass(frozen=True)
class Sequential:
    """Each of `accumulators(length)` lists the terms that one accumulator adds in turn. They are added last."""

    accumulators: object = lambda _length: [slice(None)]
    fused: bool = True

    def sum(self, x):
        return reduce(np.add, (_in_turn(x[..., terms]) for terms in self.accumulators(x.shape[-1])))

    def product(self, a, b):
        parts = self.accumulators(a.shape[-1])
        return reduce(np.add, (self._partial_product(a[..., terms], b[..., terms, :]) for terms in parts))

    def _partial_product(self, a, b):
        return _for_each_matrix(loops.sequential_product, a, b, self.fused)

    def scan(self, x):
        return x.cumsum(-1)


@dataclass(frozen=True)
class TensorCore(Library):
    block: int
    fraction_bits: int
    splits: int = 1

    def product(self, a, b):
        parts = (
            _for_each_matrix(loops.tensor_core_product, a[..., run], b[..., run, :], self.block, self.fraction_bits)
            for run in _runs(a.shape[-1], self.splits)
        )
        return reduce(np.add, parts)


class HalfAccumulators:
    """A fault: totals are kept in f16, in 32 lanes of a row or between blocks of 16 terms."""

    def sum(self, x):
        if x.shape[-1] <= 64:
            return Library().sum(x)
        padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 32)])
        lanes = padded.reshape(*x.shape[:-1], -1, 32).astype(np.float16).cumsum(-2)[..., -1, :]
        return Library().sum(lanes.astype(np.float32))

    def product(self, a, b):
        total = np.float16(0)
        for start in range(0, a.shape[-1], 16):
            total = (total + a[..., start : start + 16] @ b[..., start : start + 16, :]).astype(np.float16)
        return total.astype(np.float32)

    def scan(self, x):
        return _scan_in_blocks(x, 16, np.float16)


def backwards(_length):
    return [slice(None, None, -1)]


def split_in_three(length):
    return _runs(length, 3)


def four_lanes(length):
    return [slice(lane, None, 4) for lane in range(min(length, 4))]


def every_ninth(length):
    return [np.concatenate([np.arange(start, length, 9) for start in range(9)])]
