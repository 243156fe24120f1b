from typing import Any

from opgold.oracle.backends.jax_ops import Array, jnp, nn


def scaled_dot_product_attention(
    x: Array, key: Array, value: Array, attn_mask: Array, is_causal: bool, q_scale: Any
) -> Array:
    if x.ndim != 4 or key.shape != value.shape or x.shape[0] != key.shape[0] or hasattr(q_scale, "shape"):
        raise NotImplementedError("JAX takes four axes, values in the keys' shape, and one scale")
    masks = {} if attn_mask is None else {"mask" if attn_mask.dtype == bool else "bias": attn_mask}
    tensors = (jnp.swapaxes(each, 1, 2) for each in (x, key, value))
    return jnp.swapaxes(nn.dot_product_attention(*tensors, scale=q_scale, is_causal=is_causal, **masks), 1, 2)
