"""The fused loss against PyTorch's parts, and the steps against `torch.optim` over a whole run."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from seeded import assert_matches, normal

import opgold
from opgold.reference.ops import loss


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_a_capped_loss_with_a_z_loss_is_that_of_its_parts(reduction, monkeypatch):
    monkeypatch.setattr(loss, "HELD_AT_ONCE", 600)
    monkeypatch.setattr(loss, "SOFTMAX_AT_ONCE", 120)
    x, w, bias, weight = map(torch.from_numpy, normal(0, (29, 16), (50, 16), (50,), (50,)))
    target, weight = torch.arange(29).where(torch.arange(29) % 4 > 0, -100), weight.abs()
    z = 5 * torch.tanh(F.linear(x, w, bias) / 5)
    squares = z.logsumexp(1).square() * (target >= 0)
    penalty = {"none": squares, "sum": squares.sum(), "mean": squares.sum() / (target >= 0).sum()}[reduction]
    got = F.cross_entropy(z, target, weight, reduction=reduction, label_smoothing=0.1) + 0.01 * penalty
    tensors = (each.numpy() for each in (x, w, target, bias, weight))
    assert_matches(
        "linear_cross_entropy", got.numpy(), *tensors, reduction, label_smoothing=0.1, softcap=5, z_loss=0.01
    )


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_steps_follow_torch_optim(backend):
    start, *gradients = normal(1, *[(40,)] * 6)
    theirs, ours = ([start.copy(), start.copy()] for _ in range(2))
    weights, (m, v, largest, buffer) = list(map(torch.from_numpy, theirs)), np.zeros((4, 40), "f4")
    sgd = {"lr": 0.1, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.05, "maximize": True}
    optimizers = torch.optim.AdamW(weights[:1], 0.1, (0.8, 0.5), amsgrad=True), torch.optim.SGD(weights[1:], **sgd)
    for step, grad in enumerate(gradients, 1):
        for own, optimizer in zip(weights, optimizers, strict=True):
            own.grad = torch.from_numpy(grad)
            optimizer.step()
        opgold.evaluate("adamw_step", ours[0], grad, m, v, step, 0.1, 0.8, 0.5, max_exp_avg_sq=largest, backend=backend)
        opgold.evaluate("sgd_step", ours[1], grad, buffer, is_first_step=step == 1, backend=backend, **sgd)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
