"""Huge cases at their true size. They take minutes and 18 GB, so only `make huge` runs them."""

import os

import pytest

import opgold

pytestmark = pytest.mark.skipif(not os.environ.get("OPGOLD_TEST_HUGE"), reason="run `make huge`")

SOFTMAX = """
import numpy as np

SUPPORTS = {{"softmax": {{"rank": [2], "attrs": {{"dim": [-1]}}, "finite": True, "empty": False}}}}

def softmax(x, dim):
    y, step = np.empty(x.shape, x.dtype), max(65536 // x.shape[1], 1)
    for row in range(0, len(x), step):
        first = row * x.shape[1] % {wrap} // x.shape[1]
        part = x[first : first + min(step, len(x) - row)].astype(np.float64)
        e = np.exp(part - part.max(dim, keepdims=True))
        y[row : row + step] = e / e.sum(dim, keepdims=True)
    return y
"""


def checked(backend, op, dtype):
    report = opgold.check(backend, op, dtype, depth="quick", huge=True)
    print(report)
    assert "left out" not in str(report)
    return report


def test_a_softmax_whose_offsets_wrap_is_caught(tmp_path):
    (tmp_path / "kernel.py").write_text(SOFTMAX.format(wrap=2**31))
    (verdict,) = checked(tmp_path / "kernel.py", "softmax", "f32").results[0].failures.values()
    assert int(verdict.where.strip("[]").split(",")[0]) >= 2**31 // 1024


def test_its_twin_passes(tmp_path):
    (tmp_path / "kernel.py").write_text(SOFTMAX.format(wrap=2**63))
    assert checked(tmp_path / "kernel.py", "softmax", "f32").ok


@pytest.mark.parametrize("op", ["neg", "softmax", "rms_norm", "cumsum", "sum", "embedding", "linear"])
def test_cpu_passes(op):
    # A scan of a narrower type works on f32 copies, and so takes more memory.
    assert checked("cpu", op, "f32" if op == "cumsum" else "bf16").ok
