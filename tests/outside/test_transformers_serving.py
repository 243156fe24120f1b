"""The logits processors of transformers, and a convolution state as long as Mamba's."""

import pytest
import torch
from seeded import normal
from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper
from transformers.models.qwen3_next import modeling_qwen3_next

import opgold

WARPERS = {"top_k": TopKLogitsWarper, "top_p": TopPLogitsWarper, "min_p": MinPLogitsWarper}


def warped(x, **settings):
    for name, value in settings.items():
        x = WARPERS[name](value)(None, x)
    return x


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    "settings", [{"top_k": 50}, {"top_p": 0.9}, {"min_p": 0.02}, {"top_k": 500, "top_p": 0.8, "min_p": 0.01}], ids=str
)
def test_filters(settings, dtype):
    x = (2.5 * torch.from_numpy(normal(0, (8, 32000))[0])).to(dtype)
    opgold.assert_conforms("filter_logits", warped(x, **settings), x, **settings)


def test_min_p_first():
    x, settings = torch.from_numpy(normal(1, (8, 300))[0]), {"min_p": 0.1, "top_k": 90, "top_p": 0.7}
    opgold.assert_conforms("filter_logits", warped(x, **settings), x, filter_order="min_p_first", **settings)


def test_sampling():
    torch.manual_seed(0)
    x, settings = torch.from_numpy(normal(2, (20000, 30))[0]), {"top_k": 12, "top_p": 0.9, "min_p": 0.05}
    got = warped(TemperatureLogitsWarper(0.7)(None, x), **settings).softmax(1).multinomial(1)[:, 0]
    opgold.assert_conforms("sample_logits", got, x, temperature=0.7, **settings)
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_conforms("sample_logits", got, x, temperature=0.8, **settings)


@pytest.mark.parametrize("length", [1, 9])
def test_a_state_longer_than_the_window(length):
    x, weight, bias, state = map(torch.from_numpy, normal(3, (2, 5, length), (5, 4), (5,), (2, 5, 6)))
    expectation = opgold.expect("causal_conv_update", x, weight, bias, state, activation="silu")
    expectation.assert_conforms((modeling_qwen3_next.causal_conv1d_update(x, state, weight, bias, "silu"), state))
