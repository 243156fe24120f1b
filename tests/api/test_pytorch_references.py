"""Plain PyTorch as the reference. PyTorch's own eager result is the right kernel, and a scaled one the wrong one."""

import copy
import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

import opgold
from opgold import Program, Tensor


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + sum(shape))).to(dtype)


def rms_norm(x, weight, eps=1e-6):
    dtype = x.dtype
    x = x.to(torch.float32)
    return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps)).to(dtype)


def written_in_parts(x):
    y = torch.empty_like(x)
    head = y[:, :3]
    y[:, :3] = x[:, 3:6].exp()
    y[:, 3:] = 1
    y[1].mul_(2)
    y[:, ::2] += 0.5
    y.diagonal().neg_()
    y.t()[4].add_(x[:, 0])
    y.chunk(2, 1)[1].sigmoid_()
    y[x > 1] = 7
    return head, y.unsqueeze_(0)


def attention(x):
    q, k, v = (each.view(4, 2, 4).transpose(0, 1) for each in (x, x.flip(0), x.cos()))
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    hidden = torch.triu(torch.ones(4, 4, dtype=torch.bool, device=x.device), 1)
    weights = scores.masked_fill(hidden, torch.finfo(x.dtype).min).softmax(-1)
    return (weights @ v).transpose(0, 1).contiguous().view(4, 8)


def rotated(x):
    turns = torch.outer(torch.arange(4.0), 1 / 100 ** (torch.arange(0, 8, 2).float() / 8))
    pairs = torch.view_as_complex(x.float().reshape(4, 4, 2))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(turns), turns)).flatten(1).type_as(x)


def both_kinds(x):
    y = torch.tanh(x.silu()).sum(dims=[0], keepdim=True).softmax()
    return F.relu(y.cast("f32").add_(1)) + Tensor.concat([x[:2], x[2:]]).rms_norm()


TABLE = normal(8)
FUNCTIONS = {
    "rms_norm": lambda x: rms_norm(x, x[0]),
    "written_in_parts": written_in_parts,
    "attention": attention,
    "rotated": rotated,
    "built_in": torch.sigmoid,
    "functional": F.gelu,
    "methods": lambda x: x.float().view(2, -1).T.max(0).values.type_as(x),
    "numbers_first": lambda x: (1 - x) * 2**x + 1 / (x * x + 1) + torch.where(x > 0, 1.0, x),
    "closure": lambda x: x * torch.sigmoid(TABLE) * TABLE.sum().item(),
    "nested": lambda x: {"pair": (x.exp(), None, [x.var(1), x.std(unbiased=False)]), "last": x.amax()},
    "windows": lambda x: x[None].unfold(2, 3, 2).sum(-1),
    "strided": lambda x: (x.t() * 2).as_strided((3, 3), (1, 5), 2) + (x.t() * 2).t().view(-1)[:3],
    "decomposed": lambda x: torch.lerp(x, x.roll(1, 0), 0.25) + F.normalize(x) + F.tanhshrink(x),
    "into": lambda x: torch.add(x, x.sin(), alpha=2, out=torch.empty(4, 8)),
    "smoothed": lambda x: F.cross_entropy(x, torch.tensor([1, 0, -100, 7]), label_smoothing=0.1),
    "fused_attention": lambda x: F.scaled_dot_product_attention(*[x.view(1, 2, 4, 4)] * 3, is_causal=True, scale=0.3),
    "top": lambda x: x.softmax(-1).topk(3),
    "routed": lambda x: torch.zeros_like(x).scatter(1, torch.arange(8).view(4, 2), x.exp()),
    "scan": lambda x: torch.logcumsumexp(x, 1),
    "sorted": lambda x: x.sort(-1, descending=True).values.cumsum(-1),
}


def scaled(result, factor=1.02):
    return tree_map_only(torch.Tensor, lambda y: y * factor if y.is_floating_point() else y, result)


def assert_judged(reference, got, *args, **kwargs):
    opgold.assert_conforms(reference, got, *args, **kwargs)
    with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
        opgold.assert_conforms(reference, scaled(got), *args, **kwargs)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_a_reference(name):
    x = normal(4, 8)
    assert_judged(FUNCTIONS[name], FUNCTIONS[name](x), x)


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.x = nn.Parameter(normal(8))
        self.register_buffer("calls", torch.ones(()))
        self.table = None

    def forward(self, x, *, shift=0.0):
        self.calls += 1
        if self.table is None:
            self.table = torch.arange(8).cos()
        return x * self.x * self.table + self.calls + shift


def convolutional():
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding="same"), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.ConvTranspose2d(4, 4, 2, 2), nn.GroupNorm(2, 4), nn.Upsample(scale_factor=1.5, mode="bilinear"),
        nn.InstanceNorm2d(4), nn.AdaptiveMaxPool2d(2), nn.Flatten(), nn.Linear(16, 5), nn.LogSoftmax(-1),
    )  # fmt: skip


MODULES = {
    "training": (convolutional, (2, 2, 6, 6)),
    "inference": (lambda: convolutional().eval(), (2, 2, 6, 6)),
    "dropout": (lambda: nn.Sequential(nn.Linear(8, 4), nn.Dropout(), nn.RMSNorm(4)).eval(), (2, 3, 8)),
    "lstm": (lambda: nn.LSTM(8, 6, 2, batch_first=True, dropout=0.5, bidirectional=True).eval(), (2, 3, 8)),
    "projected": (lambda: nn.LSTM(8, 6, bias=False, proj_size=3), (3, 8)),
    "gru": (lambda: nn.GRU(8, 6, 2), (3, 2, 8)),
    "rnn": (lambda: nn.RNN(8, 6, nonlinearity="relu", bidirectional=True), (3, 2, 8)),
    "cell": (lambda: nn.GRUCell(8, 6), (2, 8)),
    "encoder": (lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval().requires_grad_(False), (2, 3, 8)),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("name", MODULES)
def test_a_module_is_a_reference(name):
    torch.manual_seed(0)
    module, x = MODULES[name][0](), normal(*MODULES[name][1])
    assert_judged(module, module(x), x)


def test_a_trace_leaves_the_module_as_it_was():
    module, x = Cached(), normal(4, 8)
    expected = copy.deepcopy(module)(x, shift=2.0)
    assert_judged(module, expected, x, shift=2.0)
    assert (module.calls.item(), module.table) == (1, None)
    program = Program.trace(module, x, shift=2.0)
    assert list(program.inputs) == ["x"]
    np.testing.assert_allclose(program.run([x])["y"], expected.detach(), rtol=1e-6)


def test_a_traced_module_is_saved_with_its_weights(tmp_path):
    module, x = nn.Linear(64, 64), normal(2, 64)
    Program.trace(module, x).save(path := tmp_path / "linear.yaml")
    assert path.stat().st_size < 4000
    assert_judged(module, torch.from_numpy(Program.load(path).run([x])["y"]), x)


def test_ops_with_error_models_of_their_own_stay_whole():
    module = nn.Sequential(nn.Conv1d(4, 4, 1), nn.LayerNorm(8), nn.Linear(8, 8), nn.Softmax(-1))
    assert Program.trace(module, normal(2, 4, 8)).ops == ["conv1d", "layer_norm", "linear", "softmax"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_kernel_may_make_a_cast_or_skip_it(dtype):
    x, weight = normal(16, 64, dtype=dtype), normal(64, dtype=dtype)
    assert_judged(rms_norm, rms_norm(x, weight), x, weight)
    assert_judged(rms_norm, rms_norm(x.float(), weight.float()).to(dtype), x, weight)


def test_a_kernel_may_stay_in_f32_where_the_reference_passes_through_f64():
    def reference(x):
        return (x.double() * 0.1).softmax(-1).float()

    x = normal(16, 64)
    assert_judged(reference, reference(x), x)
    assert_judged(reference, (x * 0.1).softmax(-1), x)
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_conforms(lambda x: x.double().softmax(-1), x.softmax(-1).double(), x)


def test_a_mask_that_rounding_decides_allows_both_outcomes():
    def reference(x):
        return x.masked_fill(x.sigmoid() < 0.3, 0)

    x = torch.linspace(-0.9, -0.8, 32).bfloat16()
    for got in (reference(x), reference(x.float()).bfloat16()):
        with pytest.raises(opgold.UnjudgedError, match="4 of 32 elements"):
            opgold.assert_conforms(reference, got, x)
    with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
        opgold.assert_conforms(reference, scaled(got), x)


def test_functions_over_opgold_tensors_take_torch_tensors():
    x = normal(4, 8)
    assert_judged(lambda g, u: g.silu() * u, F.silu(x) * x, x, x)
    assert_judged(lambda x: x.mv(TABLE) if x.dtype == "f32" else x, x @ TABLE, x)
    assert_judged(both_kinds, F.silu(x).tanh().sum(0).softmax(-1) + 1 + F.rms_norm(x, [8]), x)


def test_a_pytorch_function_takes_arrays_and_shapes():
    x = normal(4, 8)
    np.testing.assert_allclose(opgold.evaluate(attention, x.numpy()), attention(x), atol=1e-6)
    opgold.expect(attention, x.numpy()).assert_conforms(attention(x))
    module = nn.Linear(8, 3)
    options = {"shapes": [["batch", 8]], "depth": "quick"}
    assert opgold.check({"Linear": module, "ARRAYS": "torch"}, [module], **options).ok
    assert not opgold.check({"gelu": F.silu, "ARRAYS": "torch"}, [F.gelu], ["f32"], **options).ok
    case = opgold.cases(rms_norm, ["bf16"], shapes=[[4, 8], [8]], depth="quick", arrays="torch")[0]
    case.assert_conforms(rms_norm(*case.args))


def test_a_choice_inside_a_chain_is_followed_or_left_unjudged():
    x, rows = torch.tensor([1.0, 5, 5, 2]), torch.tensor([0, 0])
    for chosen in (1, 2):
        opgold.assert_conforms(lambda x: torch.topk(x, 1), (x[1:2].clone(), torch.tensor([chosen])), x)
        with pytest.raises(opgold.UnjudgedError):
            opgold.assert_conforms(lambda x: x.exp().topk(1).indices, torch.tensor([chosen]), x)
    assert_judged(lambda x: x.exp().topk(3).values, torch.tensor([5.0, 5, 2]).exp(), x)
    assert_judged(lambda x: x[x.argsort(stable=True)] + x, torch.tensor([2.0, 7, 10, 7]), x)
    with pytest.raises(opgold.UnjudgedError):
        opgold.assert_conforms(lambda x: x.scatter(0, rows, x).neg(), -x, x)


def swallowing(x):
    try:
        return torch.special.bessel_j0(x)
    except ValueError:
        return x


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: torch.special.zeta(x, 2), r"aten.special_zeta"),
        (lambda x: x if x.sum() > 0 else -x, r"aten.is_nonzero.*control flow"),
        (lambda x: x * float(x.max()), r"aten.item.*control flow"),
        (lambda x: torch.tensor(x.tolist()), r"Tensor.tolist"),
        (lambda x: torch.nonzero(x), r"aten.nonzero.*shape"),
        (lambda x: F.dropout(x), r"aten.dropout.*eval"),
        (swallowing, r"aten.special_bessel_j0"),
        (lambda x: torch.mm(x, x), r"aten.mm"),
    ],
)
def test_a_refusal_names_the_call_and_the_line(function, words):
    line = function.__code__.co_firstlineno + 2 * (function is swallowing)
    with pytest.raises(ValueError, match=rf"{words}.*\n  at .*test_pytorch_references.py:{line},"):
        Program.trace(function, normal(4, 8))
