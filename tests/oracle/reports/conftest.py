from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import opgold
from opgold.oracle.judging.verdict import failure
from opgold.oracle.reports.model import Result, Smallest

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


@pytest.fixture(scope="session")
def format1():
    return Path(__file__).parents[2] / "fixtures" / "format1"


@pytest.fixture
def odd():
    """A report with markup and control characters wherever a user's words can reach."""
    verdict = failure("error", ODD_TEXT)
    result = Result(ODD_TEXT, "exp", "f32", True, Counter({"fail": 1, "unsupported": 1}), 0, {"exp/f32/a/1/0": verdict})
    result.unsupported[ODD_TEXT] = 1
    result.smallest = Smallest("exp/f32/a/1/0", ODD_TEXT, verdict)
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
                    result.counts, result.failures, result.smallest = model.counts, model.failures, model.smallest
                elif backend == "second.py" and op % 3 == 0:
                    result.counts = Counter(unsupported=50)
                    result.unsupported[f"there is no function named op{op}; define it to cover these"] = 50
                results.append(result)
    return opgold.Report(failing.settings, results)
