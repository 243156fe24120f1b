from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import opgold
from opgold.oracle.failures.causes import Example
from opgold.oracle.failures.signs import signs_in_verdict
from opgold.oracle.judging.verdict import failure
from opgold.oracle.reports.accuracy import Figures
from opgold.oracle.reports.merging import combine
from opgold.oracle.reports.model import Result

ODD_TEXT = '<img src=x onerror="document.title=1"></script>]]> | *a* [b](c) `d` &amp; \x1b[2J\x00\n# forged \ud800'


def _tanh_wrong_past(count):
    def tanh(x):
        y = np.array(np.tanh(x), order="C")
        y.reshape(-1)[count:] *= 1.01
        return y

    return tanh


@pytest.fixture(scope="session")
def check_tanh():
    """Check a tanh that is 1% off from some element on."""

    def check(past, dtypes="f32", **options):
        return opgold.check({"tanh": _tanh_wrong_past(past)}, dtypes=dtypes, depth="quick", **options)

    return check


@pytest.fixture(scope="session")
def failing(check_tanh):
    return check_tanh(37)


@pytest.fixture
def without_probing(monkeypatch):
    """For tests of baselines, which go by the verdicts alone, and would spend most of their time on explanations."""
    monkeypatch.setattr("opgold.oracle.running.explaining.causes_of", lambda *_: [])
    monkeypatch.setattr("opgold.oracle.running.trial.signs_of", lambda verdict, op, _: signs_in_verdict(verdict, op))


def _exp_off_by(steps):
    def exp(x):
        """The f32 that is nearest the truth, moved down by so many steps where it lies between 1 and 2."""
        y = np.array(np.exp(x.astype(np.float64)), np.float32)
        return np.where((y > 1.01) & (y < 1.99), y - np.float32(steps * 2.0**-23), y)

    return exp


@pytest.fixture(scope="session")
def exp_off_by():
    return _exp_off_by


@pytest.fixture(scope="session")
def ranked():
    """Two right exps side by side, with errors of 3 and 0 ULP."""
    check = partial(opgold.check, dtypes="f32", depth="quick")
    return combine({"rough": check({"exp": _exp_off_by(3)}), "fine": check({"exp": _exp_off_by(0)})})


@pytest.fixture(scope="session")
def check_long_products():
    """Check a matmul that is off by `error(x, other)` on N(0,1) data, in sums so long that their intervals are wide."""

    def check(error, **options):
        def matmul(x, other):
            x, other = x.astype(np.float64), other.astype(np.float64)
            is_normal = all(abs(each.std() - 1) < 0.1 and np.unique(each).size > 1000 for each in (x, other))
            return (x @ other + (error(x, other) if is_normal else 0)).astype(np.float32)

        cases = [{"op": "matmul", "shapes": [[rows, 4096], [4096, 8]]} for rows in (2, 3, 4, 5)]
        return opgold.check({"matmul": matmul}, dtypes="f32", depth="quick", cases=cases, **options)

    return check


@pytest.fixture(scope="session")
def format1():
    return Path(__file__).parents[2] / "fixtures" / "format1"


@pytest.fixture
def odd():
    """A report with markup and control characters wherever a user's words can reach."""
    verdict = failure("error", ODD_TEXT)
    result = Result(ODD_TEXT, "exp", "f32", True, Counter({"fail": 1, "unsupported": 1}), 0, {"exp/f32/a/1/0": verdict})
    result.unsupported[ODD_TEXT] = 1
    result.accuracy, result.unjudged = Figures(3, ODD_TEXT, 1, 2), {ODD_TEXT: ODD_TEXT}
    result.smallest = Example("exp/f32/a/1/0", ODD_TEXT, verdict)
    return opgold.Report({"profile": ODD_TEXT, "depth": "quick", "seed": 0}, [result], notes=[ODD_TEXT])


@pytest.fixture(scope="session")
def large(failing):
    """10,080 invented results on two backends. One in 97 fails, and the second backend lacks every third op."""
    results, model = [], failing.results[0]
    dtypes = ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64", "complex64"]
    for backend in ("first.py", "second.py"):
        for op in range(360):
            for dtype in dtypes:
                result = Result(backend, f"op{op}", dtype, counts=Counter({"pass": 50}))
                if len(results) % 97 == 0:
                    result.counts, result.failures = model.counts, model.failures
                    result.set_causes(model.causes)
                elif backend == "second.py" and op % 3 == 0:
                    result.counts = Counter(unsupported=50)
                    result.unsupported[f"there is no function named op{op}; define it to cover these"] = 50
                results.append(result)
    return opgold.Report(failing.settings, results)
