"""The activations and norms that a model in transformers defines."""

from types import SimpleNamespace

import pytest
import torch
from seeded import assert_matches, normal
from transformers.activations import QuickGELUActivation
from transformers.models.dac.modeling_dac import Snake1d
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssExperts
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen2_5_omni.modeling_qwen2_5_omni import Qwen2_5OmniSnakeBeta
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

from opgold.oracle.backends.arrays import to_numpy

X, GATE, WEIGHT, ALPHA, BETA = map(torch.from_numpy, normal(0, (2, 5, 128), (2, 5, 128), 128, 5, 5))


def assert_module_matches(op, y, *tensors, **attrs):
    arrays = {name: to_numpy(value) for name, value in attrs.items() if torch.is_tensor(value)}
    assert_matches(op, to_numpy(y.detach()), *map(to_numpy, tensors), **attrs | arrays)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("norm_before_gate", [True, False])
def test_gated_rms_norm(norm_before_gate, dtype):
    module = Qwen3NextRMSNormGated(128, 1e-3) if norm_before_gate else Mamba2RMSNormGated(128, 128, 1e-3)
    x, gate, weight = (each.to(dtype) for each in (X, GATE, WEIGHT))
    module.weight.data = weight
    settings = {"weight": weight, "eps": 1e-3, "norm_before_gate": norm_before_gate}
    assert_module_matches("gated_rms_norm", module(x, gate), x, gate, **settings)


def test_snake():
    module = Snake1d(5)
    module.alpha.data = alpha = ALPHA.reshape(1, 5, 1)
    assert_module_matches("snake", module(X), X, alpha)


def test_snake_with_beta():
    module = Qwen2_5OmniSnakeBeta(5)
    module.alpha.data, module.beta.data = ALPHA, BETA
    assert_module_matches("snake", module(X), X, ALPHA.exp(), BETA.exp())


def test_swiglu():
    y = GptOssExperts._apply_gate(SimpleNamespace(alpha=1.702, limit=7.0), 4 * X)
    assert_module_matches("swiglu", y, 4 * X, alpha=1.702, beta=1, limit=7, gate="even")


def test_quick_gelu():
    assert_module_matches("quick_gelu", QuickGELUActivation()(4 * X), 4 * X)
