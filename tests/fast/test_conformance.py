"""Every name on our own backends, at quick depth. `make conformance` runs the standard cases in every dtype."""

import pytest

from opgold.oracle.answer import answer
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan import plan
from opgold.oracle.cases.recipe import work
from opgold.oracle.profiles import load_profile
from opgold.oracle.trial import Trial
from opgold.spec.registry import all_names

SAMPLE = ("f16", "bf16", "f32", "f64", "i8", "u64", "bool", "complex64", "f8e4m3", "i4")


@pytest.mark.parametrize("name", all_names())
def test_op_conforms(name):
    op, profiles = all_names()[name], load_profile("standard")
    backends, statuses = [load_backend("cpu"), load_backend("exact")], []
    for dtype in set(op.cases.dtypes) & set(SAMPLE if name == op.name else ["f32", "i8"]):
        for trial in (Trial(build(recipe), profiles) for recipe in plan(name, dtype, "quick", 0)):
            for backend in backends if trial.call else []:
                if work(trial.call) <= (backend.traits.most_work or work(trial.call)):
                    verdict = trial.verdict(answer(backend, trial.case))
                    assert verdict.status in ("pass", "unjudged"), (backend, trial.case.id, verdict)
                    statuses.append(verdict.status)
    assert statuses.count("unjudged") < 0.05 * len(statuses)
