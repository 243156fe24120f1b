import numpy as np

from opgold.spec.dtypes import dtype_of

from .fault import Fault, got, has_nan, has_subnormal, is_not_finite, when

TITLE, PACKAGE = "JAX", "jax"
PRELUDE = """\
import jax
import jax.numpy as jnp
import numpy as np
"""


def _converts_a_subnormal(call):
    joined = call.args.get("tensors")
    converted = [x for x in joined if dtype_of(x.dtype) != call.dtype] if joined else [call["x"]]
    return any(((x != 0) & (abs(x) < 2.0**-126)).any() for x in converted)


def _is_scaled_by_lapack(call):
    sizes, limits = abs(call["x"]).max((-2, -1)), np.finfo(call["x"].dtype)
    least = np.sqrt(limits.tiny) / limits.eps
    return ((sizes > 0) & (sizes < least) | (sizes > 1 / least)).any()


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
        "sort argsort unique topk argmax argmin searchsorted bucketize fmin fmax",
        when("value shape", also=has_subnormal),
        "Comparisons read subnormals as 0, so all of them tie",
        "jnp.sort(np.float32([2.0**-130, 2.0**-140]))[0]", "mpf(2) ** -140",
    ),
    Fault(
        "cast cast_like concat stack", when("value", also=_converts_a_subnormal),
        "A conversion flushes subnormals, where opgold's rounds once",
        """
        with jax.enable_x64(True):
            y = jnp.asarray(np.float32(2.0**-140)).astype(np.float64)
        y
        """, "mpf(2) ** -140", convention=True,
    ),
    Fault(
        "log1p xlog1py", when("value", "f64"), "In f64, it loses two digits near 1 - √2",
        """
        with jax.enable_x64(True):
            y = jnp.log1p(np.float64(-0.41))
        y
        """, "log1p(mpf(-0.41))",
    ),
    Fault(
        "cumsum cumprod", when("value inf nan", "f16 bf16"), "The running value is kept in 16 bits",
        "jnp.cumsum(np.float16([2048, 0, 1, 0, 1]))[4]", "2050",
    ),
    Fault(
        "mul outer", when("zero-sign nan", "bool"), "A product with a bool is a selection",
        "jnp.multiply(np.float32([np.nan]), np.array([False]))[0]", "nan",
    ),
    Fault(
        "topk", when("nan value", also=has_nan), "A NaN whose sign bit is set is the least of all",
        "jax.lax.top_k(np.float32([1, -np.nan]), 1)[0][0]", "nan", convention=True,
    ),
    Fault(
        "scaled_dot_product_attention", when("nan inf value", also=lambda call: call["attn_mask"] is not None),
        "A query whose every key is masked gives NaN, or for a bool mask the values' mean. Ours gives 0",
        """
        x = np.ones((1, 1, 1, 1), np.float32)
        jax.nn.dot_product_attention(x, x, x, bias=-np.inf * x)[0, 0, 0, 0]
        """, "0", convention=True,
    ),
    Fault(
        "scaled_dot_product_attention", when("nan", also=lambda call: call["is_causal"] and is_not_finite(call)),
        "A masked key gets a finite score, so it is attended to where those in sight score -inf",
        """
        x, key, value = np.float32([[1, 1], [-np.inf, 0], [3, 7]]).reshape(3, 1, 2, 1, 1)
        jax.nn.dot_product_attention(x, key, value, is_causal=True)[0, 0, 0, 0]
        """, "nan",
    ),
    Fault(
        "var std", when("nan", also=lambda call: call["correction"] >= np.prod(np.take(call["x"].shape, call["dims"]))),
        "With no degree of freedom left it gives NaN, and does not divide by 0",
        "jnp.var(np.float32([1, 2]), ddof=2)", "inf", convention=True,
    ),
    Fault(
        "div floor_divide", when("value", "f32", also=lambda call: np.any(abs(call["other"]) > 2.0**126)),
        "A broadcast divisor becomes its reciprocal, which is flushed to 0 for the largest numbers",
        "jnp.divide(np.float32([1e30, 1e30]), np.float32(1e38))[0]", "mpf(1e30) / 1e38",
    ),
    Fault(
        "eig", when("value", also=_is_scaled_by_lapack),
        "SciPy 1.17's LAPACK scales a matrix that is far from size 1, and does not scale the eigenvalues back",
        "jnp.linalg.eig(np.float32([[2.0**42]]))[0][0].real", "2**42",
    ),
    Fault(
        "asin", lambda _, v: v.kind == "value" and float(got(v)) == 0,
        "The smallest normal numbers are halved on the way, and flushed",
        "jnp.arcsin(np.float32(1.5 * 2.0**-126))", "asin(1.5 * mpf(2) ** -126)",
    ),
    Fault(
        "amin amax min max norm", when("nan", also=lambda call: has_nan(call) and np.isinf(call.args.get("p", np.inf))),
        "A NaN is lost from long rows of a matrix",
        "jnp.min(np.tile(np.float32([np.nan] + [0] * 1023), (5, 1)), -1)[0]", "nan",
    ),
    Fault(
        "max_pool max_pool1d max_pool2d max_pool3d",
        lambda call, v: v.detail.endswith("expected nan") and has_nan(call) and call["x"].size > 1024,
        "A NaN is lost from the windows of a large tensor",
        """
        x = np.float32([np.nan] + [0] * 4095)
        jax.lax.reduce_window(x, -np.inf, jax.lax.max, (2,), (2,), "VALID")[0]
        """, "nan",
    ),
    Fault(
        "sum mean", when("value", also=lambda call: call.dtype.is_half and call["dtype"] is not None),
        "A 16-bit `dtype` is also the accumulator's",
        "jnp.sum(np.float32([2048, 1, 1]), dtype=jnp.float16)", "2050", convention=True,
    ),
    Fault(
        "quantile nanquantile", when("value", also=lambda call: call["interpolation"] == "nearest"),
        "Halfway between two ranks, `nearest` takes the lower and not the even one",
        'jnp.quantile(np.float32([0, 1, 2, 3]), 0.5, method="nearest")', "2", convention=True,
    ),
    Fault(
        "index_put", when("error"), "A value may not have more leading ones than its place",
        "jnp.zeros(2).at[:].set(jnp.ones((1, 2)))", convention=True,
    ),
]  # fmt: skip
