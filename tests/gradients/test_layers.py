"""The backward passes of a transformer's layers on normal data, and the kernels of attention that must both pass."""

import os
from contextlib import suppress
from functools import partial
from math import inf

import pytest
import torch
import torch.nn.functional as F

import opgold
from opgold.oracle.judging.parts import cutters_of
from opgold.spec.binding import bind, infer
from opgold.spec.call import Meta
from opgold.spec.dtypes import F32
from peers.fault import shows
from peers.of_torch import PRELUDE, layer_gradients

# Rows, width, tokens, vocabulary, heads and length. `make training-sizes` takes the second.
SIZES = {"modest": (256, 256, 32, 2048, 1, 128), "training": (2048, 1024, 64, 32000, 1, 1024)}
ROWS, WIDTH, TOKENS, VOCABULARY, HEADS, LENGTH = SIZES[os.environ.get("OPGOLD_TEST_SIZES", "modest")]
ERRORS = {torch.float32: 0.001, torch.bfloat16: 0.05}


def _targets():
    return torch.randint(VOCABULARY, (TOKENS,)).index_fill(0, torch.arange(0, TOKENS, 7), -100)


# Each op's function in PyTorch, the shapes of its float tensors, and its other arguments.
LAYERS = {
    "rms_norm": (
        lambda x, weight, eps: F.rms_norm(x, [WIDTH], weight, eps),
        {"x": (ROWS, WIDTH), "weight": (WIDTH,)},
        lambda: {"eps": 1e-6},
    ),
    "layer_norm": (
        lambda x, weight, bias: F.layer_norm(x, [WIDTH], weight, bias),
        {"x": (ROWS, WIDTH), "weight": (WIDTH,), "bias": (WIDTH,)},
        dict,
    ),
    "swiglu": (lambda x: F.silu(x[:, :WIDTH]) * x[:, WIDTH:], {"x": (ROWS // 2, 2 * WIDTH)}, dict),
    "cross_entropy": (F.cross_entropy, {"x": (TOKENS, VOCABULARY)}, lambda: {"target": _targets()}),
    "scaled_dot_product_attention": (
        F.scaled_dot_product_attention,
        dict.fromkeys(("x", "key", "value"), (1, HEADS, LENGTH, 64)),
        lambda: {"is_causal": True},
    ),
}
# PyTorch keeps running sums in bf16 here, as tests/peers records. Its f32 kernel, rounded once, takes its place.
ON_RECORD = ("layer_norm", "scaled_dot_product_attention")


def by_autograd(function, grad, tensors, settings, dtype):
    leaves = [x.to(dtype).detach().requires_grad_() for x in tensors.values()]
    found = torch.autograd.grad(function(*leaves, **settings), leaves, grad.to(dtype))
    return [gradient.to(grad.dtype) for gradient in found]


@pytest.mark.parametrize("dtype", ERRORS, ids=["f32", "bf16"])
@pytest.mark.parametrize("name", LAYERS)
def test_pytorch_passes_and_a_small_error_in_any_gradient_fails(name, dtype):
    torch.manual_seed(0)
    function, shapes, settings = LAYERS[name]
    tensors, settings = {key: torch.randn(shape).to(dtype) for key, shape in shapes.items()}, settings()
    grad = torch.randn_like(function(*tensors.values(), **settings))
    right = by_autograd(function, grad, tensors, settings, torch.float32 if name in ON_RECORD else dtype)
    opgold.assert_conforms(f"{name}_backward", tuple(right), grad, **tensors, **settings)
    for key, gradient in zip(tensors, right, strict=True):
        wrong = (gradient.float() * (1 + ERRORS[dtype])).to(dtype)
        with pytest.raises(opgold.ConformanceError) as raised:
            opgold.assert_conforms(f"{name}_backward", wrong, grad, **tensors, **settings, gradients=key)
        assert not isinstance(raised.value, opgold.UnjudgedError)


@pytest.mark.one_in(4)
def test_the_faults_on_record_still_show():
    assert [fault.cause for fault in layer_gradients.FAULTS if not shows(PRELUDE, fault)] == []


def flash_backward(grad, x, key, value, saved_y, saved_lse, *, from_output, causal=True):
    """With f32 sums, and with P and dS rounded before their products."""

    def rounded(each):
        return each.to(grad.dtype).float()

    g, q, k, v, scale = grad.float(), x.float(), key.float(), value.float(), x.shape[-1] ** -0.5
    hidden = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(1) & causal
    p, dp = ((q @ k.mT * scale).masked_fill(hidden, -inf) - saved_lse[..., None]).exp(), g @ v.mT
    delta = (g * saved_y.float() if from_output else p * dp).sum(-1, keepdim=True)
    ds = rounded(p * (dp - delta))
    return tuple(each.to(grad.dtype) for each in (ds @ k * scale, ds.mT @ q * scale, rounded(p).mT @ g))


@pytest.mark.one_in(2)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["f32", "bf16"])
@pytest.mark.parametrize("mean", [0, 2, 10])
def test_attention_may_take_its_row_sums_from_the_weights_or_from_the_rounded_output(dtype, mean):
    torch.manual_seed(1)
    grad, x, key, value = (
        each.to(dtype) for each in torch.randn(4, 2, 96, 32) + torch.tensor([0, 0, 0, mean])[:, None, None, None]
    )
    scores = (x.float() @ key.float().mT * 32**-0.5).masked_fill(torch.ones(96, 96).triu(1).bool(), -inf)
    saved = (scores.softmax(-1).to(dtype).float() @ value.float()).to(dtype), scores.logsumexp(-1)

    def judge(gradients):
        opgold.assert_conforms("scaled_dot_product_attention_backward", gradients, grad, x, key, value, is_causal=True)

    for from_output in (True, False):
        # A bf16 output near 10 is rounded so coarsely that a few elements of the gradients cannot be judged.
        with suppress(*[opgold.UnjudgedError] * (mean == 10 and dtype is torch.bfloat16)):
            judge(flash_backward(grad, x, key, value, *saved, from_output=from_output))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        judge(flash_backward(grad, x, key, value, *saved, from_output=True, causal=False))


@pytest.mark.parametrize("scaled", ["x", "key"])
def test_a_saved_lse_may_come_from_scores_with_other_rounding_errors(scaled):
    """Large scores make a weight nearly 1, and its error would cancel only if lse came from the same products."""
    torch.manual_seed(4)
    (grad, x), (key, value) = torch.randn(2, 64, 1, 256), torch.randn(2, 64, 8, 256)
    x, key = (x * 30, key) if scaled == "x" else (x, key * 30)
    scores = x.double() @ key.double().mT / 16
    saved = (scores.softmax(-1) @ value.double()).float(), scores.logsumexp(-1).float()
    in_order = (x[:, :, None] * key[:, None] / 16).numpy().cumsum(-1)[..., -1]
    weights = (torch.from_numpy(in_order) - saved[1][..., None]).exp()
    expectation = opgold.expect("scaled_dot_product_attention_backward", grad, x, key, value, gradients="value")
    expectation.assert_conforms(weights.mT @ grad)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms(weights.mT @ grad * 1.001)


def test_grad_is_a_list_only_where_the_call_has_several_results():
    x, lse = Meta((2, 3), F32.dtype), Meta((2,), F32.dtype)
    given = {"x": x, "key": x, "value": x}
    assert infer("attention_backward", given | {"grad": [x]})["grad"] == x
    assert infer("attention_backward", given | {"grad": [x, lse], "return_lse": True})["grad"] == [x, lse]


@pytest.mark.parametrize(
    ("shares", "is_right"), [([3, 0], True), ([0, 3], True), ([1, 2], True), ([3, 3], False), ([4, -1], False)]
)
def test_the_shares_of_a_tie_in_a_window_must_add_up(shares, is_right):
    arguments = torch.tensor([[*shares, 0, 5.0]]), torch.tensor([[3.0, 5]]), torch.tensor([[7.0, 7, 1, 2]]), 2
    if is_right:
        opgold.assert_conforms("max_pool1d_backward", *arguments)
    else:
        with pytest.raises(opgold.ConformanceError):
            opgold.assert_conforms("max_pool1d_backward", *arguments)


def test_a_tied_token_is_judged_once_the_kernel_says_where_it_sent_it():
    x, logits, fc1, fc2 = torch.ones(1, 1), torch.zeros(1, 2), torch.tensor([[[2.0]], [[6]]]), torch.ones(2, 1, 1)
    arguments = torch.ones(1, 1), x, logits, fc1, fc2, 1
    settings = {"activation": "identity", "gradients": "x"}
    with pytest.raises(opgold.UnjudgedError):
        opgold.assert_conforms("moe_backward", torch.tensor([[3.0]]), *arguments, **settings)
    second = settings | {"saved_indices": torch.tensor([[1]])}
    opgold.assert_conforms("moe_backward", torch.tensor([[3.0]]), *arguments, **second)
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_conforms("moe_backward", torch.tensor([[1.0]]), *arguments, **second)


def test_a_nan_stays_within_its_own_packed_sequence():
    torch.manual_seed(2)
    (grad, x, key, value), offsets = torch.randn(4, 7, 1, 4), torch.tensor([0, 3, 7])
    value[0, 0, 0] = torch.nan
    found = opgold.evaluate("attention_varlen_backward", grad, x, key, value, offsets, offsets)
    second = {name: each[3:].transpose(0, 1) for name, each in {"x": x, "key": key, "value": value}.items()}
    wanted = by_autograd(F.scaled_dot_product_attention, grad[3:].transpose(0, 1), second, {}, torch.float64)
    for ours, theirs in zip(found, wanted, strict=True):
        torch.testing.assert_close(torch.as_tensor(ours)[3:].transpose(0, 1), theirs)


@pytest.mark.one_in(4)
def test_packed_attention_is_judged_in_slabs():
    torch.manual_seed(3)
    (grad, x), (key, value), offsets = (
        torch.randn(2, 440, 4, 8),
        torch.randn(2, 440, 2, 8),
        torch.tensor([0, 40, 40, 440]),
    )

    def packed(*tensors):
        sequences = zip(*(each.transpose(0, 1).split([40, 400], 1) for each in tensors), strict=True)
        attend = partial(F.scaled_dot_product_attention, is_causal=True, enable_gqa=True)
        return torch.cat([attend(*sequence) for sequence in sequences], 1).transpose(0, 1)

    tensors = {"x": x, "key": key, "value": value}
    given = {"grad": grad, **tensors, "cu_seqlens_q": offsets, "cu_seqlens_k": offsets}
    call = bind("attention_varlen_backward", {name: each.numpy() for name, each in given.items()} | {"is_causal": True})
    assert len(cutters_of(call)) == len(tensors)
    opgold.assert_conforms(
        call.name, tuple(by_autograd(packed, grad, tensors, {}, torch.float32)), **given, is_causal=True
    )
