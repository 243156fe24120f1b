from .fault import Fault, has_nan, has_subnormal, when

TITLE, PACKAGE = "JAX", "jax"
PRELUDE = """\
import jax
import jax.numpy as jnp
import numpy as np
"""

FAULTS = [
    Fault(
        "layer_norm", when("value nan"), "By default the variance is the mean of squares less the squared mean",
        "jax.nn.standardize(np.float32([40000, 40001, 40002, 40003]))[0]", "-1.5 / sqrt(1.25 + mpf(1e-5))",
    ),
    Fault(
        "frexp", when("value", also=has_subnormal), "A subnormal is flushed while it is scaled",
        "jnp.frexp(np.float32(3 * 2.0**-140))[0]", "0.75",
    ),
    Fault(
        "remainder mod", when("value", also=has_subnormal), "A subnormal is read as 0, but returned with its sign",
        "jnp.remainder(np.float32(-(2.0**-130)), np.float32(1))", "1 - mpf(2) ** -130",
    ),
    Fault(
        "sort argsort unique topk argmax argmin searchsorted bucketize", when("value shape", also=has_subnormal),
        "Comparisons read subnormals as 0, so all of them tie",
        "jnp.sort(np.float32([2.0**-130, 2.0**-140]))[0]", "mpf(2) ** -140",
    ),
    Fault(
        "mul", when("zero-sign nan", "bool"), "A product with a bool is a selection",
        "jnp.multiply(np.float32([np.nan]), np.array([False]))[0]", "nan",
    ),
    Fault(
        "topk", when("nan value", also=has_nan), "A NaN whose sign bit is set is the least of all",
        "jax.lax.top_k(np.float32([1, -np.nan]), 1)[0][0]", "nan", convention=True,
    ),
    Fault(
        "scaled_dot_product_attention", when("nan value", also=lambda call: call["attn_mask"] is not None),
        "A query whose every key is masked gives NaN, or for a bool mask the values' mean. Ours gives 0",
        """
        x = np.ones((1, 1, 1, 1), np.float32)
        jax.nn.dot_product_attention(x, x, x, bias=-np.inf * x)[0, 0, 0, 0]
        """, "0", convention=True,
    ),
    Fault(
        "index_put", when("error"), "A value may not have more leading ones than its place",
        "jnp.zeros(2).at[:].set(jnp.ones((1, 2)))", convention=True,
    ),
]  # fmt: skip
