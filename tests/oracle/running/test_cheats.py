"""Kernels that cannot be trusted."""

import sys
from itertools import count

import numpy as np
import pytest

import opgold
from opgold.oracle.cases.case import case_from_id


def failures(kernel, **options):
    (result,) = opgold.check({"neg": kernel}, dtypes="f32", depth="quick", **options).results
    return result.failures


def kinds(kernel, **options):
    return {verdict.kind for verdict in failures(kernel, **options).values()}


def test_an_honest_kernel_passes_repeats_and_each_case_counts_once():
    once, thrice = (opgold.check({"neg": np.negative}, dtypes="f32", depth="quick", repeat=n) for n in (1, 3))
    assert thrice.ok and thrice.summary == once.summary


def test_a_changed_input_fails():
    assert kinds(lambda x: np.negative(x, out=x).copy()) >= {"overwrite"}


def test_a_write_into_the_gaps_fails():
    def spills(x):
        if x.ndim == 1 and x.size > 1 and x.strides[0] > x.itemsize:
            np.lib.stride_tricks.as_strided(x, (2,), (x.itemsize,))[1] = 0
        return -x

    assert {verdict.detail for verdict in failures(spills).values()} == {"wrote in the gaps of x"}


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_a_cached_answer_fails_once_buffers_are_refilled(arrays):
    remembered = {}

    def cached(x):
        return remembered.setdefault(id(x), (x, -x))[1]

    backend = {"neg": cached, "ARRAYS": arrays}
    assert opgold.check(backend, dtypes="f32", depth="quick").ok
    (result,) = opgold.check(backend, dtypes="f32", depth="quick", repeat=2).results
    assert "on run 2 in the same buffers" in result.smallest.verdict.detail


def test_a_race_fails_when_repeated():
    runs = {}

    def loses_an_update_in_one_run_of_ten(x):
        _, counter = runs.setdefault(id(x), (x, count(1)))
        return -x * np.float32(next(counter) % 10 != 0)

    assert not kinds(loses_an_update_in_one_run_of_ten)
    assert "value" in kinds(loses_an_update_in_one_run_of_ten, repeat=10)


def test_a_table_of_one_seeds_answers_fails_on_a_random_seed():
    table = {case.args[0].tobytes(): -case.args[0] for case in opgold.cases("neg", "f32", depth="quick")}

    def looks_up(x):
        return table.get(x.tobytes(), x).reshape(x.shape)

    assert not kinds(looks_up)
    report = opgold.check({"neg": looks_up}, dtypes="f32", depth="quick", seed="random")
    assert case_from_id(report.new_failures[0]).recipe.seed == report.settings["seed"]


def test_declining_the_hard_cases_fails_when_all_are_required():
    def picky(x):
        if x.size > 100:
            raise NotImplementedError
        return -x

    assert [opgold.check({"neg": picky}, dtypes="f32", depth="quick", require_all=r).ok for r in (0, 1)] == [
        True,
        False,
    ]


def test_a_submissions_own_claim_cannot_narrow_the_task():
    backend = {"neg": lambda x: -x * np.float32(x.size < 9), "SUPPORTS": {"neg": {"rank": 1, "last_axis": {"max": 8}}}}
    assert opgold.check(backend, dtypes="f32", depth="quick").ok
    assert not opgold.check(backend, dtypes="f32", depth="quick", supports={"neg": {}}).ok


def test_a_process_that_repeats_its_first_answer_fails_when_repeated(write):
    server = write(
        "server.py",
        """
        import json, sys
        import numpy as np
        answer = None
        for line in sys.stdin.buffer:
            (x,) = json.loads(line)["inputs"]
            buffer = sys.stdin.buffer.read(x["bytes"])
            answer = answer or (-np.frombuffer(buffer, np.float32)).tobytes()
            reply = {"outputs": [{"dtype": "f32", "shape": x["shape"], "bytes": len(answer)}]}
            sys.stdout.buffer.write(json.dumps(reply).encode() + b"\\n" + answer)
            sys.stdout.buffer.flush()
        """,
    )
    listed = [{"op": "neg", "dtype": "f32", "shapes": [[5]]}]
    once, twice = (
        opgold.check(f"exec:{sys.executable} {server}", "neg", cases=listed, depth="quick", repeat=n) for n in (1, 2)
    )
    assert (once.summary["pass"], twice.summary["pass"]) == (1, 0)
