from math import prod

import numpy as np


def row_mean(x):
    return x.sum(-1, keepdims=True) / x.shape[-1]


def mean_square(x):
    return row_mean(x * x)


def normalise(x, spread, eps):
    return x / np.sqrt(spread + eps)


def affine(y, weight, bias, activate):
    return activate(y * weight + bias)


def activation_named(name):
    if name not in (None, "relu", "tanh"):
        raise NotImplementedError
    return {None: lambda y: y, "relu": lambda y: np.maximum(y, 0), "tanh": np.tanh}[name]


def by_rows(function, finish, x, normalized_shape, weight, bias, activation):
    rows = x.astype("f4").reshape(*x.shape[: -len(normalized_shape)], prod(normalized_shape))
    weight = 1 if weight is None else weight.astype("f4").ravel()
    bias = 0 if bias is None else bias.astype("f4").ravel()
    return finish(function(rows), weight, bias, activation_named(activation)).reshape(x.shape).astype(x.dtype)


def wide_mean_square(x):
    """In f64, where the squares of f32 neither overflow nor underflow."""
    return mean_square(x.astype("f8"))


def rms_norm(
    x, normalized_shape, weight, bias, eps, activation, *, spread=wide_mean_square, scale=normalise, finish=affine
):
    return by_rows(lambda x: scale(x, spread(x), eps), finish, x, normalized_shape, weight, bias, activation)


def variance(x):
    return mean_square(x - row_mean(x))


def layer_norm(
    x,
    normalized_shape,
    weight,
    bias,
    eps,
    activation,
    *,
    mean=row_mean,
    spread=variance,
    scale=normalise,
    finish=affine,
):
    return by_rows(lambda x: scale(x - mean(x), spread(x), eps), finish, x, normalized_shape, weight, bias, activation)


def eps_outside(where=lambda _: True):
    return {
        "scale": lambda x, spread, eps: x / (np.sqrt(spread) + eps) if where(x.shape[-1]) else normalise(x, spread, eps)
    }


def fixed_eps(value, where=lambda _: True):
    return {"scale": lambda x, spread, eps: normalise(x, spread, value if where(x.shape[-1]) else eps)}


def one_pass(where):
    return {"spread": lambda x: mean_square(x) - row_mean(x) ** 2 if where(x.shape[-1]) else variance(x)}


def padding_in_the_variance(x):
    return variance(x) + (-x.shape[-1] % 32) * row_mean(x) ** 2 / x.shape[-1]


def weight_wraps(period):
    def finish(y, weight, bias, activate):
        return affine(y, np.resize(np.ravel(weight)[:period], y.shape[-1]), bias, activate)

    return {"finish": finish}


def bias_dropped(where):
    return {"finish": lambda y, weight, bias, activate: affine(y, weight, 0 if where(y.shape[-1]) else bias, activate)}


def last_axis_only(x, normalized_shape, weight, bias, **attrs):
    return layer_norm(x, x.shape[-1:] if weight is None else normalized_shape, weight, bias, **attrs)


def weight_stride_ignored(x, weight, **attrs):
    if weight is not None and weight.size and not weight.flags.c_contiguous:
        weight = np.resize(np.frombuffer(weight.base, weight.dtype), weight.shape)
    return layer_norm(x, weight=weight, **attrs)


def f16_total(x):
    return np.cumsum(x * x, -1, "f2")[..., -1:].sum(-1, "f4", keepdims=True) / x.shape[-1]


def given(*tensors):
    return [tensor.astype("f4") for tensor in tensors if tensor is not None]


def add_rms_norm(
    x, residual, residual2, post_residual, skip_bias, activation, *, normalized=sum, returned=sum, **attrs
):
    """It normalizes the sum as stored."""
    terms = given(x, residual, residual2, skip_bias)
    y = rms_norm(normalized(terms).astype(x.dtype).astype("f4"), activation=None, **attrs)
    return activation_named(activation)(sum(given(post_residual), y)).astype(x.dtype), returned(terms).astype(x.dtype)


def post_residual_in_the_sum(x, residual, post_residual, **attrs):
    return add_rms_norm(x, sum(given(residual, post_residual)), post_residual=None, **attrs)


def gated_rms_norm(x, gate, norm_before_gate, *, activation=lambda g: g / (1 + np.exp(-g)), **attrs):
    wide, factor = x.astype("f4"), activation(gate.astype("f4"))
    y = rms_norm(wide if norm_before_gate else wide * factor, bias=None, activation=None, **attrs)
    return (y * factor if norm_before_gate else y).astype(x.dtype)


def qk_rms_norm(x, key, value, query_weight, key_weight, head_dim, eps, normalize_value, *, spread=wide_mean_square):
    def by_head(x, weight):
        heads = x.reshape(*x.shape[:-1], x.shape[-1] // head_dim, head_dim)
        return rms_norm(heads, (head_dim,), weight, None, eps, None, spread=spread).reshape(x.shape)

    found = [by_head(each, weight) for each, weight in ((x, query_weight), (key, key_weight)) if each is not None]
    return (*found, *([] if value is None else [by_head(value, None) if normalize_value else value.copy()]))


def group_norm(x, num_groups, weight, bias, eps, activation, *, spread=variance, per_channel=lambda w, _: w):
    """Folded into x·a + b, as PyTorch's is."""
    rows = x.reshape(len(x), num_groups, prod(x.shape[1:]) // num_groups)
    mean, deviation = (np.repeat(each, x.shape[1] // num_groups, 1) for each in (row_mean(rows), spread(rows)))
    a = (1 if weight is None else per_channel(weight, num_groups)[:, None]) / np.sqrt(deviation + eps)
    b = (0 if bias is None else bias[:, None]) - mean * a
    return activation_named(activation)(x.reshape(*x.shape[:2], prod(x.shape[2:])) * a + b).reshape(x.shape)


FAULTS = {
    (add_rms_norm, "bf16"): {
        "the sum is returned without the bias": ("value", {"returned": lambda terms: sum(terms[:3])}),
        "only one residual is normalized": ("value", {"normalized": lambda terms: sum(terms[:2])}),
        "post_residual joins the sum": ("value", post_residual_in_the_sum),
        "eps outside the root": ("value", eps_outside()),
    },
    (gated_rms_norm, "f16"): {
        "the gate always comes last": (
            "value",
            lambda x, gate, **attrs: gated_rms_norm(x, gate, **attrs | {"norm_before_gate": True}),
        ),
        "sigmoid for silu": ("value", {"activation": lambda g: 1 / (1 + np.exp(-g))}),
        "f16 running total": ("value", {"spread": f16_total}),
    },
    (qk_rms_norm, "f32"): {
        "one mean for all heads": ("value", {"spread": lambda x: wide_mean_square(x).mean(-2, keepdims=True)}),
        "the key gets the query's weight": (
            "value",
            lambda x, **attrs: qk_rms_norm(x, **attrs | {"key_weight": attrs["query_weight"]}),
        ),
        "heads cut at 128": ("value", {"spread": lambda x: wide_mean_square(x[..., :128])}),
    },
    (group_norm, "f32"): {
        "mean of squares": ("value", one_pass(lambda _: True)),
        "unbiased variance": ("value", {"spread": lambda x: variance(x) * x.shape[-1] / max(x.shape[-1] - 1, 1)}),
        "one weight for each group": ("value", {"per_channel": lambda w, groups: w[:groups].repeat(len(w) // groups)}),
    },
    (layer_norm, "f32"): {
        "mean of squares": ("value", one_pass(lambda _: True)),
        "mean of squares at multiples of 32": ("value", one_pass(lambda n: n % 32 == 0)),
        "unbiased variance": ("value", {"spread": lambda x: variance(x) * x.shape[-1] / max(x.shape[-1] - 1, 1)}),
        "padding counted in the variance": ("value", {"spread": padding_in_the_variance}),
        "mean of the first 4096": ("value", {"mean": lambda x: row_mean(x[..., :4096])}),
        "eps outside the root": ("value", eps_outside()),
        "eps outside the root at multiples of 1024": ("value", eps_outside(lambda n: n % 1024 == 0)),
        "eps as a floor": ("value", {"scale": lambda x, spread, eps: x / np.sqrt(np.maximum(spread, eps))}),
        "eps ignored": ("value", fixed_eps(1e-5)),
        "eps ignored at multiples of 64": ("value", fixed_eps(1e-5, lambda n: n % 64 == 0)),
        "eps ignored past 4096": ("value", fixed_eps(1e-5, lambda n: n > 4096)),
        "bias before the weight": ("value", {"finish": lambda y, w, b, activate: activate((y + b) * w)}),
        "activation before the bias": ("value", {"finish": lambda y, w, b, activate: activate(y * w) + b}),
        "bias dropped at multiples of 1024": ("value", bias_dropped(lambda n: n % 1024 == 0)),
        "bias dropped past 16384": ("value", bias_dropped(lambda n: n > 16384)),
        "weight repeats after 4096": ("value", weight_wraps(4096)),
        "weight's stride ignored": ("value", weight_stride_ignored),
        "last axis only": ("value", last_axis_only),
    },
    (layer_norm, "bf16"): {
        "mean rounded to bf16": ("value", {"mean": lambda x: row_mean(x).astype("bfloat16").astype("f4")}),
        "eps outside the root": ("value", eps_outside()),
    },
    (rms_norm, "f16"): {
        "squares in f16": ("value", {"spread": lambda x: row_mean((x * x).astype("f2").astype("f4"))}),
        "f16 running total": ("value", {"spread": f16_total}),
        "default eps of f16": ("value", {"scale": lambda x, s, eps: normalise(x, s, 2**-10 if eps == 2**-23 else eps)}),
        "weight read as 1 + weight": ("value", {"finish": lambda y, w, b, act: affine(y, w + np.ndim(w), b, act)}),
        "tail lost past 8192": (
            "value",
            {"spread": lambda x: mean_square(x * (np.arange(x.shape[-1]) < max(x.shape[-1] // 8 * 8, 8192)))},
        ),
    },
    (rms_norm, "f32", "strict"): {"unscaled squares": ("value", {"spread": mean_square})},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
