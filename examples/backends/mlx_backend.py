"""MLX as a backend, on the CPU. Install `mlx[cpu]`, and run:

    opgold check all --backend examples/backends/mlx_backend.py --dtype f32

Each function takes the parameters that MLX has. opgold then plans its cases without the others.
"""

import functools

import ml_dtypes
import mlx.core as mx
import mlx.nn as nn
import numpy as np

mx.set_default_device(mx.cpu)  # With mx.gpu, the same file checks the Metal or CUDA kernels.

_FLOATS = {"float16": mx.float16, "bfloat16": mx.bfloat16, "float32": mx.float32}


def _unless(is_supported, why):
    if not is_supported:
        raise NotImplementedError(why)


def _to_mlx(x):
    """MLX copies what it imports, so the view is made again over a copy of the memory that it spans."""
    if isinstance(x, list):
        return [_to_mlx(item) for item in x]
    if not isinstance(x, np.ndarray):
        return x
    _unless(x.dtype.name in _FLOATS or x.dtype.kind in "biu", f"this file gives MLX no {x.dtype}")
    strides = [stride // x.itemsize for stride in x.strides]
    span = 1 + int(np.dot(np.subtract(x.shape, 1), strides)) if x.size else 0
    memory = np.lib.stride_tricks.as_strided(x, [span], [x.itemsize])
    flat = mx.array(memory.view(np.uint16)).view(mx.bfloat16) if x.dtype.name == "bfloat16" else mx.array(memory)
    return flat.reshape(x.shape) if x.flags.c_contiguous else mx.as_strided(flat, x.shape, strides)


def _to_numpy(y):
    if isinstance(y, tuple | list):
        return tuple(map(_to_numpy, y))
    mx.eval(y)  # An error is raised here, where it can be caught.
    if y.dtype == mx.bfloat16:
        return np.array(y.astype(mx.float32)).astype(ml_dtypes.bfloat16)
    return np.array(y).astype(np.int64) if y.dtype == mx.uint32 else np.array(y)  # Its indices are u32.


def _op(function):
    """For a function of MLX's arrays. It gets only the cases whose float tensors all have one type."""

    @functools.wraps(function)
    def on_numpy(*tensors, **attributes):
        given = [x for each in (*tensors, *attributes.values()) for x in (each if isinstance(each, list) else [each])]
        floats = {x.dtype.name for x in given if isinstance(x, np.ndarray) and x.dtype.kind not in "biu"}
        _unless(len(floats) == 1, "MLX promotes these dtypes by other rules")
        return _to_numpy(function(*map(_to_mlx, tensors), **{name: _to_mlx(x) for name, x in attributes.items()}))

    return on_numpy


def _unary(function):
    return _op(lambda x: function(x))


def _binary(function):
    return _op(lambda x, other: function(x, other))


def _ranked(x):
    _unless(x.ndim, "MLX has no axis on a tensor of rank 0")
    return x


def _axes(x, dims):
    return dims if dims and x.ndim else None


# Elementwise

add, sub, mul, div, pow = map(_binary, (mx.add, mx.subtract, mx.multiply, mx.divide, mx.power))
remainder, floor_divide, maximum, minimum = map(_binary, (mx.remainder, mx.floor_divide, mx.maximum, mx.minimum))
atan2, logaddexp = map(_binary, (mx.arctan2, mx.logaddexp))
eq, ne, lt, le, gt, ge = map(_binary, (mx.equal, mx.not_equal, mx.less, mx.less_equal, mx.greater, mx.greater_equal))
neg, abs, sign, square, reciprocal = map(_unary, (mx.negative, mx.abs, mx.sign, mx.square, mx.reciprocal))
floor, ceil, round, sqrt, rsqrt = map(_unary, (mx.floor, mx.ceil, mx.round, mx.sqrt, mx.rsqrt))
exp, expm1, log, log2, log10, log1p = map(_unary, (mx.exp, mx.expm1, mx.log, mx.log2, mx.log10, mx.log1p))
sin, cos, tan, sinh, cosh, tanh = map(_unary, (mx.sin, mx.cos, mx.tan, mx.sinh, mx.cosh, mx.tanh))
asin, acos, atan = map(_unary, (mx.arcsin, mx.arccos, mx.arctan))
asinh, acosh, atanh = map(_unary, (mx.arcsinh, mx.arccosh, mx.arctanh))
erf, erfinv, deg2rad, rad2deg = map(_unary, (mx.erf, mx.erfinv, mx.radians, mx.degrees))
isnan, isinf, isfinite = map(_unary, (mx.isnan, mx.isinf, mx.isfinite))
clamp = _op(lambda x, min, max: mx.clip(x, min, max))
where = _op(lambda x, input, other: mx.where(x, input, other))

# Activations and norms

sigmoid, relu, relu6, silu, selu, mish = map(_unary, (mx.sigmoid, nn.relu, nn.relu6, nn.silu, nn.selu, nn.mish))
softplus, softsign, log_sigmoid, hardswish = map(_unary, (nn.softplus, nn.softsign, nn.log_sigmoid, nn.hardswish))
gelu = _op(lambda x, approximate: nn.gelu_approx(x) if approximate == "tanh" else nn.gelu(x))
leaky_relu = _op(lambda x, negative_slope: nn.leaky_relu(x, negative_slope))
elu = _op(lambda x, alpha: nn.elu(x, alpha))
softmax = _op(lambda x, dim: mx.softmax(_ranked(x), dim, precise=True))
log_softmax = _op(lambda x, dim: nn.log_softmax(_ranked(x), dim))


@_op
def layer_norm(x, normalized_shape, weight, bias, eps):
    _unless(len(normalized_shape) == 1, "MLX normalizes the last axis")
    return mx.fast.layer_norm(x, weight, bias, eps)


@_op
def rms_norm(x, normalized_shape, weight, eps):
    _unless(len(normalized_shape) == 1, "MLX normalizes the last axis")
    return mx.fast.rms_norm(x, weight, eps)


# Reductions and order


def _reduction(function):
    return _op(lambda x, dims, keepdim: function(x, _axes(x, dims), keepdim))


def _spread(function):
    return _op(lambda x, dims, correction, keepdim: function(x, _axes(x, dims), keepdim, ddof=correction))


def _position(function):
    @_op
    def position(x, dims, keepdim):
        _unless(len(dims) < 2, "MLX takes one axis or all of them")
        return function(x, dims[0] if _axes(x, dims) else None, keepdim)

    return position


sum, mean, prod, amax, amin, logsumexp = map(_reduction, (mx.sum, mx.mean, mx.prod, mx.max, mx.min, mx.logsumexp))
var, std = map(_spread, (mx.var, mx.std))
argmax, argmin = map(_position, (mx.argmax, mx.argmin))
cumsum = _op(lambda x, dim: mx.cumsum(_ranked(x), dim))
cumprod = _op(lambda x, dim: mx.cumprod(_ranked(x), dim))
argsort = _op(lambda x, dim, stable: mx.argsort(_ranked(x), dim))  # noqa: ARG005 - it is always stable.
sort = _op(lambda x, dim, stable: (mx.sort(_ranked(x), dim), mx.argsort(x, dim)))  # noqa: ARG005

# Products


@_op
def matmul(x, other, transpose_a, transpose_b):
    return (x.swapaxes(-1, -2) if transpose_a else x) @ (other.swapaxes(-1, -2) if transpose_b else other)


@_op
def linear(x, weight, bias):
    return x @ weight.T if bias is None else mx.addmm(bias, x, weight.T)


outer, kron = map(_binary, (mx.outer, mx.kron))


def _convolution(function, rank):
    @_op
    def convolution(x, weight, stride, padding, dilation, groups):
        """MLX keeps the channels last."""
        _unless(x.ndim == rank, "MLX needs a batch axis")
        attributes = (each[0] if len(each) == 1 else each for each in (stride, padding, dilation))
        return function(x.moveaxis(1, -1), weight.moveaxis(1, -1), *attributes, groups).moveaxis(-1, 1)

    return convolution


conv1d, conv2d = _convolution(mx.conv1d, 3), _convolution(mx.conv2d, 4)


@_op
def scaled_dot_product_attention(x, key, value, scale):
    _unless(x.ndim == 4, "MLX takes four axes, and one scale")
    _unless(x.shape[0] == key.shape[0] == value.shape[0], "MLX does not broadcast the batch")
    return mx.fast.scaled_dot_product_attention(x, key, value, scale=x.shape[-1] ** -0.5 if scale is None else scale)


# Indexing and shapes

take = _op(lambda x, index: mx.take(x, index))
index_select = _op(lambda x, dim, index: mx.take(_ranked(x), index.reshape(-1), dim))
concat = _op(lambda tensors, dim: mx.concatenate(tensors, dim))
stack = _op(lambda tensors, dim: mx.stack(tensors, dim))
permute = _op(lambda x, dims: mx.transpose(x, dims))
tile = _op(lambda x, dims: mx.tile(x, dims))


def _triangle(function):
    @_op
    def triangle(x, diagonal):
        _unless(-(2**31) <= diagonal < 2**31, "MLX takes 32-bit integers")
        return function(x, diagonal)

    return triangle


tril, triu = _triangle(mx.tril), _triangle(mx.triu)

# Linear algebra and transforms


def _in_f32(x):
    _unless(x.dtype == mx.float32, "MLX computes this in f32")
    return x


cholesky = _op(lambda x, upper: mx.linalg.cholesky(_in_f32(x), upper))
eigh = _op(lambda x, uplo: mx.linalg.eigh(_in_f32(x), uplo.upper()))
qr = _op(lambda x: mx.linalg.qr(_in_f32(x)))
svd = _op(lambda x: mx.linalg.svd(_in_f32(x)))
eig = _op(lambda x: mx.linalg.eig(_in_f32(x)))
rfft = _op(lambda x, n_fft: mx.fft.rfft(_in_f32(x), n_fft))
