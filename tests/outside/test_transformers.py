"""The ops that a model in transformers defines."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from seeded import assert_matches, normal
from transformers import LlamaConfig
from transformers.models.deepseek_v3.modeling_deepseek_v3 import DeepseekV3TopkRouter
from transformers.models.deformable_detr.modeling_deformable_detr import MultiScaleDeformableAttention
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding, apply_rotary_pos_emb
from transformers.models.mamba2.modeling_mamba2 import mamba2_selective_state_update
from transformers.models.phimoe.modeling_phimoe import sparsemixer
from transformers.models.qwen2_vl.modeling_qwen2_vl import Qwen2VLRotaryEmbedding
from transformers.models.qwen3.modeling_qwen3 import Qwen3RMSNorm
from transformers.models.qwen3_next import modeling_qwen3_next
from transformers.models.qwen3_vl.modeling_qwen3_vl import Qwen3VLTextRotaryEmbedding

import opgold
from opgold.oracle.backends.arrays import to_numpy

POSITIONS = torch.tensor([[0, 1, 2, 3, 77, 500, 4095, 15962, 100_003, 131_071]])
FLOATS = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)


def tensors(seed, *shapes, dtype=torch.float32):
    return [torch.from_numpy(each).to(dtype) for each in normal(seed, *shapes)]


def matches(op, got, *given, **attrs):
    def plain(value):
        return to_numpy(value.detach()) if torch.is_tensor(value) else value

    got = list(map(plain, got)) if isinstance(got, list | tuple) else plain(got)
    assert_matches(op, got, *map(plain, given), **{name: plain(value) for name, value in attrs.items()})


def rope_config(**parameters):
    return LlamaConfig(head_dim=128, max_position_embeddings=131_072, rope_parameters=parameters)


@FLOATS
@pytest.mark.parametrize(
    ("scaling", "scale", "context", "further"),
    [
        (None, 1.0, None, {}),
        ("linear", 4.0, None, {}),
        ("llama3", 8.0, 8192, {"low_freq_factor": 1.0, "high_freq_factor": 4.0}),
        ("llama3", 32.0, 2048, {"low_freq_factor": 2.0, "high_freq_factor": 16.0}),
        ("yarn", 4.0, 32_768, {}),
        ("yarn", 32.0, 4096, {"beta_fast": 8, "beta_slow": 2}),
    ],
)
def test_scalings_agree_with_llama(scaling, scale, context, further, dtype):
    x, key = tensors(0, (1, 4, 10, 128), (1, 2, 10, 128), dtype=dtype)
    theirs = {"rope_type": scaling or "default", "rope_theta": 5e5, **further}
    theirs |= {
        name: value
        for name, value in (("factor", scaling and scale), ("original_max_position_embeddings", context))
        if value
    }
    found = apply_rotary_pos_emb(x, key, *LlamaRotaryEmbedding(rope_config(**theirs))(x, POSITIONS))
    ours = {"theta": 5e5, "scaling": scaling, "scale": scale, "original_max_pos": context, **further}
    matches("rotary_embedding_qk", found, x, key, POSITIONS, **ours)


@pytest.mark.parametrize(
    ("rotary", "sections", "interleaved"),
    [(Qwen2VLRotaryEmbedding, [16, 24, 24], False), (Qwen3VLTextRotaryEmbedding, [24, 20, 20], True)],
)
def test_streams_agree_with_qwen(rotary, sections, interleaved):
    x, key = tensors(1, (1, 4, 10, 128), (1, 2, 10, 128))
    positions = torch.stack([POSITIONS, POSITIONS.flip(1), POSITIONS.roll(3)])
    config = rope_config(rope_type="default", rope_theta=1e4)
    config.rope_parameters["mrope_section"] = sections
    y, rotated_key = apply_rotary_pos_emb(x, key, *rotary(config)(x, positions))
    matches("mrope_rotary_embedding", y, x, positions, sections, interleaved)
    x, key, y, rotated_key = (each[0].transpose(0, 1) for each in (x, key, y, rotated_key))
    matches("mrope_rotary_embedding_varlen", y, x, positions[:, 0], sections, interleaved)
    matches("mrope_rotary_embedding_qk_varlen", [y, rotated_key], x, key, positions[:, 0], sections, interleaved)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_fused_norms_agree_with_qwen3(dtype):
    x, key, value, *gains = tensors(2, (1, 4, 10, 128), *[(1, 2, 10, 128)] * 2, 128, 128, dtype=dtype)
    norms = [Qwen3RMSNorm(128), Qwen3RMSNorm(128)]
    for norm, gain in zip(norms, gains, strict=True):
        norm.weight.data = gain / 2
    cos, sin = LlamaRotaryEmbedding(rope_config(rope_type="default", rope_theta=1e4))(x, torch.arange(10)[None])
    q, k = apply_rotary_pos_emb(norms[0](x), norms[1](key), cos, sin)
    y = torch.nn.functional.scaled_dot_product_attention(q, k, value, is_causal=True, enable_gqa=True)
    fused = {
        "rope_cos": cos[0, :, :64],
        "rope_sin": sin[0, :, :64],
        "q_norm_gain": gains[0] / 2,
        "k_norm_gain": gains[1] / 2,
    }
    matches("group_query_attention", [y, k, value], x, key, value, **fused)


def assert_routes(logits, weights, experts, **attrs):
    """Expert e returns the e-th unit vector, so the result shows each weight."""
    tokens, count = logits.shape
    y = torch.zeros(tokens, count).scatter(1, experts, weights)
    x, fc1, fc2 = torch.ones(tokens, count), torch.eye(count)[:, None], torch.eye(count)[..., None]
    given = (to_numpy(each.detach()) for each in (y, x, logits, fc1, fc2))
    opgold.assert_conforms("moe", *given, experts.shape[1], activation="identity", **attrs)


@pytest.mark.parametrize("renormalize", [False, True])
def test_grouped_routing_agrees_with_deepseek(renormalize):
    groups = {"n_group": 8, "topk_group": 4, "routed_scaling_factor": 2.5}
    sizes = {"num_experts_per_tok": 8, "num_local_experts": 256, "hidden_size": 16}
    router = DeepseekV3TopkRouter(SimpleNamespace(**groups, **sizes, norm_topk_prob=renormalize))
    x, weight, bias = tensors(3, (33, 16), (256, 16), 256)
    router.weight.data, router.e_score_correction_bias = weight / 4, bias / 4 - 1
    correction = to_numpy(router.e_score_correction_bias)
    assert_routes(
        *router(x), routing_mode="grouped", renormalize=renormalize, e_score_correction_bias=correction, **groups
    )


@pytest.mark.parametrize("eps", [0.01, 0.2])
def test_the_sparse_mixer_agrees_with_phimoe(eps):
    logits = tensors(4, (200, 16))[0] + torch.linspace(-4, 4, 200)[:, None]
    assert_routes(logits, *sparsemixer(logits, eps, training=False), routing_mode="sparse_mixer", sparse_mixer_eps=eps)


@pytest.mark.parametrize("rule", ["torch_recurrent_gated_delta_rule", "torch_chunk_gated_delta_rule"])
@pytest.mark.parametrize("length", [1, 130])
def test_the_delta_rule_agrees_with_qwen3_next(rule, length):
    shapes = *[(1, length, 2, 128)] * 2, (1, length, 4, 64), *[(1, length, 4)] * 2, (1, 4, 128, 64), 4, 4
    x, key, value, beta, gate, state, bias, rate = tensors(5, *shapes)
    key, beta = torch.nn.functional.normalize(key, dim=-1), beta.sigmoid()
    decay = -rate.exp() * torch.nn.functional.softplus(gate + bias)
    shared = (each.repeat_interleave(2, 2) for each in (x, key))
    found = getattr(modeling_qwen3_next, rule)(
        *shared, value, decay, beta, initial_state=state.clone(), output_final_state=True
    )
    matches("gated_delta_update", found, x, key, value, beta, gate, state, gate_bias=bias, gate_scale=rate)


def test_the_state_space_update_agrees_with_mamba2():
    shapes = *[(2, 9, 4, 64)] * 2, (2, 9, 4), *[(2, 9, 2, 128)] * 2, (2, 4, 64, 128), 4, 4, 4
    x, gate, dt, b_mat, c_mat, state, rate, skip, bias = tensors(6, *shapes)
    rate, held = -rate.exp(), state.clone()
    by_head = {"A": rate[:, None, None], "D": skip[:, None], "dt_bias": bias[:, None], "dt_softplus": True}
    steps = [
        mamba2_selective_state_update(
            held, x[:, t], dt[:, t, :, None], B=b_mat[:, t], C=c_mat[:, t], z=gate[:, t], **by_head
        )
        for t in range(9)
    ]
    found = [torch.stack(steps, 1), held]
    matches("ssd_update", found, x, dt, rate, b_mat, c_mat, skip, bias, gate, state, dt_softplus=True)


def test_deformable_attention_agrees_with_deformable_detr():
    shapes, starts = [(25, 38), (13, 19), (7, 10), (1, 5)], torch.tensor([0, 950, 1197, 1267])
    value, locations, weights = tensors(7, (2, 1272, 8, 32), (2, 30, 8, 4, 4, 2), (2, 30, 8, 4, 4))
    locations = locations / 3 + 0.5
    locations[0, 0] = torch.from_numpy(np.resize(np.float32([0, 1, 0.5]), (8, 4, 4, 2)))
    y = MultiScaleDeformableAttention()(value, torch.tensor(shapes), shapes, starts, locations, weights, 64)
    matches("ms_deform_attention", y, value, torch.tensor(shapes), starts, locations, weights)
