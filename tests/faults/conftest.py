"""Run kernels on the standard cases. OPGOLD_TEST_SEED=1 tries another seed's cases.

A family's file has a table FAULTS. A key is a correct kernel, named after its op, with a dtype and perhaps a profile.
Under it are the wrong kernels, each with the kind of failure that it must cause. A wrong kernel is a function, or a
dict of the steps to replace in its correct twin.
"""

import os
from collections import Counter
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import pytest

import opgold
from opgold.oracle.backends.functions import FunctionBackend
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import Kernel, kernel_among, plan
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.running.answer import answer
from opgold.oracle.running.trial import Trial

SEED = int(os.environ.get("OPGOLD_TEST_SEED", "0"))
HALF = pytest.mark.one_in(2)


class Cases:
    """The cases that `opgold.check` uses for one op and dtype, kept with their intervals."""

    def __init__(self, op, dtype, profile="standard", lacks=()):
        profiles = load_profile(profile)
        self.op, self.dtype, self.seed = op, dtype, SEED
        recipes = plan(op, dtype, "standard", SEED, Kernel(lacks=frozenset(lacks)))
        trials = (Trial(build(recipe), profiles) for recipe in recipes)
        self.trials = sorted((trial for trial in trials if trial.call), key=lambda trial: trial.case.recipe.elements)

    def verdicts(self, kernel):
        backend = FunctionBackend({self.op: kernel})
        return ((trial.case, trial.verdict(answer(backend, trial.case))) for trial in self.trials)

    def assert_catch(self, kernel, kind):
        seen = Counter()
        for case, verdict in self.verdicts(kernel):
            assert verdict.kind != "error", f"{case.id}: {verdict.detail}"
            if verdict.kind == kind:
                return
            seen[verdict.kind or verdict.status] += 1
        pytest.fail(f"no case failed as {kind}: {dict(seen)}")

    def assert_pass(self, kernel):
        verdicts = list(self.verdicts(kernel))
        failures = [f"{case.id} {each.where} {each.detail}" for case, each in verdicts if each.status == "fail"]
        assert not failures, "\n".join([f"{len(failures)} cases failed", *failures[:8]])
        assert sum(each.status == "pass" for _, each in verdicts) > len(verdicts) / 2


# One op's intervals take hundreds of megabytes, so only the latest are kept and the tests are ordered to suit.
_cases = lru_cache(maxsize=1)(Cases)


@pytest.fixture(scope="package", autouse=True)
def _release_cases():
    yield
    _cases.cache_clear()


@pytest.fixture
def cases(request):
    """Parametrized indirectly, with (op, dtype) or (op, dtype, profile)."""
    return _cases(*request.param)


@pytest.fixture(params=["reference", "cpu"])
def evaluate(request):
    return partial(opgold.evaluate, backend=request.param)


def _selection(op, kernel, dtype, profile="standard"):
    """As in `opgold.check`, the kernel's signature narrows the cases."""
    functions = FunctionBackend({op: kernel}).traits.functions
    return op, dtype, profile, tuple(sorted(kernel_among(functions, op, None).lacks))


def _twins(table, share):
    for twin, *where in table:
        label = "-".join([twin.__name__, *where])
        yield pytest.param(_selection(twin.__name__, twin, *where), twin, id=label, marks=share)


def _styles(table, share):
    for (op, dtypes), kernels in table.items():
        for dtype, (name, kernel) in product(dtypes.split(), kernels.items()):
            yield pytest.param(_selection(op, kernel, dtype), kernel, id=f"{op}-{dtype}-{name}", marks=share)


def _faults(table, share):
    for (twin, *where), faults in table.items():
        for name, (kind, wrong) in faults.items():
            kernel = partial(twin, **wrong) if isinstance(wrong, dict) else wrong
            label = "-".join([twin.__name__, *where, name])
            yield pytest.param(_selection(twin.__name__, twin, *where), kernel, kind, id=label, marks=share)


def pytest_generate_tests(metafunc):
    share = getattr(metafunc.module, "SHARE", HALF)  # A file of costly ops has a smaller sample.
    if "twin" in metafunc.fixturenames:
        metafunc.parametrize(("cases", "twin"), list(_twins(metafunc.module.FAULTS, share)), indirect=["cases"])
    if "style" in metafunc.fixturenames:
        metafunc.parametrize(("cases", "style"), list(_styles(metafunc.module.STYLES, share)), indirect=["cases"])
    if "fault" in metafunc.fixturenames:
        metafunc.parametrize(
            ("cases", "fault", "kind"), list(_faults(metafunc.module.FAULTS, share)), indirect=["cases"]
        )


def pytest_collection_modifyitems(items):
    def selection(item):
        return item.callspec.params["cases"] if "cases" in item.fixturenames else ()

    places = [place for place, item in enumerate(items) if item.path.parent == Path(__file__).parent]
    for place, item in zip(places, sorted((items[place] for place in places), key=selection), strict=True):
        items[place] = item
