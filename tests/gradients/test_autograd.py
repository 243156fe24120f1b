"""`assert_matches(grad=True)`, and a backward pass under `watch`."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import opgold


def randn(*shape, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def scaling(backward):
    """x * weight, with this backward pass."""

    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(context, x, weight):
            context.save_for_backward(x, weight)
            return x * weight

        @staticmethod
        def backward(context, grad):
            return backward(grad, *context.saved_tensors)

    return lambda x, weight: Scale.apply(x, weight)


def right(grad, x, weight):
    return grad * weight, (grad.float() * x.float()).sum(0).to(weight.dtype)


def as_if_dense(grad, x, weight):
    is_safe = grad.untyped_storage().nbytes() >= grad.nbytes
    return right(grad.as_strided(x.shape, x.stride()) if is_safe else grad, x, weight)


@pytest.mark.parametrize("reference", ["mul", lambda x, weight: x * weight], ids=["op", "function"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_right_backward_passes(reference, dtype):
    x, weight = randn(5, 8, dtype=dtype), randn(8, dtype=dtype)
    assert opgold.assert_matches(scaling(right), reference, x, weight, grad=True).resolution < 0.05
    assert not x.requires_grad


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        (lambda g, x, w: (g * w * 1.001, (g * x).sum(0)), "grad_x"),
        (lambda g, x, w: (g * w, (g * x)[:-1].sum(0)), "grad_weight"),
        (lambda g, _, w: (g * w, None), "gave no gradient for weight"),
        (as_if_dense, "transposed incoming gradient"),
        (lambda g, x, w: right(g.view(-1).view(x.shape), x, w), "RuntimeError"),
        (lambda g, x, w: right(g, x.clamp(-9, 9), w), "data, in place of yours"),
    ],
)
def test_a_wrong_backward_fails_only_with_grad(backward, words):
    arguments = scaling(backward), lambda x, weight: x * weight, randn(5, 8), randn(8)
    opgold.assert_matches(*arguments)
    with pytest.raises(opgold.ConformanceError, match=words):
        opgold.assert_matches(*arguments, grad=True)


def test_a_claim_leaves_a_gradient_out():
    arguments = scaling(lambda g, _, w: (g * w, None)), lambda x, weight: x * weight, randn(5, 8), randn(8)
    opgold.assert_matches(*arguments, grad=True, supports={"gradients": ["x"]})
    with pytest.raises(opgold.UsageError, match="unknown tensor"):
        opgold.assert_matches(*arguments, grad=True, supports={"gradients": ["y"]})


class Scaled(nn.Module):
    def __init__(self, multiply):
        super().__init__()
        self.multiply, self.weight = multiply, nn.Parameter(randn(8), requires_grad=False)

    def forward(self, x):
        return self.multiply(x, self.weight)


def test_a_modules_parameters_are_judged_and_left_as_they_were():
    kernel = Scaled(scaling(right))
    with torch.no_grad():
        opgold.assert_matches(kernel, Scaled(torch.mul), randn(5, 8), grad=True)
    assert (kernel.weight.requires_grad, kernel.weight.grad) == (False, None)
    with pytest.raises(opgold.ConformanceError, match="grad_weight"):
        opgold.assert_matches(Scaled(scaling(lambda g, _, w: (g * w, w))), Scaled(torch.mul), randn(5, 8), grad=True)


def test_a_kernel_may_work_in_place_but_must_be_tracked():
    opgold.assert_matches(torch.relu_, "relu", randn(3, 4), grad=True)
    with pytest.raises(opgold.ConformanceError, match="autograd does not track"):
        opgold.assert_matches(lambda x: x.detach().relu(), "relu", randn(3, 4), grad=True)
    with pytest.raises(opgold.UsageError, match=r"x is no torch\.Tensor"):
        opgold.assert_matches(np.negative, "neg", np.ones(3, np.float32), grad=True)


def loss_of_a_small_model():
    torch.manual_seed(0)
    image = nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.ConvTranspose2d(4, 4, 2, 2)),
        *(nn.AvgPool2d(2), nn.Upsample(scale_factor=2, mode="bilinear"), nn.AdaptiveAvgPool2d(2), nn.GELU()),
    )(randn(2, 2, 6, 6))
    words = nn.LayerNorm(4)(nn.Embedding(7, 4, padding_idx=0)(torch.tensor([[[0, 3, 3]], [[6, 1, 0]]])))
    attended = F.scaled_dot_product_attention(words, *[image.view(2, 1, 4, 4)] * 2)
    return F.cross_entropy(attended.view(6, 4), torch.tensor([0, 1, 2, 3, -100, 1]))


def test_every_call_of_a_backward_pass_is_judged():
    loss = loss_of_a_small_model()
    with opgold.watch() as watched:
        loss.backward()
    assert watched.report.summary["pass"] == sum(watched.report.summary.values()) > 15, watched.report


class Skewed(TorchDispatchMode):
    def __torch_dispatch__(self, func, _types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        return (result[0], result[1] * 1.01, result[2]) if "convolution_backward" in str(func) else result


def test_a_fault_in_a_backward_pass_is_found_at_its_call():
    loss = loss_of_a_small_model()
    with Skewed(), opgold.watch() as watched:
        loss.backward()
    assert ["convolution_backward" in case for case in watched.report.new_failures] == [True, True]
