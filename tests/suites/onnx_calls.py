"""How each ONNX operator is said in opgold. Inputs arrive by position, absent ones as None, and attributes by name."""

from functools import partial
from math import prod

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from opgold.spec.dtypes import DTYPES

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


def _cast(x, dtype, saturate=1):
    known = [each.dtype for each in DTYPES.values()]
    unless(x.dtype not in known or dtype not in known, "a dtype that opgold lacks")
    unless(not saturate and "float8" not in np.dtype(dtype).name, "no parameter `saturate`")
    return call("cast", x, dtype)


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
    unless(sizes is None and not num_outputs, "the count of parts is not an argument")
    return call("chunk", x, num_outputs, axis) if sizes is None else call("split_with_sizes", x, sizes, axis)


def _pad(x, pads, value=None, axes=None, mode="constant"):
    pairs = np.zeros((x.ndim, 2), int)
    pairs[slice(None) if axes is None else axes] = pads.reshape(2, -1).T
    return call("pad", x, pairs[::-1].ravel(), {"edge": "replicate", "wrap": "circular"}.get(mode, mode), value)


def _unique(x, axis=None, sorted=1):
    translation = call("unique", x, bool(sorted), True, True, axis)
    shape = x.shape if axis is None else -1
    return translation.giving(lambda values, *rest: (values, rest[1].reshape(shape), rest[2]) if rest else values)


def _scan(op, x, axis, exclusive=0, reverse=0):
    unless(exclusive or reverse, "no parameters `exclusive` and `reverse`")
    return call(op, x, axis, x.dtype)


def _gemm(a, b, c=None, alpha=1, beta=1, transA=0, transB=0):
    unless((alpha, beta) != (1, 1), "no parameters `alpha` and `beta`")
    return call("matmul", a, b, c, transpose_a=bool(transA), transpose_b=bool(transB))


def _window(x, kernel, pads=None, auto_pad="NOTSET", strides=None, dilations=None):
    """The stride, padding and dilation."""
    ones = [1] * len(kernel)
    strides, dilations = strides or ones, dilations or ones
    before, after = np.reshape(pads or [0, 0] * len(kernel), (2, -1))
    if auto_pad.startswith("SAME"):
        total = np.maximum((np.subtract(kernel, 1) * dilations) - (np.subtract(x.shape[2:], 1) % strides), 0)
        before, after = total // 2, total - total // 2
    unless((before != after).any(), "`padding` is a number for both ends")
    return {"stride": strides, "padding": before, "dilation": dilations}


def _conv(x, weight, bias=None, kernel_shape=None, group=1, **window):
    return call("conv", x, weight, bias, groups=group, **_window(x, kernel_shape or weight.shape[2:], **window))


def _conv_transpose(x, weight, bias=None, kernel_shape=None, group=1, output_padding=0, **window):
    unless("output_shape" in window or "auto_pad" in window, "no parameter `output_shape`")
    window = _window(x, kernel_shape or weight.shape[2:], **window)
    return call("conv_transpose", x, weight, bias, groups=group, output_padding=output_padding, **window)


def _deform_conv(x, weight, offset, bias=None, mask=None, *, kernel_shape, offset_group=1, **window):
    window = _window(x, kernel_shape, **window)
    return call("deform_conv", x, weight, offset, mask, bias, offset_groups=offset_group, **window)


def _average_pool(x, kernel_shape, ceil_mode=0, count_include_pad=0, **window):
    window = _window(x, kernel_shape, **window)
    unless(max(window.pop("dilation")) > 1, "no parameter `dilation`")
    return call(
        "avg_pool", x, kernel_shape, ceil_mode=bool(ceil_mode), count_include_pad=bool(count_include_pad), **window
    )


def _max_pool(x, kernel_shape, ceil_mode=0, **window):
    """ONNX's indices count through the batch and the channels too."""
    unless("storage_order" in window, "no parameter `storage_order`")
    window = _window(x, kernel_shape, **window)
    translation = call("max_pool_with_indices", x, kernel_shape, ceil_mode=bool(ceil_mode), **window)
    return translation.giving(lambda values, *indices: (values, *(each % prod(x.shape[2:]) for each in indices)))


def _resize(
    x, _roi=None, scales=None, sizes=None, mode="nearest", coordinate_transformation_mode="half_pixel",
    nearest_mode="round_prefer_floor", cubic_coeff_a=-0.75, antialias=0, axes=None,
):  # fmt: skip
    given = (sizes if scales is None or not scales.size else scales).tolist()
    spatial = [given[axes.index(axis)] for axis in sorted(axes)] if axes else given[2:]
    rule = coordinate_transformation_mode
    if mode == "nearest":
        mode = {("asymmetric", "floor"): "nearest", ("half_pixel", "round_prefer_ceil"): "nearest_exact"}.get(
            (rule, nearest_mode), "nearest" if scales is not None and (scales % 1 == 0).all() else None
        )
        unless(mode is None, "another rule for the nearest element")
    else:
        unless(rule not in ("half_pixel", "pytorch_half_pixel", "align_corners"), "another rule for coordinates")
        unless(mode == "cubic" and cubic_coeff_a != (-0.5 if antialias else -0.75), "no parameter `cubic_coeff_a`")
        mode = f"bi{mode}"
    size = {"sizes" if sizes is not None else "scale_factors": spatial}
    return call("interpolate", x, mode=mode, align_corners=rule == "align_corners", antialias=bool(antialias), **size)


def _grid_sample(x, grid, mode="linear", padding_mode="zeros", align_corners=0):
    return call("grid_sample", x, grid, mode if mode == "nearest" else f"bi{mode}", padding_mode, bool(align_corners))


def _nms(x, scores, most=None, overlap=None, score=None, center_point_box=0):
    limits = (None if limit is None else limit.item() for limit in (most, overlap, score))
    return call("nms", x, scores, *limits, bool(center_point_box))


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
    x, key, value, mask=None, past_key=None, past_value=None, *, q_num_heads=None, kv_num_heads=None, scale=None,
    softcap=0, is_causal=0, left_window_size=-1, right_window_size=-1, **_of_other_outputs,
):  # fmt: skip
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
    "Cast": lambda x, to, saturate=1: _cast(x, tensor_dtype_to_np_dtype(to), saturate),
    "CastLike": lambda x, like, saturate=1: _cast(x, like.dtype, saturate),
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
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "DeformConv": _deform_conv,
    "Col2Im": lambda x, size, kernel, **window: call("fold", x, size, kernel, **_window(x, kernel, **window)),
    "AveragePool": _average_pool,
    "MaxPool": _max_pool,
    "GlobalAveragePool": lambda x: call("adaptive_avg_pool", x, [1] * (x.ndim - 2)),
    "GlobalMaxPool": lambda x: call("adaptive_max_pool", x, [1] * (x.ndim - 2)),
    "Resize": _resize,
    "GridSample": _grid_sample,
    "DepthToSpace": lambda x, blocksize, mode="DCR": call("pixel_shuffle", x, blocksize, mode),
    "SpaceToDepth": lambda x, blocksize, mode="DCR": call("pixel_unshuffle", x, blocksize, mode),
    "NonMaxSuppression": _nms,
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
