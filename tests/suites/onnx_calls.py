"""How each ONNX operator is said in opgold. Inputs arrive by position, absent ones as None, and attributes by name."""

from functools import partial
from math import prod

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from opgold.spec.dtypes import DTYPES

from . import onnx_windows
from .replay import call, unless

SAME = "Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSwish IsInf IsNaN"
SAME += " Log Log1p MatMul Mish Mul Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Tan"
SAME += " Tanh Where"
OTHER_NAMES = {
    "And": "logical_and", "Or": "logical_or", "Xor": "logical_xor", "Not": "logical_not", "Equal": "eq",
    "Greater": "gt", "GreaterOrEqual": "ge", "Less": "lt", "LessOrEqual": "le", "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor", "BitwiseNot": "bitwise_not", "Clip": "clamp",
    "Size": "numel", "Shape": "shape_range", "Tile": "tile",
}  # fmt: skip
REDUCTIONS = {
    "Sum": ("sum", {}), "Mean": ("mean", {}), "Prod": ("prod", {}), "Max": ("amax", {}), "Min": ("amin", {}),
    "L1": ("norm", {"p": 1}), "L2": ("norm", {"p": 2}), "LogSumExp": ("logsumexp", {}),
}  # fmt: skip
SCATTERS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def _binary(op, x, *others):
    unless(len(others) != 1, "it takes two tensors")
    return call(op, x, *others)


def _reduce(op, fixed, x, axes=None, keepdims=1, noop_with_empty_axes=0):
    axes = [] if axes is None else axes
    unless(noop_with_empty_axes and not len(axes), "no parameter `noop_with_empty_axes`")
    return call(op, x, dims=axes, keepdim=bool(keepdims), **fixed)


def _argument(op, x, axis=0, keepdims=1, select_last_index=0):
    unless(select_last_index, "no parameter `select_last_index`")
    return call(op, x, [axis], bool(keepdims))


def _known(dtype):
    dtype = tensor_dtype_to_np_dtype(dtype) if isinstance(dtype, int) else dtype
    unless(dtype not in [each.dtype for each in DTYPES.values()], "a dtype that opgold lacks")
    return dtype


def _cast(x, to, **_on_overflow):
    """opgold allows a cast to 8 bits to saturate or not."""
    _known(x.dtype)
    return call("cast", x, _known(to))


def _scaled(op, x, scale, zero_point=None, axis=None, output_dtype=None, block_size=0):
    for tensor in (x, scale, x if zero_point is None else zero_point):
        _known(tensor.dtype)
    return call(op, x, scale, zero_point, axis, output_dtype and _known(output_dtype), block_size)


def _dequantize_packed(x, format, shape, output_dtype=None):
    unless((scheme := format.removeprefix("gguf:")) not in ("q4_0", "q8_0", "mxfp4"), "a scheme that opgold lacks")
    return call(
        "dequantize", x.reshape(*shape[:-1], -1), out_dtype=output_dtype and _known(output_dtype), scheme=scheme
    )


def _from_front(index, length):
    """PyTorch refuses a negative index here, and ONNX counts it from the end."""
    return np.where(index < 0, index + length, index)


def _gather(x, index, axis=0):
    return call("index", x, [slice(None)] * (axis % x.ndim) + [index])


def _gather_nd(x, index, batch_dims=0):
    unless(batch_dims, "no parameter `batch_dims`")
    return call("index", x, list(np.moveaxis(index, -1, 0)))


def _scatter(x, index, src, axis=0, reduction="none"):
    arguments = x, axis, _from_front(index, x.shape[axis]), src
    return (
        call("scatter", *arguments) if reduction == "none" else call("scatter_reduce", *arguments, SCATTERS[reduction])
    )


def _scatter_nd(x, index, src, reduction="none"):
    unless(reduction not in ("none", "add"), "`accumulate` only adds")
    return call("index_put", x, list(np.moveaxis(index, -1, 0)), src, reduction == "add")


def _reshape(x, shape, allowzero=0):
    return call("reshape", x, [n or (0 if allowzero else x.shape[axis]) for axis, n in enumerate(shape.tolist())])


def _unsqueeze(x, axes):
    unless(len(axes) > 1, "`dim` is one axis")
    return call("unsqueeze", x, axes[0])


def _slice(x, starts, ends, axes=None, steps=None):
    unless(steps is not None and (steps < 0).any(), "steps are positive")
    return call("slice", x, list(range(len(starts))) if axes is None else axes, starts, ends, steps)


def _split(x, sizes=None, axis=0, num_outputs=None):
    return call("chunk", x, num_outputs, axis) if sizes is None else call("split_with_sizes", x, sizes, axis)


def _pad(x, pads, value=None, axes=None, mode="constant"):
    pairs = np.zeros((x.ndim, 2), int)
    pairs[slice(None) if axes is None else axes] = pads.reshape(2, -1).T
    return call("pad", x, pairs[::-1].ravel(), {"edge": "replicate", "wrap": "circular"}.get(mode, mode), value)


def _unique(x, num_outputs, axis=None, sorted=1):
    if num_outputs == 1:
        return call("unique", x, bool(sorted), dim=axis)
    translation = call("unique", x, bool(sorted), True, True, axis)
    shape = x.shape if axis is None else -1
    return translation.giving(lambda values, _, inverse, counts: (values, inverse.reshape(shape), counts))


def _scan(op, x, axis, exclusive=0, reverse=0):
    unless(exclusive or reverse, "no parameters `exclusive` and `reverse`")
    return call(op, x, axis, x.dtype)


def _gemm(a, b, c=None, alpha=1, beta=1, transA=0, transB=0):
    unless((alpha, beta) != (1, 1), "no parameters `alpha` and `beta`")
    return call("matmul", a, b, c, transpose_a=bool(transA), transpose_b=bool(transB))


def _normalization(op, x, weight, bias=None, axis=-1, epsilon=1e-5):
    return call(op, x, x.shape[axis:], weight, bias, epsilon).giving(_first)


def _batch_norm(x, weight, bias, mean, var, epsilon=1e-5, training_mode=0):
    running = (None, None) if training_mode else (mean, var)
    return call("batch_norm", x, weight, bias, *running, epsilon).giving(_first)


def _loss(op, x, target, weight=None, ignore_index=None, reduction="mean"):
    return call(op, x, target, weight, ignore_index, reduction).giving(_first)


def _heads(x, count):
    return x.reshape(*x.shape[:2], count, -1).swapaxes(1, 2) if count else x


def _attention(
    x, key, value, mask=None, past_key=None, past_value=None, lengths=None, q_num_heads=None, kv_num_heads=None,
    scale=None, softcap=0, is_causal=0, left_window_size=-1, right_window_size=-1, **_of_other_outputs,
):  # fmt: skip
    unless(lengths is not None, "no parameter `nonpad_kv_seqlen`")
    unless(right_window_size >= 0, "no parameter `right_window_size`")
    x, key, value = _heads(x, q_num_heads), _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    new, anchor = key.shape[2], "top_left"
    if past_key is not None:
        key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
        unless((is_causal or left_window_size >= 0) and new != x.shape[2], "the causal anchor is at a corner")
        anchor = "bottom_right"
    unless(mask is not None and mask.shape[-1] not in (1, key.shape[2]), "a mask covers every key")
    window = {"sliding_window": left_window_size, "window_counts_query": False} if left_window_size >= 0 else {}
    options = {"is_causal": bool(is_causal), "q_scale": scale, "softcap": softcap or None, "causal_anchor": anchor}
    return call("attention", x, key, value, mask, **options, **window).giving(lambda y, *_: _heads(y, q_num_heads))


def _rotary(x, cos, sin, positions=None, interleaved=0, rotary_embedding_dim=None, num_heads=None):
    mode = "interleaved" if interleaved else "half"
    translation = call("rotary_embedding", _heads(x, num_heads), positions, cos, sin, mode, rotary_embedding_dim)
    return translation.giving(partial(_heads, count=num_heads))


def _causal_conv(x, weight, bias=None, state=None, activation="none", dilation=1):
    unless(dilation != 1, "no parameter `dilation`")
    state = np.zeros((*x.shape[:2], weight.shape[-1] - 1), x.dtype) if state is None else state
    return call("causal_conv_update", x, weight, bias, state, activation=activation.replace("swish", "silu"))


def _stft(x, step, window=None, length=None):
    translation = call("stft", x[..., 0], len(window) if length is None else length, step, window=window, center=False)
    return translation.giving(lambda y: _complex(y).swapaxes(1, 2))


def _dft(x, length=None, position=None, axis=1, onesided=0, inverse=0):
    unless(inverse or not onesided, "only the forward transform of a real signal")
    axis = (axis if position is None else int(position)) % x.ndim
    return call("rfft", np.moveaxis(x[..., 0], axis, -1), length).giving(lambda y: np.moveaxis(_complex(y), axis, -1))


def _complex(y):
    return y[..., 0] + 1j * y[..., 1]


def _first(y, *_):
    return y


def _with_default(op, key, usual, x, **attributes):
    unless(attributes.pop(key, usual) != usual, f"no parameter `{key}`")
    return call(op, x, **attributes)


CALLS = {
    **{name: partial(call, name.lower()) for name in SAME.split()},
    **{name: partial(call, op) for name, op in OTHER_NAMES.items()},
    **{f"Reduce{name}": partial(_reduce, *how) for name, how in REDUCTIONS.items()},
    "Range": lambda start, end, step: call("arange", start.item(), end.item(), step.item(), start.dtype),
    "Swish": partial(_with_default, "silu", "alpha", 1),
    "Div": lambda x, other: call("div", x, other, "trunc" if x.dtype.kind in "iu" else None),
    "Mod": lambda x, other, fmod=0: call("mod", x, other, "trunc" if fmod else "floor"),
    "Pow": lambda x, y: unless(x.dtype != y.dtype, "mixed dtypes promote") or call("pow", x, y),
    "Max": partial(_binary, "maximum"),
    "Min": partial(_binary, "minimum"),
    "Sum": partial(_binary, "add"),
    "BitShift": lambda x, other, direction: call(f"bitwise_{direction.lower()}_shift", x, other),
    "Cast": _cast,
    "CastLike": lambda x, like, **attributes: _cast(x, like.dtype, **attributes),
    "QuantizeLinear": partial(_scaled, "quantize"),
    "DequantizeLinear": partial(_scaled, "dequantize"),
    "DynamicQuantizeLinear": partial(call, "dynamic_quantize"),
    "DequantizePacked": _dequantize_packed,
    "LeakyRelu": lambda x, alpha=0.01: call("leaky_relu", x, alpha),
    "ThresholdedRelu": lambda x, alpha=1.0: call("threshold", x, alpha, 0),
    "Shrink": lambda x, lambd=0.5, bias=0: call({0: "hardshrink", lambd: "softshrink"}[bias], x, lambd),
    "PRelu": lambda x, slope: call("prelu", x, slope.reshape((1,) * (x.ndim - slope.ndim) + slope.shape)),
    "Softmax": lambda x, axis=-1: call("softmax", x, axis),
    "LogSoftmax": lambda x, axis=-1: call("log_softmax", x, axis),
    "GeGLU": lambda gate, up, approximate="none": call("geglu", np.concatenate([gate, up], -1), approximate),
    "SwiGLU": lambda gate, up, alpha=1: call("swiglu", np.concatenate([gate, up], -1), alpha),
    "ArgMax": partial(_argument, "argmax"),
    "ArgMin": partial(_argument, "argmin"),
    "CumSum": partial(_scan, "cumsum"),
    "CumProd": partial(_scan, "cumprod"),
    "TopK": lambda x, k, axis=-1, largest=1, sorted=1: call("topk", x, k, axis, bool(largest), bool(sorted)),
    "Unique": _unique,
    "Gemm": _gemm,
    "Einsum": lambda *tensors, equation: call("einsum", equation, tensors),
    "Reshape": _reshape,
    "Flatten": lambda x, axis=1: call("reshape", x, [prod(x.shape[:axis]), -1]),
    "Squeeze": partial(call, "squeeze"),
    "Unsqueeze": _unsqueeze,
    "Expand": lambda x, shape: call("expand", x, shape, True),
    "Transpose": lambda x, perm=None: call("permute", x, perm or list(reversed(range(x.ndim)))),
    "Concat": lambda *tensors, axis: call("concat", tensors, axis),
    "Split": _split,
    "Slice": _slice,
    "Pad": _pad,
    "Trilu": lambda x, k=0, upper=1: call("triu" if upper else "tril", x, k),
    "ConstantOfShape": lambda shape, value: call("full", shape, value.item(), value.dtype),
    "Gather": _gather,
    "GatherElements": lambda x, index, axis=0: call("gather", x, axis, _from_front(index, x.shape[axis])),
    "GatherND": _gather_nd,
    "Scatter": _scatter,
    "ScatterElements": _scatter,
    "ScatterND": _scatter_nd,
    "NonZero": lambda x: call("nonzero", x).giving(np.transpose),
    **onnx_windows.CALLS,
    "LayerNormalization": partial(_normalization, "layer_norm"),
    "RMSNormalization": partial(_normalization, "rms_norm"),
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": lambda x, weight, bias, epsilon=1e-5: call("instance_norm", x, weight, bias, eps=epsilon),
    "GroupNormalization": lambda *tensors, num_groups, epsilon=1e-5: call(
        "group_norm", tensors[0], num_groups, *tensors[1:], eps=epsilon
    ),
    "LpNormalization": lambda x, axis=-1, p=2: call("normalize", x, p, axis),
    "NegativeLogLikelihoodLoss": partial(_loss, "nll_loss"),
    "SoftmaxCrossEntropyLoss": partial(_loss, "cross_entropy"),
    "Attention": _attention,
    "RotaryEmbedding": _rotary,
    "CausalConvWithState": _causal_conv,
    "STFT": _stft,
    "DFT": _dft,
}
