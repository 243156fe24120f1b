"""How each OpInfo entry is said in opgold. A key is the entry's name, with its variant where variants differ."""

from functools import partial

import torch

from opgold.spec.registry import find_op

from .replay import call, unless

# These take PyTorch's positional order, and its keywords as RENAMED spells them.
SAME = """
    abs acos acosh add allclose asin asinh atan atan2 atanh ceil clamp clamp_max clamp_min complex conj copysign cos
    cosh deg2rad div erf erfc erfinv exp exp2 expm1 fill floor floor_divide fmax fmin fmod frac frexp hypot imag log
    log10 log1p log2 logaddexp logaddexp2 logit maximum minimum mul nan_to_num neg pow rad2deg real reciprocal remainder
    round rsqrt sgn sigmoid sign sin sinc sinh sqrt square sub tan tanh trunc xlogy special.xlog1py
    bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor eq ge gt isclose isfinite
    isinf isnan isneginf isposinf le logical_and logical_not logical_or logical_xor lt ne
    all amax amin aminmax any argmax argmin count_nonzero cummax cummin cumprod cumsum diff logsumexp mean nanmean
    nansum prod sum trace max.reduction_with_dim max.reduction_no_dim min.reduction_with_dim min.reduction_no_dim
    argsort bincount bucketize kthvalue median nanmedian nanquantile quantile sort topk unique unique_consecutive
    bmm cross dot inner kron matmul mm mv outer linalg.cholesky linalg.eig linalg.qr linalg.solve_triangular cholesky
    broadcast_to chunk clone contiguous diag diag_embed diagonal expand expand_as flatten flip fliplr flipud narrow
    permute repeat repeat_interleave reshape reshape_as roll rot90 select slice split_with_sizes squeeze stack tile
    transpose tril triu unflatten unsqueeze
    gather index_copy index_fill index_put index_select masked_fill masked_scatter masked_select put scatter
    scatter_add scatter_reduce take take_along_dim
    arange empty empty_like eye full full_like linspace ones ones_like zero_ zeros zeros_like
    bernoulli multinomial rand_like randn_like log_softmax renorm softmax
"""
FUNCTIONAL = """
    avg_pool1d avg_pool2d avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits celu conv_transpose1d
    conv_transpose2d conv_transpose3d cosine_similarity cross_entropy elu gelu glu group_norm hardshrink hardsigmoid
    hardswish hardtanh huber_loss kl_div l1_loss layer_norm leaky_relu linear mish mse_loss nll_loss normalize one_hot
    pad pdist pixel_shuffle pixel_unshuffle prelu relu relu6 selu silu smooth_l1_loss softmin softplus softshrink
    softsign threshold unfold grid_sample
"""
OTHER_NAMES = {
    "true_divide": "div", "conj_physical": "conj", "max.binary": "maximum", "min.binary": "minimum", "cat": "concat",
    "view": "reshape", "view_as": "reshape_as", "argwhere": "nonzero", "constant_pad_nd": "constant_pad",
    "narrow_copy": "narrow", "uniform": "uniform_", "exponential": "exponential_", "normal.in_place": "normal_",
    "nn.functional.logsigmoid": "log_sigmoid", "linalg.vector_norm": "norm",
    "linalg.svd": "svd", "linalg.eigh": "eigh",
}  # fmt: skip
RENAMED = {"dim": "dims", "ord": "p", "UPLO": "uplo", "scale_factor": "scale_factors", "size": "sizes", "axis": "dim"}
CASTS = {
    "bfloat16": "bf16", "bool": "bool", "byte": "u8", "char": "i8", "short": "i16", "int": "i32", "long": "i64",
    "half": "f16", "float": "f32", "double": "f64", "cfloat": "complex64", "cdouble": "complex128",
}  # fmt: skip


def same(op, /, *positional, **keywords):
    params = find_op(op).params
    renamed = {
        key if key in params or RENAMED.get(key) not in params else RENAMED[key]: keywords[key] for key in keywords
    }
    return call(op, *positional, **{key: value for key, value in renamed.items() if key in params or value is not None})


def _moment(op, x, *positional, unbiased=None, **keywords):
    unbiased = positional[0] if positional else unbiased
    unless(isinstance(keywords.get("correction"), float), "`correction` is a whole number")
    return same(op, x, **keywords, **({} if unbiased is None else {"correction": int(unbiased)}))


def _with_bias(op, bias, x, other, alpha=1, beta=1):
    unless((alpha, beta) != (1, 1), "no parameters `alpha` and `beta`")
    return call(op, x, other, bias)


def _conv(op, x, weight, bias=None, padding=0, **keywords):
    if padding == "same":
        axes = weight.ndim - 2
        dilation = keywords.get("dilation", 1)
        dilations = [dilation] * axes if isinstance(dilation, int) else dilation
        spans = [step * (taps - 1) for step, taps in zip(dilations, weight.shape[2:], strict=False)]
        unless(any(span % 2 for span in spans) or keywords.get("stride", 1) != 1, "`padding` is a number for both ends")
        padding = [span // 2 for span in spans]
    return call(op, x, weight, bias, padding=0 if padding == "valid" else padding, **keywords)


def _max_pool(op, *positional, return_indices=False, **keywords):
    return call(op + "_with_indices" * return_indices, *positional, **keywords)


def _adaptive(op, x, output_size, _return_indices=False):
    if isinstance(output_size, tuple | list) and None in output_size:
        output_size = [size or length for size, length in zip(output_size, x.shape[-len(output_size) :], strict=True)]
    return call(op, x, output_size).giving(lambda values, *_: values)


def _interpolate(x, size=None, **keywords):
    return same("interpolate", x, size, **keywords)


def _batch_norm(x, mean, var, weight=None, bias=None, training=False, momentum=None, eps=1e-5):  # noqa: ARG001
    """The momentum changes only the running statistics, which opgold never updates."""
    unless(not training and (mean is None or var is None), "no parameter `training`")
    return call("batch_norm", x, weight, bias, *((None, None) if training else (mean, var)), eps)


def _instance_norm(x, running_mean=None, running_var=None, use_input_stats=True, momentum=None, **keywords):  # noqa: ARG001
    running = {} if use_input_stats else {"running_mean": running_mean, "running_var": running_var}
    return call("instance_norm", x, **running, **keywords)


def _attention(x, key, value, attn_mask=None, dropout_p=0, is_causal=False, scale=None, enable_gqa=False):  # noqa: ARG001
    unless(dropout_p, "no parameter `dropout_p`")
    return call("scaled_dot_product_attention", x, key, value, attn_mask, is_causal, scale)


def _embedding(x, weight, max_norm=None, **_for_gradients):
    unless(max_norm is not None, "no parameter `max_norm`")
    return call("embedding", x, weight)


def _tensordot(x, b, dims):
    first, second = (range(x.ndim - dims, x.ndim), range(dims)) if isinstance(dims, int) else dims
    return call("tensordot", x, b, list(first), list(second))


def _histogram(x, bins, **keywords):
    unless(not isinstance(bins, int), "`bins` is a count")
    return call("histogram", x, bins, **keywords)


def _searchsorted(x, values, side=None, **keywords):
    return call("searchsorted", x, values, side={"left": False, "right": True}.get(side, side), **keywords)


def _rfft(x, n=None, dim=-1, norm=None):
    unless(dim not in (-1, x.ndim - 1), "no parameter `dim`")
    unless(norm == "forward", "`normalized` divides by the square root")
    return call("rfft", x, n, norm == "ortho")


def _stft(x, *positional, return_complex=None, **keywords):
    translation = call("stft", x, *positional, **keywords)
    return translation if return_complex or x.is_complex() else translation.giving(torch.view_as_complex)


def _atleast(op, x):
    unless(not torch.is_tensor(x), "it takes one tensor")
    return call(op, x)


def _without(op, key, usual, /, *positional, **keywords):
    unless(keywords.pop(key, usual) != usual, f"no parameter `{key}`")
    return same(op, *positional, **keywords)


def _cast(dtype, x):
    return call("cast", x, dtype)


def _core_name(entry):
    parts = entry.split(".")
    return parts[1] if parts[0] in ("special", "linalg") else parts[0]


SPATIAL = ("1d", "2d", "3d")
_FUNCTIONAL_CALLS = {
    **{name: partial(same, name) for name in FUNCTIONAL.split()},
    **{f"conv{n}": partial(_conv, f"conv{n}") for n in SPATIAL},
    **{f"max_pool{n}": partial(_max_pool, f"max_pool{n}") for n in SPATIAL},
    **{name: partial(_adaptive, name) for n in SPATIAL for name in (f"adaptive_avg_pool{n}", f"adaptive_max_pool{n}")},
    "interpolate": _interpolate,
    "upsample_bilinear": partial(same, "upsample_bilinear2d", align_corners=True),
    "upsample_nearest": lambda x, **keywords: same(f"upsample_nearest{x.ndim - 2}d", x, **keywords),
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "rms_norm": lambda x, normalized_shape, weight=None, eps=None: call(
        "rms_norm", x, normalized_shape, weight, eps=eps
    ),
    "scaled_dot_product_attention": _attention,
    "embedding": lambda weight, x, **keywords: _embedding(x, weight, **keywords),
}
CALLS = {
    **{entry: partial(same, _core_name(entry)) for entry in SAME.split()},
    **{entry: partial(same, op) for entry, op in OTHER_NAMES.items()},
    **{f"nn.functional.{name}": translation for name, translation in _FUNCTIONAL_CALLS.items()},
    **{entry: partial(_cast, dtype) for entry, dtype in CASTS.items()},
    **{f"atleast_{n}": partial(_atleast, f"atleast_{n}") for n in SPATIAL},
    **{op: partial(_moment, op) for op in ("var", "std")},
    **{entry: partial(_with_bias, op) for entry, op in {"addmm": "mm", "addmv": "mv", "baddbmm": "bmm"}.items()},
    "__getitem__": lambda x, indices: call("index", x, indices if isinstance(indices, tuple) else [indices]),
    "where": lambda x, condition, other: call("where", condition, x, other),
    "einsum": lambda tensors, equation: call("einsum", equation, tensors),
    "tensordot": _tensordot,
    "linalg.cross": lambda x, other, dim=-1: call("cross", x, other, dim),
    "linalg.lu": partial(_without, "lu", "pivot", True),
    "index_add": partial(_without, "index_add", "alpha", 1),
    "nonzero": partial(_without, "nonzero", "as_tuple", False),
    "split": lambda x, size, dim=0: call(
        "split_by_size" if isinstance(size, int) else "split_with_sizes", x, size, dim
    ),
    "randint_like": lambda x, *ends, dtype=None: call("randint_like", x, *(0, *ends)[-2:], dtype=dtype),
    "histogram": _histogram,
    "searchsorted": _searchsorted,
    "fft.rfft": _rfft,
    "stft": _stft,
}
