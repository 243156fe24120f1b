"""What happens when a backend misbehaves in its worker process."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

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
