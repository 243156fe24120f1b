import numpy as np

from .fault import Fault, got, has_nan, is_empty, when

TITLE, PACKAGE = "RSTSR", "rstsr-faer-py"
BACKEND = "array-api:rstsr_faer.api"
PRELUDE = """\
import numpy as np
import rstsr_faer.api as xp
from math import inf, nan
def f32(values): return xp.asarray(values, dtype=xp.float32)
"""
_EXTREMES = "amax amin aminmax max min"

FAULTS = [
    Fault(
        "var std", when("value nan inf"), "The variance is the mean square less the squared mean, which cancel",
        "xp.var(f32([10000, 10001])).item()", "0.25",
    ),
    Fault(
        "logaddexp", when("inf nan"), "It takes log(exp(a) + exp(b)), whose terms overflow and underflow",
        "xp.logaddexp(f32(100), f32(0)).item()", "log(exp(100) + 1)",
    ),
    Fault(
        "logaddexp", when("value"), "In that formula, the sum rounds the smaller term away",
        "xp.logaddexp(f32(0), f32(-20)).item()", "log(1 + exp(-20))",
    ),
    Fault(
        "acosh", lambda _, v: v.kind == "nan" and got(v) != "nan", "Some negative numbers get a result, not NaN",
        "xp.acosh(f32(-100)).item()", "nan",
    ),
    Fault(
        f"{_EXTREMES} norm", lambda _, v: v.kind == "inf" and got(v).lstrip("-") == "3.4028235e+38",
        "The search starts from the largest finite number, so an infinity cannot be the result",
        "xp.max(f32([-inf])).item()", "-inf",
    ),
    Fault(
        _EXTREMES, when("error", also=is_empty), "It refuses an empty array even where the reduced axis is not empty",
        "xp.max(xp.zeros((0, 3)), axis=1)",
    ),
    Fault(
        "norm", when("nan", also=lambda call: call["p"] == 0 and has_nan(call)),
        "The count of nonzero elements is NaN if one of them is",
        "xp.linalg.vector_norm(f32([1, nan]), ord=0).item()", "2",
    ),
    Fault(
        "eig", when("value", also=lambda call: np.linalg.eigvals(call["x"]).imag.any()),
        "The eigenvectors of small complex eigenvalues are wrong. They are right once the matrix is scaled up",
        """
        a = f32([[0, 1, 1, 0], [-1, 0, 0, 1], [0, 0, 0, 2], [0, 0, -2, 0]]) * 2.0**-30
        values, vectors = map(np.from_dlpack, xp.linalg.eig(a))
        round(abs(vectors[0, values.imag.argmax()]), 3)
        """,
        "0.5",
    ),
    Fault(
        "arange", when("shape value"), "The ends are rounded to f32 before the length is worked out",
        "xp.arange(2**24 - 3, 2**24 + 1, dtype=xp.float32).size", "4",
    ),
    Fault(
        "take_along_dim", when("error", also=is_empty), "It panics where an empty index is broadcast against the array",
        "xp.take_along_axis(xp.ones((1, 1)), xp.zeros((0, 1), dtype=xp.int64), axis=1)",
    ),
    Fault(
        "remainder mod", lambda _, v: "mixed-dtype" in v.detail, "It does not promote, though the standard does",
        "xp.remainder(f32(3), xp.asarray(2.0))",
    ),
    Fault(
        "real", when("error", "f32 f64"), "It refuses a real array, which the standard has allowed since 2024.12",
        "xp.real(f32(1))",
    ),
]  # fmt: skip
