"""References that stop a gradient, and kernels that read what the forward pass saved."""

import pytest
import torch
from torch import nn

import opgold

X, GRAD = torch.randn(2, 3, 8, generator=torch.Generator().manual_seed(0))


def scaled_without_grad(x):
    with torch.no_grad():
        scale = x.abs().amax(-1, keepdim=True) + 1
    return x / scale


def written_without_grad(x):
    y = x * 3
    with torch.no_grad():
        y[0].clamp_(-1, 1)
    return y * y


def written_through_data(x):
    y = x * 3
    y.data.mul_(x)
    return y.sin()


def read_after_a_write(x):
    y = x * 2
    seen = y.detach()
    y.mul_(x)
    return seen * y


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + (x.tanh() - x).detach(),
        lambda x: x * x.data,
        lambda x: x * (x * 2).detach_(),
        lambda x: x + (x.to(torch.float8_e4m3fn).float() - x).detach() * 2,
        lambda x: torch.mul(x, x.detach().exp()),
        lambda x: nn.functional.embedding(torch.tensor([1, 0, 1]), x, padding_idx=0),
        lambda x: nn.functional.embedding(torch.tensor([1, 0, 1]), x, scale_grad_by_freq=True),
        scaled_without_grad,
        written_without_grad,
        written_through_data,
        read_after_a_write,
    ],
)
def test_a_gradient_stops_where_autograd_stops_it(function):
    leaf = X.clone().requires_grad_()
    (stopped,) = torch.autograd.grad(function(leaf), leaf, GRAD.clone())
    opgold.assert_conforms(function, function(X), X)
    opgold.assert_conforms(opgold.backward(function), stopped, GRAD, X)
    opgold.assert_conforms(opgold.backward(opgold.Program.trace(function, X)), stopped, GRAD, X)


def test_a_function_over_opgolds_tensors_stops_it():
    x, grad = X.numpy(), GRAD.numpy()
    opgold.assert_conforms(opgold.backward(lambda x: x * x.detach()), grad * x, grad, x)
    opgold.assert_conforms(opgold.backward(lambda x: x.round().detach(through=x * 2)), grad * 2, grad, x)


def test_a_gradient_through_fp8_is_refused():
    with pytest.raises(opgold.UsageError, match="through a tensor of f8e4m3"):
        opgold.backward(lambda x: x.to(torch.float8_e4m3fn).float())(GRAD, X)


def test_a_program_with_a_stop_runs_on_a_backend_without_one():
    program = opgold.Program.trace(lambda x: x * x.detach(), X)
    assert (program.run([X], {"mul": lambda x, other: x * other})["y"] == (X * X).numpy()).all()


def test_a_kernel_must_stop_it_too():
    with pytest.raises(opgold.ConformanceError, match="backward"):
        opgold.assert_matches(lambda x: x * x, lambda x: x * x.detach(), X, grad=True)


def test_a_parameters_gradient_stops():
    class Tied(nn.Linear):
        def forward(self, x):
            return super().forward(x) * self.bias.detach()

    module = Tied(8, 8)
    opgold.assert_matches(module, module, X, grad=True)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_mode_stops_nothing(mode):
    with mode():
        opgold.assert_matches(torch.sin, torch.sin, X.clone(), grad=True)


def test_a_reference_that_is_wholly_without_gradients_has_those_of_its_formula():
    reference = torch.no_grad()(lambda x: x.sin())
    assert opgold.Program.trace(reference, X).ops == ["sin"]
    opgold.assert_matches(torch.sin, reference, X, grad=True)


def test_running_statistics_stay_until_the_backward_pass_is_done():
    norm = nn.BatchNorm1d(8)
    opgold.assert_matches(norm, norm, X, grad=True)
    assert not norm.running_mean.any()


def sigmoid_with(backward):
    class Sigmoid(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(y := x.float().flatten().sigmoid().view(x.shape).to(x.dtype))
            return y

        @staticmethod
        def backward(context, grad):
            return backward(grad.float(), context.saved_tensors[0].float()).to(grad.dtype)

    return Sigmoid.apply


def test_a_custom_function_is_tested_against_its_own_forward_and_may_read_its_rounded_result():
    right, wrong = sigmoid_with(lambda g, y: g * y * (1 - y)), sigmoid_with(lambda g, y: 1.03 * g * y * (1 - y))
    opgold.assert_matches(right, right, X.bfloat16(), grad=True)
    with pytest.raises(opgold.ConformanceError, match="backward"):
        opgold.assert_matches(wrong, wrong, X.bfloat16(), grad=True)


def test_saved_tensors_follow_the_drawn_data():
    def kernel(grad, _, saved_y):
        return grad * (1 - saved_y * saved_y)

    opgold.assert_matches(kernel, "tanh_backward", GRAD, X, saved_y=X.tanh())
    with pytest.raises(opgold.ConformanceError, match="in place of yours"):
        opgold.assert_matches(lambda g, x, **_: kernel(g, x, X.tanh()), "tanh_backward", GRAD, X, saved_y=X.tanh())
