"""The standard intervals hold what tensor cores compute."""

import numpy as np
import pytest
from accelerators import tensor_core
from ml_dtypes import bfloat16, finfo

import opgold
from opgold.reference.arithmetic.model import Model, Profile
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import dtype_of

DTYPES = np.float16, bfloat16, np.float32
UNITS = [(block, 23 + extra) for block in (4, 8, 16) for extra in (0, 1, 2)]


def _one_large(rng, shape, _):
    """Beside the first product, each of the others is just under a last place."""
    return np.where(np.arange(shape[1]) == 0, 1, 2.0**-11.5 * rng.uniform(0.97, 1, shape))


def _subnormal(rng, shape, dtype):
    least = float(finfo(dtype).smallest_subnormal)
    return least * rng.integers(-3, 4, shape) * 4.0 ** rng.integers(0, 3, shape)


def _spread(rng, shape, _):
    return rng.standard_normal(shape) * 2.0 ** rng.integers(-12, 5, shape)


def _large(rng, shape, dtype):
    return _spread(rng, shape, dtype) * (2.0**7 if dtype is np.float16 else 2.0**90)


def _sparse(rng, shape, _):
    return rng.uniform(1, 2, shape) * (np.arange(shape[1]) % 16 == 0)


DATA = {
    "spread": (_spread, _spread),
    "one large": (_one_large, _one_large),
    "subnormal": (_subnormal, _large),
    "sparse": (_sparse, _sparse),
}


def factors(data, depth, dtype):
    rng = np.random.default_rng(depth)
    a, b = (draw(rng, (24, depth), dtype).astype(dtype) for draw in DATA[data])
    return a, b.T


def ball(x, **keys):
    return Real.of(Model(FLOAT64, dtype_of(x.dtype), Profile(**keys)), x.astype(float))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("flush", [True, False])
def test_the_f32_sum_is_inside_its_radius(dtype, data, flush):
    """A 16-bit output would hide most of the error, so this looks at the sum before it is rounded."""
    for depth in (1, 2, 3, 4, 5, 8, 16, 17, 33, 100):
        a, b = factors(data, depth, dtype)
        left, right = ball(a, flush=flush), ball(b, flush=flush)
        plain, running = left @ right, left.dot(right, running=True)
        bias = (np.abs(plain.near[0]) * np.geomspace(1e-6, 1e3, 24)).clip(max=6e4).astype(dtype)
        biased = running + ball(bias, flush=flush).carried_through(depth)
        for unit in UNITS:
            assert (np.abs(tensor_core(a, b, *unit) - plain.near) <= plain.radius).all(), (depth, unit)
            assert (np.abs(tensor_core(a, b, *unit, bias) - biased.near) <= biased.radius).all(), (depth, unit)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_radius_is_nearly_reached(dtype):
    a, b = factors("one large", 100, dtype)
    product = ball(a) @ ball(b)
    assert (np.abs(tensor_core(a, b, 4, 23) - product.near) / product.radius).max() > 0.9


@pytest.mark.parametrize("dtype", DTYPES)
def test_whole_numbers_stay_exact(dtype):
    a, b = (np.random.default_rng(seed).integers(-40, 41, (4, 4096)).astype(dtype) for seed in (1, 2))
    assert not (ball(a) @ ball(b.T)).radius.any()
    np.testing.assert_array_equal(tensor_core(a, b.T, 4, 23), a.astype(int) @ b.astype(int).T)


@pytest.mark.parametrize("unit", [(8, 24), (16, 25)], ids=["A100", "H100"])
def test_tiny_f16_by_large(unit):
    rng = np.random.default_rng(0)
    a, b = (
        (scale * rng.standard_normal(shape)).astype(np.float16)
        for scale, shape in ((1e-6, (256, 16)), (100, (16, 256)))
    )
    opgold.assert_conforms("matmul", tensor_core(a, b, *unit).astype(np.float16), a, b)
