"""Kernels with planted faults, for measuring what a baseline excuses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import opgold

# Each takes the input and the parameters, and gives the elements of the output that are wrong.
PLACES = {
    "everywhere": lambda x, y: np.ones(y.shape, bool),
    "tail of 8": lambda x, y: _flat(y) >= y.size - y.size % 8,
    "tail of 32": lambda x, y: _flat(y) >= y.size - y.size % 32,
    "row tail of 4": lambda x, y: _column(y) >= _row(y) - _row(y) % 4,
    "row tail of 16": lambda x, y: _column(y) >= _row(y) - _row(y) % 16,
    "first": lambda x, y: _flat(y) == 0,
    "last column": lambda x, y: _column(y) == _row(y) - 1,
    "past 37": lambda x, y: _flat(y) >= 37,
    "past 256": lambda x, y: _flat(y) >= 256,
    "odd lanes": lambda x, y: _flat(y) % 2 == 1,
    "long rows": lambda x, y: np.full(y.shape, _row(x) > 128),
    "short rows": lambda x, y: np.full(y.shape, _row(x) < 8),
    "strided": lambda x, y: np.full(y.shape, not x.flags.c_contiguous),
    "rank 3": lambda x, y: np.full(y.shape, x.ndim > 2),
    "negative": lambda x, y: y < 0,
    "above 1": lambda x, y: np.abs(y) > 0.99,
}
# Each takes the right output, and a size of about 0.001 in f32.
ERRORS = {
    "scaled up": lambda y, size: y * (1 + size),
    "scaled down": lambda y, size: y * (1 - size),
    "offset": lambda y, size: y + size,
    "noise": lambda y, size: y * (1 + size * np.cos(1.7 * _flat(y) + y.size)),
    "rounded": lambda y, size: _rounded(y, size),
}
SIZES = {"f32": 1e-3, "f64": 1e-8, "f16": 1e-2, "bf16": 4e-2}


def _flat(y):
    return np.arange(y.size).reshape(y.shape)


def _row(y):
    return y.shape[-1] if y.ndim else 1


def _column(y):
    return _flat(y) % max(_row(y), 1)


def _rounded(y, size):
    significand, exponent = np.frexp(y)
    return np.ldexp(np.round(significand / size) * size, exponent)


class Planted(NamedTuple):
    place: str
    error: str
    times: float = 1

    def __call__(self, x, y, size):
        return np.where(PLACES[self.place](x, y), ERRORS[self.error](y, size * self.times), y)


def kernel(op, dtype, *faults) -> Callable:
    """The reference's answer, with faults planted in it."""

    def function(*tensors, **parameters):
        right = opgold.evaluate(op, *tensors, **parameters)
        y = right.astype(np.float64)
        for fault in faults:
            y = fault(np.asarray(tensors[0]), y, SIZES[dtype])
        return y.astype(right.dtype)

    return function
