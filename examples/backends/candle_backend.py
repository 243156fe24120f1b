"""candle, a library written in Rust, as a backend. Install its Python bindings, `candle-nn`, and run:

    opgold check all --backend examples/backends/candle_backend.py --dtype f32

The bindings exchange tensors as lists of Python numbers, so this file keeps to f32.
"""

import functools

import candle
import candle.functional as F
import numpy as np


def _unless(is_supported, why):
    if not is_supported:
        raise NotImplementedError(why)


def _to_candle(x):
    """candle makes the view itself, so that its strided code is checked too: transposed, narrowed or broadcast."""
    if isinstance(x, list):
        return [_to_candle(item) for item in x]
    if not isinstance(x, np.ndarray):
        return x
    _unless(x.dtype in (np.float32, np.int64), f"this file gives candle no {x.dtype}")
    _unless(x.size, "the bindings cannot make an empty tensor")
    if x.flags.c_contiguous:
        return candle.Tensor(x.ravel().tolist()).reshape(x.shape)
    if 0 in x.strides:
        return _to_candle(x[tuple(slice(None if stride else 1) for stride in x.strides)].copy()).broadcast_as(x.shape)
    if (innermost := int(np.argmin(x.strides))) != x.ndim - 1:
        return _to_candle(x.swapaxes(innermost, -1).copy()).transpose(innermost, x.ndim - 1)
    return _to_candle(np.concatenate([np.ones_like(x[..., :1]), x], -1).copy()).narrow(x.ndim - 1, 1, x.shape[-1])


def _to_numpy(y):
    dtype = {"F32": np.float32, "U32": np.int64, "I64": np.int64, "U8": np.bool_}[str(y.dtype)]
    return np.array(y.flatten_all().values(), dtype).reshape(y.shape)


def _op(function):
    """For a function of candle's tensors."""

    @functools.wraps(function)
    def on_numpy(*tensors, **attributes):
        first = tensors[0][0] if isinstance(tensors[0], list) else tensors[0]
        _unless(getattr(first, "dtype", None) == np.float32, "this file checks only tensors of f32")
        return _to_numpy(function(*map(_to_candle, tensors), **{name: _to_candle(x) for name, x in attributes.items()}))

    return on_numpy


def _axis(x, dim):
    _unless(x.rank, "candle has no axis on a tensor of rank 0")
    return dim % x.rank


def _same_dtype(x, other):
    _unless(not isinstance(other, candle.Tensor) or str(other.dtype) == str(x.dtype), "candle does not mix dtypes")
    return other


def _unary(function):
    return _op(lambda x: function(x))


def _binary(with_tensor, with_number):
    @_op
    def binary(x, other):
        return (with_tensor if isinstance(_same_dtype(x, other), candle.Tensor) else with_number)(x, other)

    return binary


def _reduction(function):
    @_op
    def reduction(x, dims, keepdim):
        _unless(len(dims) == 1, "candle takes one axis")
        y = function(x, _axis(x, dims[0]))
        return y if keepdim else y.squeeze(_axis(x, dims[0]))

    return reduction


def _pool(function):
    @_op
    def pool(x, kernel_size, stride):
        _unless(x.rank == 4 and len({*kernel_size}) == len({*stride}) == 1, "the bindings take square windows")
        return function(x, kernel_size[0], stride=stride[0])

    return pool


T = candle.Tensor
abs, exp, log, sin, cos, sqrt, square, reciprocal = map(
    _unary, (T.abs, T.exp, T.log, T.sin, T.cos, T.sqrt, T.sqr, T.recip)
)
tanh, relu, silu = map(_unary, (F.tanh, F.relu, F.silu))
add, sub = _binary(T.broadcast_add, T.__add__), _binary(T.broadcast_sub, T.__sub__)
mul, div = _binary(T.broadcast_mul, T.__mul__), _binary(T.broadcast_div, T.__truediv__)
eq, ne, lt, le, gt, ge = (_binary(f, f) for f in (T.__eq__, T.__ne__, T.__lt__, T.__le__, T.__gt__, T.__ge__))
amax, amin, argmax, argmin = map(_reduction, (T.max_keepdim, T.min_keepdim, T.argmax_keepdim, T.argmin_keepdim))
avg_pool2d, max_pool2d = map(_pool, (F.avg_pool2d, F.max_pool2d))
gelu = _unary(F.gelu)
softmax = _op(lambda x, dim: F.softmax(x, _axis(x, dim)))
transpose = _op(lambda x, dim0, dim1: x.transpose(_axis(x, dim0), _axis(x, dim1)).contiguous())
narrow = _op(lambda x, dim, start, length: x.narrow(_axis(x, dim), start, length))


@_op
def pow(x, exponent):
    _unless(not isinstance(exponent, T), "the bindings take a number as the exponent")
    return x.powf(exponent)


@_op
def sum(x, dims, keepdim):
    axes = [_axis(x, dim) for dim in dims or range(x.rank)]
    y = x.sum_keepdim(axes)
    return y if keepdim else y.reshape([length for axis, length in enumerate(x.shape) if axis not in axes])


@_op
def mean(x):
    return x.mean_all()


@_op
def matmul(x, other):
    _unless(x.rank == other.rank >= 2 and x.shape[:-2] == other.shape[:-2], "candle does not broadcast a product")
    return x.matmul(other)


@_op
def concat(tensors, dim):
    return candle.cat([_same_dtype(tensors[0], x) for x in tensors], dim)


@_op
def stack(tensors, dim):
    return candle.stack([_same_dtype(tensors[0], x) for x in tensors], dim % (tensors[0].rank + 1))


@_op
def index_select(x, dim, index):
    return x.index_select(index.flatten_all(), _axis(x, dim))


@_op
def gather(x, dim, index):
    others = [np.delete(each.shape, _axis(x, dim)).tolist() for each in (x, index)]
    _unless(others[0] == others[1], "candle needs an index that is as long as x on the other axes")
    return x.gather(index, _axis(x, dim))
