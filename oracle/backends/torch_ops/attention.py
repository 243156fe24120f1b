from typing import Any

from opgold.oracle.backends.torch_ops import F, Tensor


def scaled_dot_product_attention(
    x: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor, is_causal: bool, q_scale: Any
) -> Tensor:
    if hasattr(q_scale, "shape") or (is_causal and attn_mask is not None):
        raise NotImplementedError("PyTorch takes one scale for all heads, and either a mask or is_causal")
    grouped = x.dim() > 2 and x.shape[-3] != key.shape[-3]
    attention = F.scaled_dot_product_attention
    return attention(x, key, value, attn_mask, is_causal=is_causal, scale=q_scale, enable_gqa=grouped)
