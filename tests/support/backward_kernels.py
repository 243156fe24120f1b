"""What the backward kernels of tests/faults share."""

import numpy as np

from opgold.spec.dtypes import dtype_of


def wide(x):
    """A tensor or a number in f32, unless it is a tensor of f64."""
    return np.asarray(x, "f8" if getattr(x, "dtype", None) == "f8" else "f4")


def total(terms, axes):
    """The axes stay. NumPy adds along any but the last in a plain loop, as a thread for each column does."""
    return terms.sum(axes, keepdims=True) if terms.ndim else terms


def running(dtype):
    """A `total` that is kept in this dtype."""

    def add_up(terms, axes):
        for axis in np.atleast_1d(axes).astype(int) if terms.size and terms.ndim else ():
            terms = np.add.accumulate(terms.astype(dtype), axis, dtype).take([-1], axis)
        return total(wide(terms), axes)

    return add_up


def first(count):
    """A `total` of only the first `count(length)` terms along each axis."""

    def add_up(terms, axes):
        for axis in np.atleast_1d(axes).astype(int) if terms.ndim else ():
            terms = terms.take(range(min(count(terms.shape[axis]), terms.shape[axis])), axis)
        return total(terms, axes)

    return add_up


def fitted(gradient, x, add_up=total):
    """In the shape and dtype of x, which may have been broadcast. Only a float tensor has a gradient."""
    if not isinstance(x, np.ndarray) or not dtype_of(x.dtype).inexact:
        return None
    gradient = np.broadcast_to(gradient, shape := np.broadcast_shapes(np.shape(gradient), x.shape))
    own = (1,) * (len(shape) - x.ndim) + x.shape
    axes = tuple(axis for axis, n in enumerate(shape) if n != own[axis])
    return np.asarray(add_up(gradient, axes) if axes else gradient).reshape(x.shape).astype(x.dtype)


def as_if_contiguous(x):
    """What a kernel finds at x's address if it takes no strides. Past the end of the buffer it finds zeros."""
    if not x.size:
        return x
    low, high = np.lib.array_utils.byte_bounds(x)
    count = min(x.size, (high - max(low, x.ctypes.data)) // x.itemsize)
    found = np.lib.stride_tricks.as_strided(x.view(f"u{x.itemsize}"), (count,), (x.itemsize,))
    return np.pad(found, (0, x.size - count)).view(x.dtype).reshape(x.shape)


def overwriting(target, places, values):
    """In place of `np.add.at`: a store where an atomic addition is needed."""
    target[places] = values
