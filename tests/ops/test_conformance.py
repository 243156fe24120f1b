"""Every name on our own backends. `make conformance` runs the standard cases in every dtype."""

from collections import Counter

from opgold.oracle.answer import answer
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.cases.plan import plan
from small_cases import sampled_dtypes, trial_of


def test_a_name_conforms(op_name, pytestconfig):
    backends = {name: load_backend(name) for name in ("reference", "exact", "cpu")}
    counts, failures = {name: Counter() for name in backends}, []
    for dtype in sampled_dtypes(op_name, pytestconfig):
        for trial in map(trial_of, plan(op_name, dtype, pytestconfig.option.depth, 0)):
            for name, backend in backends.items() if trial.call else ():
                if trial.work <= (backend.traits.most_work or trial.work):
                    verdict = trial.verdict(answer(backend, trial.case))
                    counts[name][verdict.status] += 1
                    if verdict.status in ("fail", "unsupported"):
                        failures.append(f"{name}: {trial.case.id} {verdict.where} {verdict.detail}")
    assert not failures, "\n".join([f"{len(failures)} failures", *failures[:: len(failures) // 8 + 1]])
    assert all(count["pass"] for count in counts.values()), counts
    assert counts["reference"]["unjudged"] < 0.05 * counts["reference"].total(), counts
