"""A run of many ops judges in several processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from opgold._checks import selection_of
from opgold.oracle.running.scheduling import PAIRS_FOR_PROCESSES

OPS = ["maximum", "mul", "exp"]
WORDS = ["check", "op", *OPS, "--depth", "quick", "--shard", "1/8", "--backend", "kernels.py"]

STALLING = """
import os, pathlib, time
pathlib.Path(f"{os.getpid()}-{os.getppid()}.pids").touch()
def maximum(x, other): time.sleep(600)
"""


def test_processes_give_what_one_thread_gives(cli, write, tmp_path):
    assert len(selection_of(OPS, None)) >= PAIRS_FOR_PROCESSES["quick"]
    write("kernels.py", "import numpy as np\nmaximum, exp = np.maximum, np.exp2")
    one, two = (cli(*WORDS, "--jobs", jobs, "--json", f"{jobs}.json") for jobs in (1, 2))
    assert (two.returncode, two.stdout, two.stderr) == (1, one.stdout, "")
    assert json.loads((tmp_path / "2.json").read_text()) == json.loads((tmp_path / "1.json").read_text())


def test_a_backend_that_cannot_load_is_named_once(cli):
    done = cli(*WORDS, "--jobs", 2)
    assert (done.returncode, done.stderr) == (2, "opgold: cannot load the backend kernels.py: there is no such file\n")


def test_a_job_that_dies_ends_the_run_with_one_line(cli, write):
    write("kernels.py", "import os, signal\nJOB = os.getppid()\ndef maximum(x, other): os.kill(JOB, signal.SIGKILL)")
    done = cli(*WORDS, "--jobs", 2)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("opgold: a judging process was killed")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_run(write, tmp_path, sent):
    write("kernels.py", STALLING)
    command = [sys.executable, "-m", "opgold", *WORDS, "--jobs", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        try:
            wait_until(lambda: len(list(tmp_path.glob("*.pids"))) == 2)
        finally:
            os.killpg(run.pid, sent)
        assert run.communicate(timeout=120)[1].strip() == ""
    assert run.returncode in ((3,) if sent == signal.SIGINT else (128 + sent, -sent))
    workers_and_jobs = {int(pid) for path in tmp_path.glob("*.pids") for pid in path.stem.split("-")}
    assert len(workers_and_jobs) == 4
    wait_until(lambda: not any(map(is_running, workers_and_jobs)))
