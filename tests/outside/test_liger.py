"""Liger-Kernel's fused linear cross-entropy, on Triton's interpreter."""

import os

import pytest
import torch
from seeded import normal

import opgold

os.environ["TRITON_INTERPRET"] = "1"


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_smoothing_a_cap_and_a_z_loss(reduction, is_weighted, monkeypatch):
    import triton.language as tl
    from liger_kernel.ops.fused_linear_cross_entropy import fused_linear_cross_entropy_forward

    # The interpreter has no libdevice.
    monkeypatch.setattr("liger_kernel.ops.cross_entropy.tanh", lambda x: 2 / (1 + tl.exp(-2 * x)) - 1)
    x, w, bias, weight = map(torch.from_numpy, normal(0, (9, 16), (50, 16), (50,), (50,)))
    target, weight = torch.tensor([3, -100, 49, 0, 7, 7, -100, 20, 1]), weight.abs() if is_weighted else None
    shared = {"label_smoothing": 0.1, "reduction": reduction}
    got, *_ = fused_linear_cross_entropy_forward(
        x, w, target, weight, bias, lse_square_scale=0.01, softcap=5.0, **shared
    )
    found = opgold.assert_conforms(
        "linear_cross_entropy", got, x, w, target, bias, weight, z_loss=0.01, softcap=5, **shared
    )
    assert found.resolution < 1e-4
