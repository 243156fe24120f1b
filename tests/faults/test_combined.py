"""Faults that need several conditions at once, or data that drives an inner quantity to its extremes.

The quick cases are among the standard ones, so a fault that they catch is tested at that depth.
"""

from functools import partial

import numpy as np
import pytest

import opgold
from opgold.spec.registry import find_op

PLAIN = {"layouts": "contiguous", "empty": False}
WIDE_HEADS = PLAIN | {"last_axis": {"min": 64, "max": 256}}


def assert_tells_apart(op, dtype, right, wrong, **options):
    def checked(kernel):
        with np.errstate(all="ignore"):
            return opgold.check(kernel if callable(op) else {op: kernel}, [op], [dtype], **options)

    report = checked(right)
    assert report.ok and report.summary["pass"] > 10, report
    (result,) = checked(wrong).results
    assert result.failures and result.smallest.verdict.kind in ("value", "nan", "inf"), result


def test_a_product_that_is_wrong_when_deep_and_wide():
    def bmm(x, other):
        return x @ other

    def splits_badly(x, other):
        is_split = x.shape[2] >= 32_767 and min(x.shape[1], other.shape[2]) >= 16
        return x[..., :32_766] @ other[:, :32_766] if is_split else x @ other

    assert_tells_apart("bmm", "f32", bmm, splits_badly)


def blocked_layer(most_block):
    def qlinear_woq(x, weight, scale, zero_point, block_size):
        def spread(part):
            if not block_size or not np.ndim(part):
                return np.asarray(part).astype("f4")
            return part.astype("f4").take(np.arange(x.shape[-1]) // min(block_size, most_block), 1, mode="clip")

        return x @ ((weight.astype("f4") - spread(0 if zero_point is None else zero_point)) * spread(scale)).T

    return qlinear_woq


@pytest.mark.parametrize("claim", [None, {"attrs": {"block_size": 512}}], ids=["unclaimed", "claimed"])
def test_a_quantized_layer_that_is_wrong_in_blocks_of_512(claim):
    assert_tells_apart("qlinear_woq", "f32", blocked_layer(np.inf), blocked_layer(256), supports=claim)


def in_range_of_f16(values):
    """It changes only what overflows, so that no loss of precision gives a kernel away."""
    return np.where(np.isinf(half := values.astype("f2")), half, values)


def attention(narrowed):
    def passed(name, values):
        return in_range_of_f16(values) if name == narrowed else values

    def kernel(x, key, value):
        x, key, value = (tensor.astype("f4") for tensor in (x, key, value))
        if x.ndim > 2 and x.shape[-3] > key.shape[-3]:
            key, value = (np.repeat(tensor, x.shape[-3] // key.shape[-3], -3) for tensor in (key, value))
        scores = passed("scores", x @ key.mT) / np.sqrt(np.float32(x.shape[-1]))
        top = scores.max(-1, keepdims=True)
        e = np.exp(scores - top * (narrowed != "no underflow" or top > 0))
        return np.where(top == -np.inf, 0, passed("sum", e @ value) / e.sum(-1, keepdims=True)).astype("f2")

    return kernel


@pytest.mark.parametrize(
    ("op", "narrowed", "claim", "depth"),
    [
        ("scaled_dot_product_attention", "sum", WIDE_HEADS, "standard"),
        ("scaled_dot_product_attention", "sum", {"empty": False}, "quick"),
        ("attention", "sum", WIDE_HEADS, "quick"),
        ("attention", "scores", PLAIN, "quick"),
        ("attention", "no underflow", PLAIN, "quick"),
    ],
)
def test_attention_whose_inner_quantity_leaves_the_range(op, narrowed, claim, depth):
    assert_tells_apart(op, "f16", attention(None), attention(narrowed), supports=claim, depth=depth)


def nearest(takes_shortcut):
    def kernel(x, scale_factors):
        for axis, factor in enumerate(np.broadcast_to(scale_factors, x.ndim - 2), 2):
            hundredths, length = round(factor * 100), x.shape[axis]
            places = np.arange(size := length * hundredths // 100)
            is_short = takes_shortcut == size / length
            x = x.take(places // takes_shortcut if is_short else places * 100 // hundredths, axis)
        return x

    return kernel


@pytest.mark.parametrize("ratio", [1, 2], ids=["same", "doubled"])
@pytest.mark.parametrize("op", ["interpolate", "upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d"])
def test_nearest_that_ignores_a_factor_near_a_whole_number(op, ratio):
    assert_tells_apart(op, "f32", nearest(None), nearest(ratio), depth="quick")


def fused_loss(h, w, t):
    return h.linear(w).cross_entropy(t)


def loss_kernel(h, w, t, *, classes=lambda t: t, peak=lambda z: z.max(1, keepdims=True, initial=-np.inf)):
    z = h @ w.T
    z = z - peak(z)
    losses = np.log(np.exp(z).sum(1))[t >= 0] - z[t >= 0, classes(t[t >= 0])]
    return losses.sum() / np.float32(len(losses))


@pytest.mark.parametrize(
    ("steps", "depth"),
    [({"classes": lambda t: t % 128}, "standard"), ({"peak": lambda _: 0}, "quick")],
    ids=["past class 128", "inner overflow"],
)
def test_a_fused_loss(steps, depth):
    shapes = [["batch", "hidden"], ["classes", "hidden"], {"shape": ["batch"], "dtype": "i64"}]
    assert_tells_apart(fused_loss, "f32", loss_kernel, partial(loss_kernel, **steps), shapes=shapes, depth=depth)


def mean_loss(terms, kept):
    def kernel(x, target):
        losses = terms(x.astype("f4"), target.astype("f4"))
        return (kept(losses.sum()) / losses.size).astype("f2")

    return kernel


@pytest.mark.parametrize(
    ("op", "terms"),
    [
        ("l1_loss", lambda x, t: abs(x - t)),
        ("mse_loss", lambda x, t: (x - t) ** 2),
        ("huber_loss", lambda x, t: np.where((d := abs(x - t)) < 1, d * d / 2, d - 0.5)),
        ("binary_cross_entropy_with_logits", lambda x, t: t * np.logaddexp(0, -x) + (1 - t) * np.logaddexp(0, x)),
    ],
)
def test_a_mean_loss_whose_sum_overflows(op, terms):
    claim = PLAIN | {"finite": True, "last_axis": {"max": 64}, "dtypes": "f16"}
    right, wrong = mean_loss(terms, np.asarray), mean_loss(terms, in_range_of_f16)
    assert_tells_apart(op, "f16", right, wrong, supports=claim, depth="quick")


def rms_norm(kept):
    return lambda x, eps: x / np.sqrt(kept((x.astype("f4") ** 2).sum(-1, keepdims=True)) / x.shape[-1] + eps)


def adaptive_avg_pool1d(kept):
    return lambda x, output_size: kept(x.astype("f4").sum(-1, keepdims=True)) / (x.shape[-1] // output_size[0])


@pytest.mark.parametrize(("kernel", "attrs"), [(rms_norm, {"eps": 1e-5}), (adaptive_avg_pool1d, {"output_size": 1})])
def test_a_mean_of_a_row_whose_sum_overflows(kernel, attrs):
    def in_f16(kept):
        return lambda x, **given: kernel(kept)(x, *(given[name] for name in attrs)).astype("f2")

    absent = dict.fromkeys({"weight", "bias"} & set(find_op(kernel.__name__).params))
    claim = PLAIN | {"attrs": attrs | absent, "last_axis": {"max": 64}}
    assert_tells_apart(
        kernel.__name__, "f16", in_f16(np.asarray), in_f16(in_range_of_f16), supports=claim, depth="quick"
    )


@pytest.mark.parametrize("op", ["linear", "matmul"])
def test_a_fused_activation_whose_exponential_overflows(op):
    def layer(tanh):
        def kernel(x, other, activation):
            return {"tanh": tanh}[activation](x @ (other.T if op == "linear" else other))

        return kernel

    def overflowing(z):
        return np.where(np.isfinite(z) & np.isinf(np.exp(2 * z)), np.nan, np.tanh(z))

    claim = PLAIN | {"attrs": {"activation": "tanh"}, "dtypes": "f32", "rank": 2}
    assert_tells_apart(op, "f32", layer(np.tanh), layer(overflowing), supports=claim, depth="quick")


def experts(peak):
    def moe(x, router_logits, fc1_experts, fc2_experts, top_k):
        tokens, logits = x.reshape(-1, x.shape[-1]), router_logits.reshape(-1, router_logits.shape[-1])
        e = np.exp(logits - peak(logits.max(1, keepdims=True)))
        weights, y = e / e.sum(1, keepdims=True), np.zeros_like(tokens)
        for token, chosen in enumerate(np.argsort(-logits, kind="stable")[:, :top_k]):
            for expert in chosen:
                inner = fc1_experts[expert] @ tokens[token]
                y[token] += weights[token, expert] * (fc2_experts[expert] @ (inner / (1 + np.exp(-inner))))
        return y.reshape(x.shape)

    return moe


@pytest.mark.parametrize("bound", [np.minimum, np.maximum], ids=["overflow", "underflow"])
def test_a_router_whose_exponentials_leave_the_range(bound):
    right, wrong = experts(lambda top: top), experts(lambda top: bound(top, 0))
    assert_tells_apart("moe", "f32", right, wrong, supports=PLAIN, depth="quick")


def state_space(decay):
    def ssd_update(x, dt, a_rate, b_mat, c_mat):
        b_mat, c_mat = (np.repeat(each, x.shape[2] // each.shape[2], 2) for each in (b_mat, c_mat))
        state, y = np.zeros((len(x), *x.shape[2:], b_mat.shape[-1]), "f4"), np.empty_like(x)
        for t in range(x.shape[1]):
            rates = dt[:, t - t % 16 : t + 1] * a_rate
            update = (dt[:, t, :, None] * x[:, t])[..., None] * b_mat[:, t, :, None]
            state = decay(rates)[..., None, None] * state + update
            y[:, t] = (state * c_mat[:, t, :, None]).sum(-1)
        return y, state

    return ssd_update


def test_a_chunked_scan_that_divides_by_its_decays():
    def by_ratio(rates):
        return np.exp(rates[:, -1]) * (np.exp(rates.sum(1)) / np.exp(rates.sum(1)))

    claim = PLAIN | {"finite": True, "shapes": {"x": ["batch", "length", "heads", "width"]}, "axes": {"length": 16}}
    right = state_space(lambda rates: np.exp(rates[:, -1]))
    assert_tells_apart("ssd_update", "f32", right, state_space(by_ratio), supports=claim, depth="quick")


def test_a_kernel_that_takes_dense_rows_to_be_in_order():
    def relu(x):
        return np.where(x < 0, 0, x)

    def walks_memory(x):
        is_dense = x.ndim and x.strides[-1] == x.itemsize and np.shares_memory(x, flat := x.ravel("K"))
        return relu(flat).reshape(x.shape) if is_dense and x.shape[-1] > 1 else relu(x)

    for layouts in (["contiguous", "padded", "rows_swapped"], None):
        report = opgold.check(
            {"relu": walks_memory}, ["relu"], ["f32"], supports=layouts and {"relu": {"layouts": layouts}}
        )
        assert any(":rows_swapped" in case for case in report.new_failures)
