"""A sample of what `make suites` replays."""

import pytest
import torch
from torch.testing._internal.opinfo.core import SampleInput

from . import onnx_nodes, opinfo, opinfo_gradients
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


def test_opinfo_through_autograd(pytestconfig):
    step, agreed = (5, 120) if pytestconfig.option.sample else (1, 700)
    names = sorted({info.name.rpartition(".")[2] for info in opinfo_gradients.shared()})[::step]
    assert recorded(opinfo_gradients.outcomes(names, most=3))["Autograd"]["pass"] > agreed


@pytest.mark.parametrize(("slope", "kind"), [(2, "pass"), (2 + 1e-12, "value")])
def test_the_replay_tells_a_wrong_gradient_from_a_right_one(slope, kind):
    def doubled(x):
        return x * (slope if type(x) is torch.Tensor else 2)

    sample = SampleInput(torch.ones(3, dtype=torch.double, requires_grad=True))
    assert opinfo_gradients.replayed("entry", "case", doubled, sample).kind == kind


def test_onnx():
    assert recorded(onnx_nodes.outcomes())["ONNX"]["pass"] > 1300


def under_the_importer(own):
    """A function that is `cumsum` when it is traced, and gives another answer on real tensors."""
    return lambda x, dim: own(x) if type(x) is torch.Tensor else torch.cumsum(x, dim)


@pytest.mark.parametrize(
    ("function", "dim", "kind"),
    [
        (torch.cumsum, 0, "pass"),
        (under_the_importer(lambda _: torch.tensor([1, 3.001])), 0, "value"),
        (under_the_importer(lambda x: x.cumsum(0).double()), 0, "dtype"),
        (under_the_importer(lambda x: x.cumsum(0)), 1, "refused"),
        (under_the_importer(lambda x: x.cumsum(1)), 0, "accepted"),
        (torch.cumsum, 1, "both refuse"),
        (torch.special.zeta, 2, "skipped"),
    ],
)
def test_the_replay_tells_outcomes_apart(function, dim, kind):
    assert opinfo.replayed("entry", "case", function, SampleInput(torch.tensor([1.0, 2]), dim)).kind == kind
