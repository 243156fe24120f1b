"""`opgold.watch`."""

import json
from contextlib import nullcontext

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import opgold
from opgold.oracle.reports.report import read_report

aten = torch.ops.aten


class Small(nn.Module):
    """A little of a convolutional network, a transformer and a recurrent one."""

    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.GroupNorm(2, 8)
        )
        self.words = nn.Embedding(10, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", batch_first=True)
        self.lstm = nn.LSTM(8, 8, batch_first=True)
        self.head = nn.Linear(8, 10)

    def forward(self, image, words):
        h = torch.cat([self.image(image).flatten(2).mT, self.words(words)], 1)
        h = F.scaled_dot_product_attention(*[h[:, None]] * 3, is_causal=True)[:, 0]
        h = self.lstm(self.layer(h))[0] if h.dtype == torch.float32 else h
        return F.cross_entropy(self.head(F.layer_norm(h, [8])[:, -1]).float(), words[:, 0])


def model_and_batch(dtype=torch.float32):
    torch.manual_seed(0)
    return Small().to(dtype), (torch.randn(2, 3, 4, 4).to(dtype), torch.randint(10, (2, 3)))


class Faulty(TorchDispatchMode):
    """It stands for a backend that spoils the n-th call of an op."""

    def __init__(self, op, spoil, n=0):
        super().__init__()
        self.op, self.spoil, self.left = op, spoil, n

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if func.overloadpacket is self.op:
            if not self.left:
                self.spoil(tree_leaves(result), args)
            self.left -= 1
        return result


@pytest.mark.parametrize(
    ("dtype", "training", "mode"),
    [
        (torch.float32, True, nullcontext),
        (torch.float32, False, torch.no_grad),
        (torch.float32, False, torch.inference_mode),
        (torch.bfloat16, False, torch.no_grad),
    ],
)
def test_a_model_passes_and_is_not_disturbed(dtype, training, mode):
    model, batch = model_and_batch(dtype)
    with mode():
        expected = model.train(training)(*batch)
        with opgold.watch() as watched:
            got = model(*batch)
    summary = watched.report.summary
    assert watched.report.ok and summary["pass"] == sum(summary.values()) > 10, watched.report
    assert torch.equal(got, expected)


@pytest.mark.parametrize(
    ("op", "position"),
    [
        (aten.convolution, 0), (aten.native_batch_norm, 0), (aten.native_batch_norm, 2), (aten.relu_, 0),
        (aten.native_layer_norm, 1), (aten._scaled_dot_product_flash_attention_for_cpu, 1), (aten.addmm, 0),
        (aten.mkldnn_rnn_layer, 2),
    ],
)  # fmt: skip
def test_an_error_is_found_at_its_call_alone(op, position):
    model, batch = model_and_batch()
    with torch.no_grad(), Faulty(op, lambda results, _: results[position].mul_(1.01)), opgold.watch() as watched:
        model(*batch)
    (case,) = watched.report.new_failures
    assert str(op) in case and "test_watch.py" in case and case in str(watched.report) and not watched.report.ok


def test_the_calls_of_a_mixture_of_experts():
    x, weights, experts = torch.randn(8, 16), torch.randn(3, 16, 16), torch.tensor([0.0, 0, 0, 2, 2, 2, 2, 2])
    with opgold.watch() as watched:
        torch._grouped_mm(x, weights, experts.histc(3, 0, 2).cumsum(0, dtype=torch.int32))
    assert watched.report.summary == {"pass": 3, "fail": 0, "unsupported": 0, "unjudged": 0}


def test_a_call_that_changes_its_input_fails():
    x = torch.ones(3)
    with Faulty(aten.exp, lambda _, args: args[0].zero_()), opgold.watch() as watched:
        x.exp()
    assert [verdict.kind for verdict in watched.report.results[0].failures.values()] == ["overwrite"]


def test_what_is_counted(tmp_path):
    x = torch.rand(4, 6)
    with opgold.watch() as watched:
        torch.empty(3), torch.empty_like(x), x.view(-1)[2:], x.t().unsqueeze_(0), x.detach(), x.split(2), x[0, 0].item()
        for _ in range(3):
            torch.add(x, x, out=torch.empty(0))
        torch.special.bessel_j0(x), x.to_sparse().neg()
        with pytest.raises(RuntimeError):
            x @ x
    report = watched.report
    assert report.summary == {"pass": 3, "fail": 0, "unsupported": 3, "unjudged": 0}
    assert "aten.special_bessel_j0: opgold has no op" in str(report)
    report.write(json=tmp_path / "r.json", html=tmp_path / "r.html", junit=tmp_path / "r.xml")
    assert read_report(tmp_path / "r.json").summary == report.summary
    assert json.loads((tmp_path / "r.json").read_text())["ok"]


def test_a_sample_and_distinct_calls():
    def judged(**options):
        x = torch.rand(4, 4)
        with opgold.watch(**options) as watched:
            for _ in range(20):
                x + 1, x + 2, x.t() + 1
        return watched.report

    assert judged().summary["pass"] == 60
    assert judged(distinct=True).summary["pass"] == 3 and "57 of 60 calls repeat" in str(judged(distinct=True))
    assert 5 < judged(sample=0.25).summary["pass"] == judged(sample=0.25).summary["pass"] < 25
    with pytest.raises(opgold.UsageError, match="share"):
        judged(sample=10)


def test_the_saved_cases_are_the_distinct_calls(tmp_path):
    model, batch = model_and_batch()
    with torch.no_grad(), opgold.watch() as watched:
        model.eval()(*batch), model(*batch)
    watched.save_cases(path := tmp_path / "shapes.yaml")
    lines = path.read_text().splitlines()
    assert len(set(lines)) == len(lines) and not any(line.startswith("#") for line in lines), lines
    assert (
        "- {op: mm, dtype: f32, shapes: {x: [2, 8], other: {shape: [8, 10], layout: transposed}, bias: [10]}}" in lines
    )
    assert opgold.check("reference", ["embedding", "conv2d"], cases=path, depth="quick", jobs=1).ok


@pytest.mark.parametrize("optimizer", [torch.optim.AdamW, torch.optim.SGD])
def test_calls_on_lists_of_tensors(optimizer):
    weights = [nn.Parameter(torch.linspace(-1, 2, n)) for n in (3, 5)]
    for each in weights:
        each.grad = each.detach().cos()
    stepper = optimizer(weights, weight_decay=0.1, foreach=True)
    with opgold.watch() as watched:
        nn.utils.clip_grad_norm_(weights, 1)
        stepper.step()
    assert " 0 fail, 0 unsupported, 0 unjudged" in str(watched.report)
