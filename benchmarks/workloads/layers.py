"""Parts of models for which the peers need more than a call of the same name."""

import numpy as np
import torch
from torch.nn import functional

from workloads.workload import Node, Workload, scaled


def four_bit_layer(rows, size=2048):
    """Each library gets the same weights in its own packing. Ours is GGUF's q4_0. PyTorch is tuned only for bf16."""
    random = np.random.default_rng(0)
    codes = random.integers(16, size=(size, size // 32, 32), dtype=np.uint8)
    scales = random.random((size, size // 32)).astype("f2")
    blocks = np.concatenate([scales[..., None].view(np.uint8), codes[..., :16] | codes[..., 16:] << 4], -1)
    packed = torch._convert_weight_to_int4pack_for_cpu(torch.from_numpy(codes).reshape(size, size).int(), 1)
    parts = torch.from_numpy(np.stack([scales.T, 0 * scales.T], -1)).bfloat16().contiguous()
    inputs = "x", codes[..., ::2] | codes[..., 1::2] << 4, scales.astype("f4").ravel()
    return Workload(
        "qlinear_woq",
        {"x": (rows, size), "weight": lambda _: blocks.reshape(size, -1)},
        lambda x, _: torch._weight_int4pack_mm_for_cpu(x.bfloat16(), packed, 32, parts),
        Node("com.microsoft.MatMulNBits", inputs, {"K": size, "N": size, "bits": 4, "block_size": 32}),
        {"scheme": "q4_0"},
        f"to {size}, 4 bits",
    )


def _rotated(x, positions, cos, sin):
    (a, b), cos, sin = x.chunk(2, -1), cos[positions].unsqueeze(1), sin[positions].unsqueeze(1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def rotary_embedding(heads, length, width):
    angles = length, width // 2
    tensors = {"x": (1, heads, length, width), "position_ids": lambda _: np.arange(length)[None]}
    node = Node("RotaryEmbedding", ("x", "cos", "sin", "position_ids"))
    return Workload("rotary_embedding", tensors | {"cos": angles, "sin": angles}, _rotated, node)


def _mixed(x, logits, first, second):
    (weights, chosen), y = logits.softmax(-1).topk(2), torch.zeros_like(x)
    for expert in range(len(first)):
        tokens, rank = torch.where(chosen == expert)
        hidden = functional.silu(functional.linear(x[tokens], first[expert]))
        y.index_add_(0, tokens, functional.linear(hidden, second[expert]) * weights[tokens, rank, None])
    return y


def mixture_of_experts(tokens):
    experts = {"fc1_experts": scaled(8, 1024, 512), "fc2_experts": scaled(8, 512, 1024)}
    tensors = {"x": (tokens, 512), "router_logits": (tokens, 8), **experts}
    settings = {"k": 2, "activation_type": "silu"}
    node = Node("com.microsoft.MoE", ("x", "router_logits", "fc1_experts", "", "fc2_experts"), settings)
    return Workload("moe", tensors, _mixed, node, {"top_k": 2}, "2 of 8 experts, 1024 wide", constants=tuple(experts))


def upsampling(shape, size):
    return Workload(
        "upsample_bilinear2d",
        {"x": shape},
        lambda x: functional.interpolate(x, (size, size), mode="bilinear"),
        Node("Resize", ("x", "", "", np.array([*shape[:2], size, size])), {"mode": "linear"}),
        {"sizes": [size, size]},
        f"to {size}×{size}",
    )
