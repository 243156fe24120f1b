from math import ceil

import numpy as np

import opgold


def length(start, end, step):
    return -((start - end) // step) if all(type(n) is int for n in (start, end, step)) else ceil((end - start) / step)


def by_multiplying(start, step, count, dtype):
    return dtype.type(start) + np.arange(count).astype(dtype) * dtype.type(step)


def by_adding(start, step, count, dtype):
    return np.array([start, *[step] * count], dtype).cumsum(dtype=dtype)[:count]


def through_f64(start, step, count, dtype):
    return by_multiplying(start, step, count, np.dtype("f8")).astype(dtype)


def arange(start, end, step, dtype, *, count=length, fill=by_multiplying):
    implied = np.dtype("f4" if float in map(type, (start, end, step)) else "i8")
    return fill(start, step, count(start, end, step), dtype.dtype if dtype else implied)


FAULTS = {
    (arange, "f32"): {
        "counts in f32": ("value", {"fill": by_adding}),
        "length rounded down": ("shape", {"count": lambda start, end, step: int((end - start) / step)}),
    },
    (arange, "i64"): {"through f64": ("value", {"fill": through_f64})},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_counting_does_not_stall_at_2_to_the_24(evaluate):
    y = evaluate("arange", 2**24 - 100, 2**24 + 101, dtype="f32")
    assert (len(y), y[-1]) == (201, 2**24 + 100)


def test_fifty_million_steps_end_on_their_count():
    y = opgold.evaluate("arange", 1, 50_000_001, dtype="f32", backend="cpu")
    assert (len(y), y[-1]) == (50_000_000, 5e7)
