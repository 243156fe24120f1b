"""A process that a backend forks can neither answer nor hold up the run."""

from contextlib import closing

import pytest

from opgold.oracle.cases.case import build
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.running.hosts import Worker

# The parent waits, so whatever the child could say would come first.
FORKING = """
import os, sys
def neg(x):
    if not (child := os.fork()):
        {child}
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == {status}
    return -x
"""


def ask(backend):
    cases = [build(Recipe("neg", "f32", "normal", (Slot("x", (length,)),))) for length in (2, 3, 200_000)]
    with closing(Worker(str(backend), 10, print)) as worker:
        return cases, worker.ask(cases)


def assert_negates(backend):
    for case, answer in zip(*ask(backend), strict=True):
        assert isinstance(answer, list), answer
        assert (answer[0] == -case.arguments()["x"]).all()


@pytest.mark.parametrize(("child", "status"), [("raise ValueError", 1), ("return x", 0), ("sys.exit(7)", 7)])
def test_a_child_that_leaves_the_kernel_ends_there(write, child, status):
    assert_negates(write("kernels.py", FORKING.format(child=child, status=status)))


def test_so_does_one_that_leaves_the_import(write):
    text = "import os\nis_child = not os.fork()\nis_child or os.wait()\ndef neg(x): return x if is_child else -x"
    assert_negates(write("kernels.py", text))


def test_a_pool_of_forked_processes_still_works(write):
    pooled = """
        import multiprocessing, numpy as np
        def neg(x):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return pool.apply(np.negative, [x])
    """
    assert_negates(write("kernels.py", pooled))


def test_a_native_child_that_keeps_the_socket_does_not_hide_a_crash(write):
    lingering = """
        import ctypes, os
        libc = ctypes.PyDLL(None)
        def neg(x):
            libc.fork() or libc.pause()
            os._exit(5)
    """
    _, answers = ask(write("kernels.py", lingering))
    assert [(verdict.kind, verdict.detail) for verdict in answers] == [("crash", "the worker exited with status 5")] * 3
