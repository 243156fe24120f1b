"""Every rule's verdict on every result of a trial."""

from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import opgold
from opgold.oracle.judging.judge import Judgement
from opgold.oracle.judging.suggestions import Suggestion

from .problems import BY_NAME
from .trials import Label, trial

OPGOLD, INTERVALS_ALONE = "opgold", "opgold, intervals alone"
PROFILES = {OPGOLD: "standard", INTERVALS_ALONE: Path(__file__).with_name("intervals-alone.yaml")}


class Score(NamedTuple):
    label: Label
    name: str
    faulty: bool
    verdicts: dict  # By rule: pass, fail or unjudged.


# A failure's message would try looser profiles, which takes far longer than the verdict.
@patch.object(Judgement, "accepted_by", lambda _: Suggestion())
@patch("opgold._calls.findings", lambda *_: ("", ""))
def verdict(expectation, outputs):
    try:
        expectation.assert_conforms(outputs if len(outputs) > 1 else outputs[0])
    except opgold.UnjudgedError:
        return "unjudged"
    except opgold.ConformanceError:
        return "fail"
    return "pass"


def _by_opgold(label, made, profile):
    op, args, kwargs = BY_NAME[label.problem].call(made.inputs)
    expectation = opgold.expect(op, *args, profile=profile, **kwargs)
    distinct = {id(outputs): outputs for outputs in made.outputs.values()}
    verdicts = {key: verdict(expectation, outputs) for key, outputs in distinct.items()}
    return {name: verdicts[id(outputs)] for name, outputs in made.outputs.items()}


def scores(label, seed, cache, profiles):
    made = trial(label, seed, cache)
    if not made.outputs:
        return []
    by_rule = {rule: _by_opgold(label, made, profile) for rule, profile in profiles.items()}
    for rule, passes in [("`assert_close`", made.close), ("Twice plain PyTorch", made.within_twice)]:
        by_rule[rule] = {name: "pass" if passed else "fail" for name, passed in passes.items()}
    return [
        Score(label, name, name in made.faulty, {rule: verdicts[name] for rule, verdicts in by_rule.items()})
        for name in made.outputs
    ]
