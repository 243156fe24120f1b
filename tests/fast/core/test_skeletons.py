"""The device interface, on the CPU and on a GPU if there is one. The CUDA tests run it on the simulator too."""

import os

import numpy as np
import pytest

from opgold.fast.algorithms import scans
from opgold.fast.core.arguments import Stored
from opgold.fast.run import open_device
from opgold.fast.scalar.arithmetic import add, multiply
from opgold.fast.scalar.primitives import like, scalar
from opgold.oracle.backends.loading import default_backends
from opgold.spec.dtypes import BOOL, DTYPES, F16, F32

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
random = np.random.default_rng(0)


@pytest.fixture(params=["cuda"] if SIMULATED else [name for name in ("cpu", "cuda") if name in default_backends()])
def device(request):
    return open_device(request.param)


@scalar
def correlate(at, out, x, weight, bias, step, settings):
    row, i = at
    negated, factor, _, seed = settings
    total = like(x[0, 0], 0) if bias is None else bias[row]
    for k in range(len(weight)):
        total += x[row, i * step + k] * weight[k]
    out[at] = (-total if negated else total) * like(total, factor) + like(total, seed >> np.uint64(63))


@pytest.mark.parametrize("biased", [False, True])
def test_each_takes_any_layout_and_argument(device, biased):
    x, weight = random.integers(-4, 5, (5, 23)).astype("f2")[:, ::-1], np.array([1, -2, 3], "f4")
    bias, out = np.arange(5, dtype="f4"), device.empty((11, 5), F16).swapaxes(0, 1)
    inputs = device.upload(x), device.upload(weight), device.upload(bias) if biased else None
    device.each(correlate, out.shape, [out], *inputs, 2, (True, np.float32(0.5), 1j, np.uint64(2**63)))
    sums = np.lib.stride_tricks.sliding_window_view(x, 3, 1)[:, ::2] @ weight + biased * bias[:, None]
    np.testing.assert_array_equal(device.download(out), 1 - sums / 2)


@scalar
def unpack(i, out, packed):
    out[i] = (packed[i >> 1] >> 4 * (i & 1)) & 15


def test_each_reads_stored_bytes(device):
    out = device.empty((4,), DTYPES["u8"])
    device.each(unpack, 4, [Stored(out)], Stored(device.upload(np.array([0x21, 0xF3], "u1"))))
    assert device.download(out).tolist() == [1, 2, 3, 15]


@scalar
def first_largest(a, b):
    return b if b[0] > a[0] else a


def test_scans_and_folds_cross_chunks(device, monkeypatch):
    monkeypatch.setattr(device, "chunk", 4)
    x = random.integers(-99, 99, (2, device.chunk**2 + 3, 2)).astype("i1")
    np.testing.assert_array_equal(device.download(scans.scan(device, add, device.upload(x), 1)), x.cumsum(1))
    values, _ = scans.scan(device, first_largest, device.upload(x), 1, indexed=True)
    np.testing.assert_array_equal(device.download(values), np.maximum.accumulate(x, 1))
    _, places = scans.fold(device, first_largest, device.upload(x), (1, 2), indexed=True)
    np.testing.assert_array_equal(device.download(places).ravel(), x.reshape(2, -1).argmax(1))
    assert device.download(scans.fold(device, multiply, device.empty((2, 0), F32), (1,), empty=1)).tolist() == [[1]] * 2


def test_argsort_is_stable(device):
    keys = random.choice([-(2**63), -1, 0, 2**63 - 1], (2, 19))
    np.testing.assert_array_equal(device.download(device.argsort(device.upload(keys))), keys.argsort(kind="stable"))


def test_scatter_keeps_the_last(device):
    out, index = device.full((1, 4, 1), -1, F16), device.upload(np.array([2, 0, 2], "i4").reshape(1, 3, 1))
    device.scatter_into(out, index, device.reshape(device.arange(3), (1, 3, 1)))
    assert device.download(out).ravel().tolist() == [1, -1, 2, -1]


@scalar
def mixed(keep, a, b, low, high, whole):
    return low <= (a if keep else b) + whole <= high


def test_map_mixes_register_types(device):
    keep, a, whole = random.random(70) < 0.5, random.integers(9, size=70).astype("f4"), np.arange(70, dtype="i1") % 3
    numbers = [device.constant(value, F32) for value in (4.5, 3, 6)]
    got = device.map(mixed, device.upload(keep), device.upload(a), *numbers, device.upload(whole), dtype=BOOL)
    np.testing.assert_array_equal(device.download(got), abs(np.where(keep, a, 4.5) + whole - 4.5) <= 1.5)


def test_views_agree_with_numpy(device):
    array = np.arange(60, dtype="f4").reshape(3, 4, 5)
    x = device.upload(array)
    pairs = [
        (x.flip(0, -1), array[::-1, :, ::-1]),
        (x.sliced(2, -2, None, -2), array[..., -2::-2]),
        (x.select(1, -1).unsqueeze(-1), array[:, -1, :, None]),
        (x.moveaxis(0, -1), np.moveaxis(array, 0, -1)),
        (x.diagonal(-1, 2, 0), array.diagonal(-1, 2, 0)),
        (x.diagonal(9, 0, 1), array.diagonal(9, 0, 1)),
        (x.windows(2, 2, 2, 2), np.lib.stride_tricks.sliding_window_view(array, 3, 2)[:, :, ::2, ::2]),
    ]
    for view, wanted in pairs:
        np.testing.assert_array_equal(device.download(device.map(add, view, view)), 2 * wanted, strict=True)


@scalar
def count_up(_, out, x):
    for i in range(1, len(out)):
        out[i] = x[i - 1] + 1


def test_an_output_of_each_may_be_an_input(device):
    x = device.full((99,), 0, F32)
    device.each(count_up, 1, [x], x)
    assert device.download(x).tolist() == list(range(99))
