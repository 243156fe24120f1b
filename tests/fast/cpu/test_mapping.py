"""The CPU's maps and copies agree with NumPy on drawn layouts, in the loops that only large or repeated calls reach."""

import numpy as np
import pytest

import opgold
from opgold.fast.cpu import mapping
from opgold.fast.run import open_device
from opgold.fast.scalar.arithmetic import subtract

CPU = open_device("cpu")
ROW_LENGTHS = 1, 2, 3, 5, 8, 15, 16, 17, 33, 63, 64, 65, 129, 256, 257, 1023, 1030, 2049, 2200
GUARD = 77


@pytest.fixture(autouse=True)
def _always_fused(monkeypatch):
    monkeypatch.setattr(mapping, "FUSED_FROM", 0)
    monkeypatch.setenv("OPGOLD_THREADS", "3")


def drawn_shape(random):
    n = random.choice(ROW_LENGTHS)
    return random.integers(1, 5), random.integers(1, 3 + random.choice([2000, 100_000]) // n), n


def drawn_view(random, shape, dtype, may_repeat):
    """Of a buffer with a margin, whose axes are in any order and any direction."""
    steps = random.choice([1, 1, 1, 1, 1, -1, 2, 3], 3)
    own = [1 if may_repeat and random.random() < 0.25 else n for n in shape]
    order = random.permutation(3) if random.random() < 0.25 else np.arange(3)
    extents = np.array([n * abs(step) + random.integers(2) for n, step in zip(own, steps, strict=True)])
    buffer = np.full(extents.prod() + 64, GUARD, dtype)
    whole = buffer[31:-33].reshape(extents[order]).transpose(np.argsort(order))
    view = whole[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, own))]
    view[...] = random.integers(70, size=own)
    return np.broadcast_to(view, shape) if may_repeat else view, buffer


def assert_holds_only(out, buffer, expected):
    np.testing.assert_array_equal(out, expected)
    out[...] = GUARD
    assert (buffer == GUARD).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128])
def test_a_copy_between_any_layouts(dtype):
    random = np.random.default_rng(1)
    for _ in range(60):
        shape = drawn_shape(random)
        (out, buffer), (x, _) = drawn_view(random, shape, dtype, False), drawn_view(random, shape, dtype, True)
        CPU.copy_into(CPU.upload(out), CPU.upload(x))
        assert_holds_only(out, buffer, x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_map_between_any_layouts(dtype):
    random = np.random.default_rng(2)
    for _ in range(100):
        shape = drawn_shape(random)
        (out, buffer), (a, _), (b, _) = (drawn_view(random, shape, dtype, place > 0) for place in range(3))
        CPU.map_into(CPU.upload(out), subtract, [CPU.upload(a), CPU.upload(b)])
        assert_holds_only(out, buffer, a - b)


@pytest.mark.parametrize(("op", "operands"), [("sin", 1), ("tan", 1), ("remainder", 2), ("floor_divide", 2)])
def test_a_rare_argument_changes_no_bit_of_its_neighbours(op, operands):
    x, *others = 9 * np.random.default_rng(3).standard_normal((operands, 5000), np.float32)
    usual = opgold.evaluate(op, x, *others, backend="cpu")
    x[::97] = np.resize(np.float32([3e30, -7e9, np.inf, np.nan]), 52)
    mixed = opgold.evaluate(op, x, *others, backend="cpu")
    opgold.assert_conforms(op, mixed, x, *others)
    assert np.delete(mixed, np.s_[::97]).tobytes() == np.delete(usual, np.s_[::97]).tobytes()


def test_a_pad_makes_no_copies_that_it_crops():
    for pad, expected in (([2**33, -(2**33)], [1, 1, 1]), ([-(2**33), 2**33 - 1], [3, 3])):
        assert opgold.evaluate("replicate_pad", np.float32([[1, 2, 3]]), pad, backend="cpu").tolist() == [expected]


def test_bands_of_destinations_keep_the_last_line():
    random = np.random.default_rng(5)
    x, src, indices = random.random((2, 37, 700)), random.random((2, 90, 700)), random.integers(37, size=90)
    got = opgold.evaluate("index_copy", x, 1, indices, src, backend="cpu")
    for line, target in enumerate(indices):
        x[:, target] = src[:, line]
    np.testing.assert_array_equal(got, x)


@pytest.mark.parametrize("shape", [(), (0, 3), (20_011,), (3, 49, 103), (4096, 2), (1, 8193, 1)])
@pytest.mark.parametrize("share", [0, 0.0002, 0.5, 1])
def test_true_elements_are_listed_across_chunks_and_from_a_plan(shape, share):
    for x in np.random.default_rng(4).random((4, *shape)):
        x, mask = np.asarray(x), np.asarray(x < share)
        np.testing.assert_array_equal(opgold.evaluate("nonzero", mask, backend="cpu"), np.argwhere(mask), strict=True)
        np.testing.assert_array_equal(opgold.evaluate("masked_select", x, mask, backend="cpu"), x[mask], strict=True)
