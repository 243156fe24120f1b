"""`opgold sweep`, and both it and `check` on a cluster."""

import json
import os
import signal
import subprocess
import sys
import time

import mpmath
import pytest

from opgold._checks import settings_of
from opgold.oracle.sweeps import blocks, running
from opgold.oracle.sweeps.findings import Findings
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import OpError, UsageError

# Correctly rounded, but for one input.
ONE_WRONG = """
import numpy as np
def sqrt(x):
    y = np.sqrt(x.astype(np.float64)).astype(x.dtype)
    return np.where(x == 3, np.float16(1.75), y)
"""
# It notes each large call, and stalls on the second one that any process makes.
STALLING = """
import os, pathlib, time, numpy as np
def neg(x):
    if x.size > 1 << 20:
        with open("calls", "a") as calls:
            calls.write(".")
        if pathlib.Path("calls").read_text() == "..":
            time.sleep(600)
    return np.where(x == 2, x, -x)
"""
# The first to be called kills the cluster's worker that it runs under: its job's parent.
KILLING = """
import os, signal, numpy as np, psutil
def _kill_worker_once():
    if os.path.exists("armed"):
        os.remove("armed")
        os.kill(psutil.Process().parent().ppid(), signal.SIGKILL)
def exp(x):
    _kill_worker_once()
    return np.exp2(x)
def neg(x):
    _kill_worker_once()
    return np.where(x == 2, x, -x)
"""
# Two blocks, of which the first starts at 2 and the second at -2.
TWO_BLOCKS = ["sweep", "neg", "--dtype", "f32", "--shard", "257/512", "--backend", "kernels.py"]


def swept(op, dtype, backend, **attrs):
    told = {}
    sweep = blocks.Sweep(
        op, dtype_of(dtype), attrs, str(backend), settings_of("standard", "quick", 0, 1, 60).profiles, 60
    )
    blocks.sweep_blocks(sweep, iter([0]), told.__setitem__)
    return told["block"][1]


def test_one_wrong_input_is_found_and_measured(cli, write, tmp_path):
    write("kernels.py", ONE_WRONG)
    done = cli("sweep", "sqrt", "--dtype", "f16", "--backend", "kernels.py", "--json", "out.json")
    found = json.loads((tmp_path / "out.json").read_text())
    assert done.returncode == 1
    assert "value at x = 3.0 (0x4200): got 1.75" in done.stdout
    assert found["summary"] == {"pass": 65535, "fail": 1, "unsupported": 0, "unjudged": 0}
    assert found["worst"]["ulps"] == pytest.approx(float((1.75 - mpmath.sqrt(3)) * 1024), rel=1e-12)
    assert {name: n for name, n in found["histogram"].items() if n} == {"correctly rounded": 65535, "up to 256 ULP": 1}


def test_mpmath_settles_what_float64_sees_as_a_tie(write):
    """silu(x) is just above x/2, which for an odd subnormal is a tie. Half of them round to even the wrong way."""
    path = write("halving.py", "def silu(x): return (x.astype('f8') / 2).astype(x.dtype)")
    upward = """
        import numpy as np
        def silu(x):
            half = x.astype('f8') / 2
            return np.where(abs(half) < 2.0**-126, np.ceil(half * 2.0**133) * 2.0**-133, half).astype(x.dtype)
    """
    to_even, up = swept("silu", "bf16", path), swept("silu", "bf16", write("upward.py", upward))
    assert to_even.close_calls["settled"] >= 256
    assert up.histogram["correctly rounded"] - to_even.histogram["correctly rounded"] == 128


def test_inputs_stay_inside_a_claim(write):
    claimed = """
        SUPPORTS = {"neg": {"rank": [2], "last_axis": {"multiple_of": 24, "max": 4800}, "finite": True}}
        def neg(x):
            assert x.ndim == 2 and x.shape[1] == 4800 and (x - x == 0).all()
            return -x
    """
    assert swept("neg", "f16", write("claimed.py", claimed)).verdicts == {"pass": 63488, "unsupported": 2048}


def test_a_crash_fails_its_block_and_a_missing_op_is_unsupported(write):
    path = write("crashing.py", "import os\ndef exp(x): os.abort()")
    assert swept("exp", "f16", path).first_failure.kind == "crash"
    assert swept("log", "f16", path).verdicts == {"unsupported": 65536}


def test_other_outputs_are_judged_but_not_measured():
    found = swept("isnan", "f16", "numpy")
    assert (found.verdicts, found.histogram, found.worst) == ({"pass": 65536}, {}, None)


@pytest.mark.parametrize(
    ("op", "dtype", "cause"),
    [
        ("softmax", "f16", "one input element"),
        ("rand_like", "f16", "one input element"),
        ("zeros", "f16", "one input element"),
        ("add", "f16", "other is required"),
        ("exp", "f64", "f16, bf16 or f32"),
    ],
)
def test_what_cannot_be_swept_is_refused(op, dtype, cause):
    with pytest.raises((UsageError, OpError), match=cause):
        swept(op, dtype, "numpy")


def test_a_killed_sweep_goes_on_where_it_was(cli, write, tmp_path):
    write("kernels.py", STALLING)
    calls, words = tmp_path / "calls", [*TWO_BLOCKS, "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "opgold", *words], cwd=tmp_path) as run:
        while run.poll() is None and not (calls.exists() and calls.read_text() == ".."):
            time.sleep(0.05)
        os.kill(run.pid, signal.SIGKILL)
    done = cli(*words)
    assert (done.returncode, calls.read_text()) == (1, "...")
    assert "with 1 blocks done" in done.stderr
    assert f"{2 * blocks.BLOCK - 1:,} pass, 1 fail" in done.stdout
    assert not list(tmp_path.glob("*.json"))


def test_a_state_serves_only_its_own_sweep_and_backend(tmp_path):
    path, settings = tmp_path / "state.json", settings_of("standard", "quick", 0, 1, 60)
    path.write_text('{"sweep": "a", "backend": "b", "done": [1], "findings": {"verdicts": {"pass": 1}}}')
    assert running._resumed(path, running.State("a", "b"), settings).done == [1]
    assert running._resumed(path, running.State("a", "changed"), settings).findings == Findings()
    with pytest.raises(UsageError, match="another sweep"):
        running._resumed(path, running.State("other", "b"), settings)
    path.write_text('{"sweep": "a", ')
    with pytest.raises(UsageError, match="cannot resume"):
        running._resumed(path, running.State("a", "b"), settings)


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # Its health routes would take port 8787.
    with LocalCluster(1, threads_per_worker=1, scheduler_kwargs=quiet, **loopback) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize(
    "words",
    [
        ["check", "op", "exp", "--dtype", "f16", "--dtype", "f32", "--depth", "quick", "--backend", "kernels.py"],
        TWO_BLOCKS,
    ],
)
def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(cli, write, tmp_path, scheduler, words):
    write("kernels.py", KILLING)
    local = cli(*words, "--jobs", 1, "--json", "local.json")
    armed = write("armed", "")
    remote = cli(*words, "--scheduler", scheduler, "--json", "remote.json")
    assert not armed.exists()
    assert (remote.returncode, remote.stdout) == (1, local.stdout), remote.stderr
    assert (tmp_path / "remote.json").read_text() == (tmp_path / "local.json").read_text()


def test_a_backend_that_a_worker_cannot_load_is_named(cli, scheduler):
    done = cli("sweep", "exp", "--dtype", "f16", "--backend", "absent.py", "--scheduler", scheduler)
    assert (done.returncode, done.stderr) == (2, "opgold: cannot load the backend absent.py: there is no such file\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--attr", "x=1"], "cannot be set"),
        (["--scheduler", "nonsense://127.0.0.1:1"], "unknown address scheme"),
        (["--scheduler", "tcp://127.0.0.1:1", "--jobs", 2], "--jobs cannot be given"),
    ],
)
def test_bad_flags_get_one_line(cli, words, cause):
    done = cli("sweep", "exp", "--dtype", "f16", *words)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr
