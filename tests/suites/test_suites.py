"""A sample of what `make suites` replays."""

import numpy as np
import pytest

from . import onnx_nodes, opinfo
from .replay import Refusal, call, replayed
from .report import Record

pytestmark = pytest.mark.filterwarnings("ignore")


def recorded(outcomes):
    record = Record()
    for outcome in outcomes:
        record.add(outcome)
    assert not record.unlisted, "\n".join(record.unlisted[:20])
    return record.kinds


def test_opinfo(pytestconfig):
    step, agreed, refused = (6, 700, 40) if pytestconfig.option.sample else (1, 5000, 500)
    names = sorted({info.name.rpartition(".")[2] for info in opinfo.shared()})[::step]
    kinds = recorded(opinfo.outcomes(["f32", "i64"], names, most=12))["OpInfo"]
    assert kinds["pass"] > agreed
    assert kinds["both refuse"] > refused


def test_onnx():
    assert recorded(onnx_nodes.outcomes())["ONNX"]["pass"] > 1300


@pytest.mark.parametrize(
    ("arguments", "answer", "kind"),
    [
        ({"dim": 0}, [np.float32([1, 3])], "pass"),
        ({"dim": 0}, [np.float32([1, 3.001])], "value"),
        ({"dim": 0}, [np.float64([1, 3])], "dtype"),
        ({"dim": 1}, [np.float32([1, 3])], "refused"),
        ({"dim": 0}, Refusal("no"), "accepted"),
        ({"dim": 1}, Refusal("no"), "both refuse"),
        ({"reverse": True}, Refusal("no"), "skipped"),
    ],
)
def test_the_replay_tells_outcomes_apart(arguments, answer, kind):
    outcome = replayed(
        "suite", "entry", "case", lambda: call("cumsum", np.float32([1, 2]), **arguments), lambda: answer
    )
    assert outcome.kind == kind
