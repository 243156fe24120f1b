import numpy as np
from scipy.special import erf, erfc, expit


def widen(x):
    return x.astype(np.promote_types(x.dtype, "f4"))


def sigmoid(x, *, function=expit):
    return function(widen(x)).astype(x.dtype)


def silu(x, *, gate=expit):
    return (widen(x) * gate(widen(x))).astype(x.dtype)


def normal_cdf(x):
    return erfc(x * -(0.5**0.5)) / 2


def tanh_cdf(x, cubic=0.044715):
    # In f64, so that the gate does not underflow before the product does.
    return expit((8 / np.pi) ** 0.5 * (x + cubic * x.astype("f8") * x * x))


def gelu(x, approximate, *, exact=normal_cdf, approximation=tanh_cdf):
    return silu(x, gate=approximation if approximate == "tanh" else exact)


def row_max(x):
    return x.max(-1, keepdims=True, initial=-np.inf)


def row_sum(x):
    return x.sum(-1, keepdims=True)


def cast(x, dtype):
    """`astype` goes from f64 to bf16 through f32, and so rounds twice."""
    if x.dtype == "f8" and np.dtype(dtype) == "bfloat16":
        fraction, exponent = np.frexp(x)
        x = np.ldexp(np.rint(fraction * 2**8), exponent - 8)
    return x.astype(dtype)


def by_rows(function, x, dim, dtype):
    x = cast(x, dtype or x.dtype)
    rows = np.moveaxis(np.atleast_1d(widen(x)), dim, -1)
    return np.moveaxis(function(rows), -1, dim).reshape(x.shape).astype(x.dtype)


def softmax(x, dim, dtype, *, peak=row_max, exp=np.exp, total=row_sum, over=np.divide):
    def rows(x):
        e = exp(x - peak(x))
        return over(e, total(e))

    return by_rows(rows, x, dim, dtype)


def log_softmax(x, dim, dtype, *, peak=row_max, total=row_sum):
    def rows(x):
        shifted = x - peak(x)
        return shifted - np.log(total(np.exp(shifted)))

    return by_rows(rows, x, dim, dtype)


def online(block, rescale=True, guard=True):
    def rows(x):
        peak, total = np.full_like(x[..., :1], -np.inf), 0
        for start in range(0, x.shape[-1], block):
            part = x[..., start : start + block]
            previous, peak = peak, np.maximum(peak, row_max(part))
            shift = np.where(guard & (peak == -np.inf), 0, peak)
            total = total * (np.exp(previous - shift) if rescale else 1) + row_sum(np.exp(part - shift))
        return np.exp(x - peak) / total

    return lambda x, dim, dtype: by_rows(rows, x, dim, dtype)


def when(test, wrong, right):
    """A step that is wrong only for some row lengths."""
    return lambda x: (wrong if test(x.shape[-1]) else right)(x)


def max_from_zero(x):
    return np.maximum(row_max(x), 0)


def zero_padded(x, dim, dtype):
    def rows(x):
        peak = max_from_zero(x) if x.shape[-1] % 8 else row_max(x)
        return np.exp(x - peak) / (row_sum(np.exp(x - peak)) + (-x.shape[-1] % 8) * np.exp(-np.maximum(peak, 0)))

    return by_rows(rows, x, dim, dtype)


def stalling_sum(e):
    return np.cumsum(e.astype("f2"), -1)[..., -1:]


def softplus(x, beta, threshold, *, curve=lambda z: np.log(1 + np.exp(z)), tested=lambda x, beta: x * beta):
    return np.where(tested(x, beta) > threshold, x, curve(x * beta) / beta)


def swiglu(x, alpha, beta, limit, gate, *, cap=np.minimum, shifted=lambda u, most, beta: u.clip(-most, most) + beta):
    pair = np.split(x, 2, -1) if gate in ("first", "second") else (x[..., ::2], x[..., 1::2])
    g, u = pair if gate in ("first", "even") else pair[::-1]
    g = cap(g, limit or np.inf)
    return g * expit(alpha * g) * shifted(u, limit or np.inf, beta)


FAULTS = {
    (softplus, "f32"): {
        "threshold tested before beta": ("value", {"tested": lambda x, _: x}),
        "threshold fixed at 20": ("value", lambda x, beta, **_: softplus(x, beta, 20)),
        "no threshold": ("inf", lambda x, beta, **_: softplus(x, beta, np.inf)),
        "zero below -10": ("value", {"curve": lambda z: np.where(z < -10, 0, np.logaddexp(z, 0))}),
    },
    (swiglu, "f32"): {
        "gate limited on both sides": ("value", {"cap": lambda g, limit: g.clip(-limit, limit)}),
        "beta added before the limit": ("value", {"shifted": lambda u, most, beta: (u + beta).clip(-most, most)}),
        "alpha cut to 1.7": ("value", lambda x, alpha, **attrs: swiglu(x, round(alpha, 1), **attrs)),
        "always in halves": ("value", lambda x, **attrs: swiglu(x, **attrs | {"gate": "first"})),
    },
    (sigmoid, "f32"): {
        "exp(x) / (1 + exp(x))": ("nan", {"function": lambda x: np.exp(x) / (1 + np.exp(x))}),
        "argument clamped at 15": ("value", {"function": lambda x: expit(np.clip(x, -15, 15))}),
    },
    (silu, "bf16"): {"gate clamped below -8": ("value", {"gate": lambda x: expit(np.maximum(x, -8))})},
    (gelu, "f32"): {
        "always through tanh": ("value", {"exact": tanh_cdf}),
        "never through tanh": ("value", {"approximation": normal_cdf}),
        "cubic coefficient cut short": ("value", {"approximation": lambda x: tanh_cdf(x, 0.0447)}),
        "zero below -4": ("value", {"exact": lambda x: np.where(x < -4, 0, normal_cdf(x))}),
    },
    (gelu, "f32", "strict"): {"1 + erf cancels": ("value", {"exact": lambda x: (1 + erf(x * 0.5**0.5)) / 2})},
    (gelu, "f16"): {"always through tanh": ("value", {"exact": tanh_cdf})},
    (softmax, "f32"): {
        "no shift": ("nan", {"peak": lambda _: 0}),
        "no shift at multiples of 128": ("nan", {"peak": when(lambda n: n % 128 == 0, lambda _: 0, row_max)}),
        "maximum starts from 0": ("nan", {"peak": max_from_zero}),
        "maximum starts from 0 past 4096": ("nan", {"peak": when(lambda n: n > 4096, max_from_zero, row_max)}),
        "maximum starts from 0 past 16384": ("nan", {"peak": when(lambda n: n > 16384, max_from_zero, row_max)}),
        "maximum starts from 0 at multiples of 1024": (
            "nan",
            {"peak": when(lambda n: n % 1024 == 0, max_from_zero, row_max)},
        ),
        "maximum starts from -1e4": ("nan", {"peak": lambda x: np.maximum(row_max(x), -1e4)}),
        "maximum of the first 1024": ("nan", {"peak": lambda x: row_max(x[..., :1024])}),
        "maximum of the whole tensor": ("nan", {"peak": lambda x: np.fmax.reduce(x, None, initial=-np.inf)}),
        "padded with 0": ("value", zero_padded),
        "tail left out of the sum": (
            "value",
            {"total": lambda e: row_sum(e[..., : max(e.shape[-1] // 32 * 32, 32)])},
        ),
        "sum stops at 65,536": ("nan", {"total": lambda e: row_sum(e[..., :65536])}),
        "eps in the sum": ("value", {"total": lambda e: row_sum(e) + 1e-5}),
        "NaN left out of the sum": (
            "nan",
            {"peak": lambda x: row_max(np.fmax(x, -np.inf)), "total": lambda e: row_sum(np.fmax(e, 0))},
        ),
        "masked entries get exp(-80)": ("value", {"exp": lambda x: np.exp(np.maximum(x, -80))}),
        "online, never rescaled": ("value", online(1024, rescale=False)),
        "online, a block of -inf first": ("nan", online(1024, guard=False)),
        "dim ignored": ("value", lambda x, dtype, **_: softmax(x, -1, dtype)),
        "dtype ignored": ("dtype", lambda x, dim, **_: softmax(x, dim, None)),
    },
    (softmax, "f16"): {
        "f16 running total": ("value", {"total": stalling_sum}),
        "total stored in f16 overflows": (
            "value",
            {"total": lambda e: np.where(row_sum(e) >= 65520, np.inf, row_sum(e))},
        ),
        "subnormal results flushed": ("value", {"over": lambda e, total: np.where(e / total < 2.0**-14, 0, e / total)}),
    },
    (softmax, "f64"): {"exp in f32": ("value", {"exp": lambda x: np.exp(x.astype("f4")).astype(x.dtype)})},
    (log_softmax, "f32"): {
        "no shift": ("inf", {"peak": lambda _: 0}),
        "log of softmax": ("inf", lambda x, dim, dtype: np.log(softmax(x, dim, dtype))),
        "last element left out past 8": (
            "value",
            {"total": when(lambda n: n > 8, lambda e: row_sum(e[..., :-1]), row_sum)},
        ),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
