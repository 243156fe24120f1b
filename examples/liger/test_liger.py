"""Liger's Triton kernels against the modules of transformers that they replace. `make liger` runs them on the CPU."""

import importlib
import inspect
import runpy

import pytest
import torch
import transformers
from liger_kernel import transformers as liger
from liger_kernel.transformers.rms_norm import LigerRMSNormForGemma
from transformers.models.gemma import modeling_gemma as gemma
from transformers.models.llama import modeling_llama as llama

import opgold

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIZES = {"hidden_size": 48, "intermediate_size": 72, "num_attention_heads": 4, "num_key_value_heads": 2}
LLAMA, GEMMA = transformers.LlamaConfig(**SIZES), transformers.GemmaConfig(**SIZES)


def with_the_same_weights(kernel, reference, dtype):
    for parameter in reference.parameters():
        torch.nn.init.normal_(parameter, std=parameter.shape[-1] ** -0.5 if parameter.ndim > 1 else 1)
    kernel.load_state_dict(reference.state_dict())
    return kernel.to(DEVICE, dtype), reference.to(DEVICE, dtype)


def arguments_of(name, dtype):
    """The kernel, its reference and their arguments."""
    torch.manual_seed(0)
    x = torch.randn(2, 5, 48, device=DEVICE).to(dtype)
    if name == "rope":
        query, key = (each.transpose(1, 2) for each in (x.view(2, 5, 4, 12), x[..., :24].reshape(2, 5, 2, 12)))
        tables = llama.LlamaRotaryEmbedding(LLAMA)(x, torch.arange(5, device=DEVICE)[None])
        return liger.liger_rotary_pos_emb, llama.apply_rotary_pos_emb, query, key, *tables
    if name == "cross_entropy":
        targets = torch.tensor([0, 47, -100, 5, 9, 1, 1, 30, 31, 32], device=DEVICE)
        return liger.LigerCrossEntropyLoss(), torch.nn.CrossEntropyLoss(), x.flatten(0, 1), targets
    modules = {
        "rms_norm": (liger.LigerRMSNorm(48), llama.LlamaRMSNorm(48)),
        "gemma_rms_norm": (LigerRMSNormForGemma(48), gemma.GemmaRMSNorm(48)),
        "layer_norm": (liger.LigerLayerNorm(48, 1e-5, bias=True), torch.nn.LayerNorm(48)),
        "swiglu": (liger.LigerSwiGLUMLP(LLAMA), llama.LlamaMLP(LLAMA)),
        "geglu": (liger.LigerGEGLUMLP(GEMMA), gemma.GemmaMLP(GEMMA)),
    }
    return *with_the_same_weights(*modules[name], dtype), x


# For each: its file, its Triton function, and a small change to that function's source.
FAULTS = {
    "rms_norm": ("rms_norm", "_rms_norm_forward_kernel", "rsqrt(mean_square + eps)", "rsqrt(mean_square) + eps"),
    "gemma_rms_norm": ("rms_norm", "_rms_norm_forward_kernel", "axis=0) / n_cols", "axis=0) / (n_cols - 1)"),
    "layer_norm": ("layer_norm", "_layer_norm_forward_kernel", "tl.where(mask, X_centered, 0.0)", "X_centered"),
    "swiglu": ("swiglu", "silu", "x * tl.sigmoid(x)", "x * tl.exp(x) / (1 + tl.exp(x))"),
    "geglu": ("geglu", "_geglu_tanh_forward_kernel", "0.044715 * a_cubed", "0.0447 * a_cubed"),
    "rope": ("rope", "_triton_rope", "k_tile_2 * cos_row + k_tile_1", "k_tile_2 * cos_row - k_tile_1"),
    "cross_entropy": ("cross_entropy", "liger_cross_entropy_kernel", "maximum(m, block", "maximum(0.0, block"),
}  # fmt: skip


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("name", FAULTS)
def test_a_kernel_matches(name, dtype):
    opgold.assert_matches(*arguments_of(name, dtype))


@pytest.mark.parametrize("name", FAULTS)
def test_its_gradients_match(name):
    claim = {"gradients": ["q", "k"]} if name == "rope" else None  # The tables of angles get none.
    opgold.assert_matches(*arguments_of(name, torch.float32), grad=True, supports=claim)


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found(name, tmp_path, monkeypatch):
    file, function, right, wrong = FAULTS[name]
    module = importlib.import_module(f"liger_kernel.ops.{file}")
    source = inspect.getsource(getattr(module, function).fn)
    assert right in source
    (path := tmp_path / "faulty.py").write_text(source.replace(right, wrong))
    monkeypatch.setattr(module, function, runpy.run_path(str(path), vars(module))[function])
    with pytest.raises(opgold.ConformanceError, match=r"^FAIL (.|\n)*got .*, expected"):
        opgold.assert_matches(*arguments_of(name, torch.float32))
