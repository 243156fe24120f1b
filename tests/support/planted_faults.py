"""Kernels with planted faults, for measuring what a baseline excuses."""

from typing import NamedTuple

import numpy as np

import opgold


def _flat(y):
    return np.arange(y.size).reshape(y.shape)


def _row(y):
    return y.shape[-1] if y.ndim else 1


def _column(y):
    return _flat(y) % max(_row(y), 1)


def _rounded(y, size):
    significand, exponent = np.frexp(y)
    return np.ldexp(np.round(significand / size) * size, exponent)


# Each takes the first input and the output, and says which elements of the output are wrong.
PLACES = {
    "tail of 8": lambda _, y: _flat(y) >= y.size - y.size % 8,
    "tail of 32": lambda _, y: _flat(y) >= y.size - y.size % 32,
    "row tail of 4": lambda _, y: _column(y) >= _row(y) - _row(y) % 4,
    "row tail of 16": lambda _, y: _column(y) >= _row(y) - _row(y) % 16,
    "first": lambda _, y: _flat(y) == 0,
    "last column": lambda _, y: _column(y) == _row(y) - 1,
    "past 37": lambda _, y: _flat(y) >= 37,
    "past 256": lambda _, y: _flat(y) >= 256,
    "odd lanes": lambda _, y: _flat(y) % 2 == 1,
    "long rows": lambda x, _: _row(x) > 128,
    "strided": lambda x, _: not x.flags.c_contiguous,
    "rank 3": lambda x, _: x.ndim > 2,
    "negative": lambda _, y: y < 0,
}
# Each takes the right output, and one of SIZES.
ERRORS = {
    "scaled up": lambda y, size: y * (1 + size),
    "scaled down": lambda y, size: y * (1 - size),
    "offset": lambda y, size: y + size,
    "noise": lambda y, size: y * (1 + size * np.cos(1.7 * _flat(y) + y.size)),
    "rounded": _rounded,
}
SIZES = {"f32": 1e-3, "f64": 1e-8, "f16": 1e-2, "bf16": 4e-2}


class Planted(NamedTuple):
    place: str
    error: str
    times: float = 1


def kernel(op, dtype, *faults):
    """The reference's answer, with faults planted in it."""

    @np.errstate(all="ignore")
    def function(*tensors, **parameters):
        right = opgold.evaluate(op, *tensors, **parameters)
        y = right.astype(np.float64)
        for place, error, times in faults:
            y = np.where(PLACES[place](np.asarray(tensors[0]), y), ERRORS[error](y, SIZES[dtype] * times), y)
        return y.astype(right.dtype)

    return function
