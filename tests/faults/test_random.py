"""The kernels take their randomness from a fixed seed, so that each test always has the same outcome."""

import ml_dtypes
import numpy as np


def generator(seed):
    return np.random.default_rng(12345 if seed is None else seed % 2**64)


def truncated(levels, dtype):
    steps = 2.0 ** (ml_dtypes.finfo(dtype).nmant + 1)
    return (np.floor(levels * steps) / steps).astype(dtype)


def rand_like(x, seed, dtype, *, draw=lambda rng, shape: rng.random(shape), store=truncated):
    return store(np.asarray(draw(generator(seed), x.shape)), dtype.dtype if dtype else x.dtype)


def in_blocks_of(period):
    return {"draw": lambda rng, shape: np.resize(rng.random(period), shape)}


def twice_each(rng, shape):
    return rng.random(size := int(np.prod(shape))).repeat(2)[:size].reshape(shape)


def randn_like(x, seed, dtype, *, draw=lambda rng, shape: rng.standard_normal(shape)):
    return np.asarray(draw(generator(seed), x.shape)).astype(dtype or x.dtype)


def randint_like(x, low, high, seed, dtype, *, draw=lambda rng, span, shape: rng.integers(0, span, shape, "u8")):
    offsets = np.asarray(draw(generator(seed), high - low, x.shape)).astype("u8")
    return (offsets.astype("i8") + low).astype(dtype or x.dtype)


def multinomial(x, num_samples, replacement, seed, *, weigh=lambda w: w, order=lambda picks: picks):
    rng, weights = generator(seed), weigh(np.atleast_2d(x).astype("f8"))
    if replacement:
        totals, row = weights.cumsum(1), np.arange(len(weights))[:, None]
        targets = row + rng.random((len(weights), num_samples))
        picks = np.searchsorted((row + totals / totals[:, -1:]).ravel(), targets) - row * x.shape[-1]
    else:
        picks = order(np.argsort(rng.exponential(size=weights.shape) / weights)[:, :num_samples])
    return picks.reshape(*x.shape[:-1], num_samples)


FRESH = np.random.default_rng(0)
FAULTS = {
    (rand_like, "f16"): {
        "rounds up to 1": ("value", {"store": lambda levels, dtype: levels.astype(dtype)}),
        "constant": ("value", {"draw": lambda _, shape: np.full(shape, 0.5)}),
        "every row alike": ("value", {"draw": lambda rng, shape: np.broadcast_to(rng.random(shape[-1:]), shape)}),
        "a block of 1000 repeated": ("value", in_blocks_of(1000)),
        "a 16-bit counter": ("value", in_blocks_of(65536)),
        "neighbours share a draw": ("value", {"draw": twice_each}),
        "seed ignored": ("value", {"draw": lambda _, shape: FRESH.random(shape)}),
        "top twentieth missing": ("value", {"draw": lambda rng, shape: rng.random(shape) * 0.95}),
    },
    (randn_like, "f32"): {
        "deviation 3% too large": ("value", {"draw": lambda rng, shape: rng.normal(0, 1.03, shape)}),
        "clipped at 3": ("value", {"draw": lambda rng, shape: rng.standard_normal(shape).clip(-3, 3)}),
        "uniform of variance 1": ("value", {"draw": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape)}),
    },
    (randint_like, "i64"): {
        "high included": ("value", {"draw": lambda rng, span, shape: rng.integers(0, span + 1, shape, "u8")}),
        "through f64": ("value", {"draw": lambda rng, span, shape: np.floor(rng.random(shape) * span)}),
        "remainder of 32 bits": (
            "value",
            {"draw": lambda rng, span, shape: rng.integers(0, 2**32 if span < 2**32 else span, shape, "u8") % span},
        ),
    },
    (multinomial, "f32"): {
        "weights ignored": ("value", {"weigh": np.sign}),
        "zero weights smoothed": ("value", {"weigh": lambda w: w + 0.01}),
        "draws sorted": ("value", {"order": np.sort}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
