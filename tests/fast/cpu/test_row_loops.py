"""The CPU's row loops, at the lengths and layouts where their vectors end."""

import numpy as np
import pytest

import opgold
from opgold.fast.cpu import cached_rows, mapping
from opgold.spec.dtypes import dtype_of

random = np.random.default_rng(0)
LENGTHS = [*range(1, 18), 31, 32, 33, 63, 64, 65, 80, 81, 257, 4096, 4097, 4177]
SHAPES = [(19, n, 1) for n in LENGTHS] + [(2, n, inner) for n in (3, 9, 67, 1031) for inner in (2, 3, 9, 17, 67)]
SHAPES += [(1030, 2, 1), (1, 9001, 40), (1, 9, 4100)]


def on_cpu(op, *args, **kwargs):
    return opgold.evaluate(op, *args, backend="cpu", **kwargs)


def layouts(x):
    return x, np.asfortranarray(x), np.repeat(x, 2, 2)[..., ::2], np.flip(np.flip(x).copy())


def test_every_element_is_taken_once():
    for shape in SHAPES:
        x = random.integers(-99, 99, shape).astype("f4")
        for view in layouts(x):
            np.testing.assert_array_equal(on_cpu("sum", view, dims=[1]), x.sum(1))


def test_the_first_extreme_is_found():
    for shape in SHAPES:
        x = random.integers(-shape[1], 0, shape).astype("f4")
        x[random.random(shape) < 0.3 / shape[1]] = np.nan
        for view in layouts(x):
            np.testing.assert_array_equal(on_cpu("argmax", view, dims=[1]), x.argmax(1))


def test_every_element_is_finished():
    for shape in SHAPES:
        x = random.standard_normal(shape, "f4")
        powers = np.exp(x.astype("f8"))
        for view in layouts(x):
            np.testing.assert_allclose(on_cpu("softmax", view, dim=1), powers / powers.sum(1, keepdims=True), 2e-6)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_norm_keeps_its_digits_where_squares_would_not(dtype, axis):
    """Each row is 3 and 4 times a power of two. Ordinary rows lie among the extreme ones."""
    limits = np.finfo(dtype_of(dtype).dtype)
    scales = np.ldexp(
        limits.dtype.type(1), random.permutation(np.arange(limits.minexp - limits.nmant, limits.maxexp - 2))
    )
    x = np.ascontiguousarray(np.moveaxis(np.array([[3], [0], [-4]], limits.dtype) * scales, 0, axis))
    np.testing.assert_array_equal(on_cpu("norm", x, dims=[axis]), 5 * scales)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_streamed_result_has_the_same_bits(monkeypatch, dtype):
    x, weight = (random.standard_normal(shape).astype(dtype_of(dtype)) for shape in ((13, 1003), 1003))
    weight[::99] = 2.0**-128  # The instruction that rounds to bf16 would flush these results.
    plain = on_cpu("rms_norm", x, weight=weight)
    monkeypatch.setattr(mapping, "FUSED_FROM", 0)
    monkeypatch.setattr(cached_rows, "STREAMED_FROM", 0)
    assert on_cpu("rms_norm", x[1:], weight=weight).tobytes() == plain[1:].tobytes()
    assert plain[:, 0].any()
    opgold.assert_conforms("rms_norm", plain, x, weight=weight)


def test_a_streamed_map_has_the_same_bits(monkeypatch):
    a, b = random.standard_normal((2, 3, 2051), np.float32)
    monkeypatch.setattr(mapping, "FUSED_FROM", 0)
    monkeypatch.setattr(mapping, "STREAMED_FROM", 0)
    assert on_cpu("add", a[:, 1:], other=b[:, :-1]).tobytes() == (a[:, 1:] + b[:, :-1]).tobytes()
