"""The ops that burn's own tests give no values for, against PyTorch in burn's terms."""

from functools import wraps

import numpy as np
import pytest
import torch
from torch.nn import functional

import opgold


def _gradient(function, x, grad):
    x = x.detach().clone().requires_grad_()
    return torch.autograd.grad(function(x), x, grad)[0]


def attention(query, key, value, mask=None, attn_bias=None, scale=None, softcap=None, is_causal=False):
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    scores = scores if softcap is None else (scores / softcap).tanh() * softcap
    hidden = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(key.shape[2] - query.shape[2] + 1) & is_causal
    hidden = hidden if mask is None else hidden | mask
    scores = (scores if attn_bias is None else scores + attn_bias).masked_fill(hidden, -torch.inf)
    return scores.softmax(-1).masked_fill(hidden.all(-1, keepdim=True), 0) @ value


def ctc_loss(log_probs, targets, input_lengths, target_lengths, blank):
    return functional.ctc_loss(
        log_probs.contiguous(), targets.contiguous(), input_lengths, target_lengths, blank, "none"
    )


def ctc_loss_backward(log_probs, targets, input_lengths, target_lengths, grad_loss, blank):
    return _gradient(lambda x: ctc_loss(x, targets, input_lengths, target_lengths, blank), log_probs, grad_loss)


def rfft(signal, dim, n):
    return torch.view_as_real(torch.fft.rfft(signal, n, dim)).unbind(-1)


def irfft(spectrum_re, spectrum_im, dim, n):
    return torch.fft.irfft(torch.complex(spectrum_re, spectrum_im), n, dim)


def layer_norm(tensor, gamma, beta, epsilon):
    centred = tensor - tensor.mean(-1, keepdim=True)
    y = centred / (centred.square().mean(-1, keepdim=True) + epsilon).sqrt() * gamma
    return y if beta is None else y + beta


def embedding_backward(weights, output_grad, indices):
    return _gradient(lambda table: table[indices], weights, output_grad)


def linear_x_backward(weight, output_grad):
    return output_grad @ weight.T


def linear_weight_backward(x, output_grad):
    return torch.einsum("ni,no->io", x.flatten(0, -2), output_grad.flatten(0, -2))


def linear_bias_backward(output_grad):
    return output_grad.flatten(0, -2).sum(0)


def float_powi(lhs, rhs):
    return lhs**rhs


def float_argtopk(tensor, dim, k, out_dtype):
    return tensor.topk(k, dim).indices.to(getattr(torch, np.dtype(out_dtype).name))


IN_TORCH = [
    attention, ctc_loss, ctc_loss_backward, rfft, irfft, layer_norm, embedding_backward, linear_x_backward,
    linear_weight_backward, linear_bias_backward, float_powi, float_argtopk,
]  # fmt: skip


def report_on(name, function, depth="quick"):
    @wraps(function)
    def unless_empty(*positional, **keywords):
        if any(isinstance(x, torch.Tensor) and not x.numel() for x in (*positional, *keywords.values())):
            raise NotImplementedError("PyTorch refuses some empty tensors")
        return function(*positional, **keywords)

    dtype = "bool" if name.startswith("bool") else "f32"
    return opgold.check({"DIALECT": "burn", "ARRAYS": "torch", name: unless_empty}, dtypes=[dtype], depth=depth)


@pytest.mark.one_in(6)
@pytest.mark.parametrize("function", IN_TORCH, ids=lambda function: function.__name__)
def test_pytorch_passes(function, pytestconfig):
    report = report_on(function.__name__, function, pytestconfig.option.depth)
    assert report.ok and report.summary["pass"] > 4 * report.summary["unsupported"], report


WRONG = {
    "attention": lambda query, key, value, mask=None: attention(query, key, value, None if mask is None else ~mask),
    "ctc_loss": lambda log_probs, targets, input_lengths, target_lengths, blank: ctc_loss(
        log_probs, targets, torch.full_like(input_lengths, len(log_probs)), target_lengths, blank
    ),
    "relu_backward": lambda output, grad: grad.masked_fill(output < 0, 0),
    "gelu_backward": lambda x, grad: _gradient(lambda x: functional.gelu(x, approximate="tanh"), x, grad),
    "float_remainder": lambda lhs, rhs: lhs.fmod(rhs),
    "bool_scatter_or": lambda dim, tensor, indices, value: tensor.scatter(dim, indices.long(), value),
}


@pytest.mark.one_in(4)
@pytest.mark.parametrize("name", WRONG)
def test_another_convention_fails(name):
    report = report_on(name, WRONG[name])
    kinds = {verdict.kind for result in report.results for verdict in result.failures.values()}
    assert kinds and "error" not in kinds
