from typing import Any

from opgold.oracle.backends.onnxruntime_ops import held_as_f32, node
from opgold.spec.dtypes import Array


def scaled_dot_product_attention(
    x: Array, key: Array, value: Array, attn_mask: Array | None, is_causal: bool, q_scale: Any
) -> Array:
    if x.ndim != 4 or x.shape[0] != key.shape[0] or hasattr(q_scale, "shape"):
        raise NotImplementedError("ONNX takes four axes, and one scale")
    if attn_mask is not None and attn_mask.shape[-2:] != (x.shape[2], key.shape[2]):
        raise NotImplementedError("ONNX Runtime needs a mask that spells out the queries and keys")
    scale = None if q_scale is None else held_as_f32(x, q_scale)
    return node("Attention", x, key, value, attn_mask, is_causal=int(is_causal), scale=scale)
