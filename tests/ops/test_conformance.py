"""Every name on our own backends. `make conformance` runs the standard cases in every dtype."""

from collections import Counter

import pytest

import opgold
from opgold.oracle.backends.invoking import outputs_of
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.cases.plan.planner import plan
from opgold.oracle.running.answer import answer
from peers.fault import is_not_finite
from small_cases import main_dtype, sampled_dtypes, small_recipes, trial_of


@pytest.mark.one_in(4)
def test_a_name_conforms(op_name, pytestconfig):
    backends = {name: load_backend(name) for name in ("reference", "exact", "cpu")}
    counts, failures = {name: Counter() for name in backends}, []
    for dtype in sampled_dtypes(op_name, pytestconfig):
        for trial in map(trial_of, plan(op_name, dtype, pytestconfig.option.depth, 0)):
            for name, backend in backends.items() if trial.call else ():
                if trial.work <= (backend.traits.most_work or trial.work):
                    verdict = trial.verdict(answer(backend, trial.case))
                    # Complex arithmetic on an infinity or a NaN is never judged, whatever the formula.
                    is_open = verdict.status == "unjudged" and "complex" in dtype and is_not_finite(trial.call)
                    counts[name][verdict.status] += not is_open
                    if verdict.status in ("fail", "unsupported"):
                        failures.append(f"{name}: {trial.case.id} {verdict.where} {verdict.detail}")
    assert not failures, "\n".join([f"{len(failures)} failures", *failures[:: len(failures) // 8 + 1]])
    assert all(count["pass"] for count in counts.values()), counts
    assert counts["reference"]["unjudged"] < 0.05 * counts["reference"].total(), counts


@pytest.mark.one_in(4)
def test_a_repeated_call_is_right_on_new_data(op):
    """From its third time, a call on `cpu` runs from a plan."""
    cpu, recipes = load_backend("cpu"), small_recipes(op.name, main_dtype(op.name))
    trials = [trial for trial in map(trial_of, recipes[:: len(recipes) // 10 + 1]) if trial.call]
    for trial in trials:
        other = trial.redrawn()
        for run in (trial, trial, other, other):
            given = run.case.arguments()
            given |= {name: given[name].copy() for name in run.call.targets.values()}
            got = outputs_of(opgold.evaluate(op.name, backend="cpu", **given))
        assert other.verdict(got).status != "fail", other.case.id
        if not op.judge:
            assert [y.tobytes() for y in got] == [y.tobytes() for y in answer(cpu, other.case)], other.case.id
