import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opgold
from opgold.fast.run import open_device

LARGE = np.random.default_rng(0).standard_normal((2, 4, 300, 512), np.float32)
# Rows that start anywhere in a cache line, with special values in their heads, middles and tails.
RAGGED = np.random.default_rng(1).standard_normal((1100, 1003), np.float32)[:, :1001]
RAGGED[np.arange(2, 1100, 3), np.arange(366) * 41 % 1001] = np.resize([np.nan, np.inf, -np.inf, 200, -np.nan], 366)
CALLS = [
    ("add", [LARGE, LARGE[0, :, :1]], {}),
    ("softmax", [LARGE], {}),
    ("softmax", [LARGE], {"dim": 2}),
    ("softmax", [RAGGED], {}),
    ("log_softmax", [RAGGED], {}),
    ("layer_norm", [RAGGED], {"weight": RAGGED[0], "bias": RAGGED[1]}),
    ("rms_norm", [RAGGED], {"weight": RAGGED[0]}),
    ("sum", [np.rint(LARGE)], {}),
    ("mean", [np.resize(np.rint(LARGE), (2, 2**22 + 77))], {"dims": [1]}),
    ("topk", [LARGE, 5], {}),
    ("scaled_dot_product_attention", [LARGE[..., :40]] * 3, {"is_causal": True}),
]


@pytest.mark.parametrize(("op", "args", "kwargs"), CALLS, ids=[call[0] for call in CALLS])
def test_threads_change_no_bit(monkeypatch, op, args, kwargs):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OPGOLD_THREADS", threads)
        results.append(opgold.evaluate(op, *args, backend="cpu", **kwargs))
    np.testing.assert_equal(*results)
    opgold.assert_conforms(op, results[1], *args, **kwargs)


def test_concurrent_callers():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: opgold.evaluate("softmax", LARGE, backend="cpu"), range(8)))
    assert all(np.array_equal(results[0], result) for result in results)


def test_a_long_sum_does_not_stall():
    assert opgold.evaluate("sum", np.broadcast_to(np.float32(1), 2**25 + 4), backend="cpu") == 2**25 + 4


@pytest.mark.parametrize("op", ["exp", "softmax", "sum"])
def test_views_that_the_cases_lack(op):
    unaligned = np.frombuffer(b"\0" + LARGE[0, 0, 0].tobytes(), np.float32, offset=1)
    for x in (LARGE[0, 0, :20, :30][::-1, ::-2], unaligned, LARGE[0, 0, 0].astype(">f4")):
        opgold.assert_conforms(op, opgold.evaluate(op, x, backend="cpu"), x)


def test_a_view_stays_a_view():
    assert np.shares_memory(opgold.evaluate("transpose", LARGE, 0, 1, backend="cpu"), LARGE)
    assert not np.shares_memory(opgold.evaluate("cast", LARGE, "f32", force_copy=True, backend="cpu"), LARGE)


@given(
    st.permutations(range(4)), st.integers(1, 2), st.sampled_from([(-1,), (2, -1), (-1, 2), (2, 1, -1, 3), (6, 4, -1)])
)
def test_reshaping_agrees_with_numpy(order, step, shape):
    device, array = open_device("cpu"), np.arange(96.0).reshape(2, 3, 4, 4)[..., ::step].transpose(order)
    wanted = array.reshape(shape)
    got = device.download(device.reshape(device.upload(array), wanted.shape))
    np.testing.assert_array_equal(got, wanted)
    assert np.shares_memory(got, array) == np.shares_memory(wanted, array)


def run_python(code, **environment):
    subprocess.run([sys.executable, "-c", code], env={**os.environ, **environment}, check=True, timeout=600)


def test_threads_may_make_their_first_calls_at_once():
    """Each then makes the same tables. The allocators are told to overwrite any that are freed while still in use."""
    run_python(
        "import concurrent.futures, threading, numpy, opgold\n"
        "x, barrier = numpy.random.default_rng(0).random((40, 600), 'f4'), threading.Barrier(6)\n"
        "def run(_):\n"
        "    barrier.wait()\n"
        "    for _ in range(10):\n"
        "        assert (opgold.evaluate('amax', x, [0], backend='cpu') == x.max(0)).all()\n"
        "opgold.evaluate('neg', x, backend='cpu')\n"
        "list(concurrent.futures.ThreadPoolExecutor(6).map(run, range(6)))",
        PYTHONMALLOC="debug",
        MALLOC_PERTURB_="85",
    )


def test_kernels_work_after_a_fork():
    run_python(
        "import os, numpy, opgold\n"
        "run = lambda: opgold.evaluate('exp', numpy.zeros(1 << 21, 'f4'), backend='cpu').all()\n"
        "run()\n"
        "if not os.fork(): os._exit(not run())\n"
        "assert os.wait()[1] == 0"
    )


def test_a_cpu_without_vector_extensions():
    run_python(
        "import numpy, opgold\n"
        "assert opgold.check('cpu', ['tanh', 'scaled_dot_product_attention'], ['f16'], depth='quick').ok\n"
        "x, weight = (numpy.random.default_rng(0).random(shape, 'f4') for shape in ((2, 5, 999), (7, 5, 3)))\n"
        "y = opgold.evaluate('conv1d', x, weight, stride=2, backend='cpu')\n"
        "opgold.assert_conforms('conv1d', y, x, weight, stride=2)\n"
        "x, codes = x[0, :, :96], numpy.arange(99 * 96).reshape(99, 96) % 13\n"
        "data = opgold.evaluate('quantize_to_scheme', codes.astype('f4'), scheme='q4_0')\n"
        "y = opgold.evaluate('qlinear_woq', x, data, scheme='q4_0', backend='cpu')\n"
        "opgold.assert_conforms('qlinear_woq', y, x, data, scheme='q4_0')\n"
        "x, other = numpy.random.default_rng(1).standard_normal((2, 601, 701), 'f4')\n"
        "operands = 999 * x.T, other.T[::-1]\n"
        "assert (opgold.evaluate('fmod', *operands, backend='cpu') == numpy.fmod(*operands)).all()",
        NUMBA_CPU_NAME="generic",
    )


def test_nowhere_to_cache():
    """Permissions would not stop root, so making a folder fails as it does on a read-only install."""
    run_python(
        "import os, numpy, opgold\n"
        "from opgold.fast.core.disk import cache_folder\n"
        "def refuse(*_, **__): raise PermissionError\n"
        "os.mkdir = os.open = refuse\n"
        "assert cache_folder() is None and opgold.evaluate('exp', numpy.zeros(1), backend='cpu') == 1"
    )


def test_one_thread_starts_no_other():
    run_python(
        "import threading, numpy, opgold\n"
        "opgold.evaluate('exp', numpy.zeros(1 << 21, 'f4'), backend='cpu')\n"
        "assert threading.active_count() == 1",
        OPGOLD_THREADS="1",
    )


def test_attention_holds_no_matrix_of_scores():
    x = LARGE.reshape(1, 1, -1, 256)[..., :8]
    run = partial(opgold.evaluate, "scaled_dot_product_attention", x, x, x, is_causal=True, backend="cpu")
    run()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.shape[2] ** 2 // 8
