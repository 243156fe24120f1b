"""How Python functions are called, and what happens when they misbehave."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import opgold


def check(functions, op, dtype="f32"):
    return opgold.check(functions, ops=[op], dtypes=[dtype], depth="quick")


def kinds(report):
    return {verdict.kind for result in report.results for verdict in result.failures.values()}


def take(x, index, dim):
    grid = list(np.indices(np.shape(index) or (1,)))
    grid[dim] = index
    return np.atleast_1d(x)[tuple(grid)].reshape(index.shape)


@pytest.mark.parametrize(
    "gather",
    [
        take,
        lambda x, dim, index: take(x, index, dim),
        lambda a, b, *, dim: take(a, b, dim),
        lambda *a, **k: take(*a, **k),
    ],
)
def test_any_reasonable_signature_works(gather):
    report = check({"gather": gather}, "gather")
    assert report.ok
    assert not report.summary["unsupported"]


def test_an_unnamed_parameter_makes_only_its_cases_unsupported():
    report = check({"add": lambda x, other: np.asarray(x + other)}, "add")
    assert report.ok
    assert "has no parameter `alpha`; add it" in str(report)


def test_a_missing_function_is_not_a_pass():
    report = check({"exp": np.exp}, "log")
    assert not report.ok
    assert report.summary["pass"] == report.summary["fail"] == 0


@pytest.mark.parametrize(
    ("exp", "kind"),
    [
        (lambda _: None, "missing"),
        (lambda _: "text", "error"),
        (lambda _: {}[0], "error"),
        (lambda _: sys.exit(0), "error"),
        (lambda x: np.exp(x).astype(np.float64), "dtype"),
        (lambda x: np.exp(x).astype(object), "dtype"),
        (lambda x: np.exp(x)[None], "shape"),
        (lambda x: (np.exp(x), x), "shape"),
        (lambda x: (np.exp(x), x.fill(7))[0], "overwrite"),
    ],
)
def test_nonsense_is_a_failure_of_its_kind(exp, kind):
    assert kinds(check({"exp": exp}, "exp")) == {kind}


def test_an_in_place_op_is_judged_by_its_buffer():
    assert check({"exp_": lambda x: np.exp(x, out=x)}, "exp_").ok
    assert "value" in kinds(check({"exp_": lambda x: np.exp(x)}, "exp_"))


def test_a_backend_that_validates_must_refuse_invalid_calls():
    assert check({"gather": take, "VALIDATES": False}, "gather").ok
    lenient = {"gather": lambda x, index, dim: take(x, index % (x.shape or (1,))[dim], dim), "VALIDATES": True}
    assert kinds(check(lenient, "gather")) == {"no-error"}


def test_torch_tensors_arrive_with_their_strides():
    seen = set()

    def exp(x):
        seen.add((x.is_contiguous(), x.storage_offset() > 0))
        return x.float().exp().to(x.dtype)

    assert check({"exp": exp, "ARRAYS": "torch"}, "exp", "bf16").ok
    assert len(seen) == 4


MISBEHAVING = """
import os, signal, sys, time
import numpy as np

def exp(x):
    if x.size > 100 and not os.path.exists("done"):
        open("done", "w").write(str(os.getpid()))
        {}
    return np.exp(x)
"""
CHECK = ["check", "op", "exp", "--backend", "mine.py", "--dtype", "f32", "--depth", "quick"]


@pytest.mark.parametrize(
    ("misdeed", "wanted"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", ["crash"]),
        ("os.fork() and os.abort(); time.sleep(1000)", ["crash"]),
        ("os._exit(0)", ["crash"]),
        ("time.sleep(1000)", ["timeout"]),
        ("input()", ["error"]),
        ("return lambda: 0", ["error"]),
        ("raise ValueError('\\x1b[2J\\nFAKE')", ["error"]),
        ("print('NOISE' * 10**6); os.write(2, b'\\xff' * 10**6)", []),
    ],
)
def test_misbehaviour_costs_at_most_one_case(cli, write, tmp_path, misdeed, wanted):
    write("mine.py", MISBEHAVING.format(misdeed))
    done = cli(*CHECK, "--timeout", 3, "--json", "run.json")
    report = json.loads((tmp_path / "run.json").read_text())
    assert [failure["kind"] for failure in report["failures"]] == wanted
    assert report["summary"]["pass"] > 20
    assert done.returncode == len(wanted)
    assert not any(text in done.stdout + done.stderr for text in ("\x1b", "\nFAKE", "NOISE", "Traceback"))


def test_a_lost_gpu_gets_a_fresh_worker(cli, write):
    lose = "type(sys._getframe(1).f_locals['self']).is_lost = lambda _: True; np.exp = None"
    write("mine.py", MISBEHAVING.format(lose))
    assert " pass, 1 fail, " in cli(*CHECK).stdout


def test_an_op_that_always_hangs_is_given_up(cli, write):
    write("mine.py", "import time\ndef exp(x): time.sleep(1000)")
    done = cli(*CHECK, "--timeout", 0.1)
    assert done.returncode == 1
    assert "not run, after 8 cases of exp in a row timed out" in done.stdout


def test_a_failed_restart_loses_no_result(cli, write):
    write("mine.py", MISBEHAVING.format("os.abort()") + "assert not os.path.exists('done'), 'device is busy'")
    done = cli(*CHECK)
    assert done.returncode == 1
    assert "Abort" in done.stdout
    assert "device is busy" in done.stdout


def test_refusing_invalid_calls_alone_is_not_a_pass():
    def gather(x, index, dim):
        take(x, index, dim)
        raise NotImplementedError

    assert check({"gather": gather, "VALIDATES": True}, "gather").summary["pass"] == 0


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_run_leaves_no_worker(write, tmp_path, how, jobs):
    write("mine.py", MISBEHAVING.format("import ctypes; ctypes.PyDLL(None).sleep(1000)"))  # It keeps the GIL.
    command = [sys.executable, "-m", "opgold", *CHECK, "--dtype", "f64", "--jobs", jobs, "--timeout", "1000"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as parent:
        marker = tmp_path / "done"
        wait_until(lambda: marker.exists() and marker.read_text())
        os.kill(parent.pid, how)
        assert "Traceback" not in parent.communicate(timeout=60)[1]
    # A shell shows both alike. `python -m` dies of an interrupt that passed through `exec`, even one that was caught.
    assert parent.returncode in ((3,) if how == signal.SIGINT else (128 + how, -how))
    wait_until(lambda: not is_running(marker.read_text()))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_library", "No module named 'no_such_library' (mine.py, line 1)"),
        ("def exp(:", "SyntaxError"),
        ("import os; os.abort()", "Abort"),
        ("ARRAYS = 'troch'", "did you mean torch"),
    ],
)
def test_a_backend_that_fails_to_import_gets_its_own_error(cli, write, source, words):
    write("mine.py", source)
    done = cli(*CHECK)
    assert done.returncode == 2
    assert done.stderr.startswith("opgold: cannot load the backend mine.py")
    assert words in done.stderr
