"""The CPU's backward kernels, at sizes that quick cases do not reach."""

import tracemalloc

import numpy as np
import pytest

import opgold
from opgold.oracle.backends.saving import saved_tensors
from opgold.spec.binding import bind
from opgold.spec.dtypes import dtype_of

random = np.random.default_rng(0)


def normal(*shape, dtype="f32"):
    return random.standard_normal(shape, np.float32).astype(dtype_of(dtype))


def norm(rows, length, dtype):
    return {"x": normal(rows, length, dtype=dtype), "weight": normal(length), "bias": normal(length)}


def conv(x, weight, **attributes):
    return {"x": normal(*x), "weight": normal(*weight), **attributes}


def heads(queries, keys, **others):
    return {"x": normal(*queries), "key": normal(*keys), "value": normal(*keys), **others}


CALLS = {
    "long rows": ("softmax", lambda: {"x": normal(3, 4201, dtype="bf16")}),
    "runs of rows": ("layer_norm", lambda: norm(53, 67, "f16")),
    "long normed rows": ("rms_norm", lambda: norm(2, 4201, "f32")),
    "ignored targets": ("cross_entropy", lambda: {"x": normal(9, 301), "target": np.arange(9), "ignore_index": 4}),
    "phases": ("conv2d", lambda: conv((2, 16, 19, 21), (18, 8, 3, 4), stride=2, padding=[1, 2], groups=2)),
    "phases without taps": ("conv1d", lambda: conv((3, 9, 301), (11, 9, 5), stride=6, dilation=4, padding=3)),
    "few windows": ("conv2d", lambda: conv((5, 19, 5, 4), (13, 19, 3, 3), padding=1, bias=normal(13))),
    "depthwise": ("conv2d", lambda: conv((2, 9, 23, 21), (9, 1, 3, 3), padding=1, groups=9)),
    "strided planes": (
        "conv2d",
        lambda: conv((3, 19, 14, 17), (19, 1, 3, 2), stride=[2, 3], dilation=[1, 2], padding=[2, 0], groups=19),
    ),
    "transposed planes": (
        "conv_transpose1d",
        lambda: conv((2, 17, 70), (17, 1, 4), stride=2, padding=1, output_padding=1, groups=17),
    ),
    "wide heads": ("attention", lambda: heads((2, 70, 67), (1, 103, 67), is_causal=True)),
    "a window": ("attention", lambda: heads((1, 141, 5), (1, 130, 5), is_causal=True, sliding_window=9, softcap=2)),
    "parts": ("attention", lambda: heads((2, 521, 3), (1, 11, 3), attn_mask=normal(11), head_sink=normal(2))),
}


@pytest.mark.parametrize("path", CALLS)
def test_a_backward_path_conforms_on_any_threads_and_with_saved_tensors(monkeypatch, path):
    name, arguments = CALLS[path][0], CALLS[path][1]()
    y, op = opgold.evaluate(name, **arguments), f"{name}_backward"
    arguments["grad"] = np.asarray(random.standard_normal(y.shape)).astype(y.dtype)
    expectation = opgold.expect(op, **arguments)
    monkeypatch.setattr("opgold.fast.cpu.threads.WORK_PER_THREAD", 1 << 6)
    for saved in ({}, saved_tensors(bind(op, arguments))):
        results = []
        for threads in ("1", "3", "2"):  # The third call runs from a plan, if it has one.
            monkeypatch.setenv("OPGOLD_THREADS", threads)
            results.append(opgold.evaluate(op, backend="cpu", **arguments, **saved))
            np.testing.assert_equal(results[-1], results[0])
        expectation.assert_conforms(results[0])


@pytest.mark.parametrize(
    ("name", "make", "wanted"),
    [
        ("layer_norm", lambda: norm(20, 9, "f32"), ["x", "weight", "bias"]),
        ("conv1d", lambda: conv((2, 3, 9), (3, 3, 1), bias=normal(3)), ["x", "weight", "bias"]),
        ("attention", lambda: heads((2, 5, 3), (1, 7, 3), attn_mask=normal(5, 7)), ["x", "key", "value", "attn_mask"]),
    ],
)
def test_one_gradient_alone_is_the_same(name, make, wanted):
    arguments = make()
    arguments |= {"grad": normal(*arguments["x"].shape), "backend": "cpu"}
    for own, together in zip(wanted, opgold.evaluate(f"{name}_backward", **arguments), strict=True):
        np.testing.assert_equal(opgold.evaluate(f"{name}_backward", **arguments, gradients=own), together)


def masked(length):
    return "scaled_dot_product_attention_backward", (1, length, 16), {"attn_mask": normal(length)}


def causal(length):
    return "attention_backward", (1, length, 16), {"is_causal": True, "softcap": 30}


def packed(length):
    offsets = np.array([0, 5, length])
    return "attention_varlen_backward", (length, 1, 16), {"cu_seqlens_q": offsets, "cu_seqlens_k": offsets}


@pytest.mark.parametrize("variant", [masked, causal, packed])
def test_the_memory_of_attentions_gradients_is_linear_in_the_length(monkeypatch, variant):
    monkeypatch.setenv("OPGOLD_THREADS", "1")

    def peak(length):
        op, shape, options = variant(length)
        arguments = heads(shape, shape, grad=normal(*shape), **options)
        tracemalloc.start()  # It sees NumPy's arrays and numba's.
        try:
            opgold.evaluate(op, backend="cpu", **arguments)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1024)  # This one compiles.
    short, long = peak(2048), peak(4096)
    assert long < 2.2 * short
    assert long < 4096 * 4096 * 4 / 4  # A quarter of the scores.


def test_a_mask_hides_a_nan_score_and_infinite_data_is_no_mask():
    x, key = np.array([[-np.inf], [1]], np.float32), np.ones((2, 1), np.float32)
    arguments = {"grad": key, "x": x, "key": key, "value": key, "gradients": "value", "backend": "cpu"}
    assert np.isnan(opgold.evaluate("attention_backward", **arguments)).all()
    x[0], mask = np.nan, np.array([[False], [True]])
    assert opgold.evaluate("attention_backward", **arguments, attn_mask=mask).tolist() == [[0.5], [0.5]]
