import numpy as np

from .fault import Fault, has_nan, is_not_finite, when

TITLE, PACKAGE = "NumPy", "numpy"
PRELUDE = """\
import numpy as np
from ml_dtypes import bfloat16
"""
_NUMERIC = "value nan inf"

FAULTS = [
    Fault(
        "sum mean nansum nanmean cumsum trace", when(_NUMERIC, "f16 bf16"),
        "Sums are kept in 16 bits, except along a contiguous axis of f16",
        "np.float16([[2048, 0], [1, 0], [1, 0]]).sum(axis=0)[0]", "2050",
    ),
    Fault(
        "var std norm", when(_NUMERIC, "f16 bf16"), "Squares are stored in 16 bits, where they also overflow",
        "np.linalg.norm(np.float16([1000]), axis=0)", "1000",
    ),
    Fault(
        "prod cumprod", when(_NUMERIC, "f16 bf16"), "The running product is kept in 16 bits",
        "np.float16([300, 300, 1 / 256]).cumprod()[2]", "mpf(300) * 300 / 256",
    ),
    Fault(
        "einsum cross", when(_NUMERIC, "f16 bf16"), "Each product is rounded to 16 bits",
        "np.cross(np.float16([65, 64, 0]), np.float16([66, 65, 0]))[2]", "65 * 65 - 64 * 66",
    ),
    Fault(
        "round", when(_NUMERIC, "f16 bf16", lambda call: call["decimals"]), "The scaled number is stored in 16 bits",
        "np.round(np.array([0.314453125], bfloat16), 2)[0]", "mpf(31) / 100",
    ),
    Fault(
        "norm", when("dtype", "bf16"), "It takes bf16 for an integer type, and gives f64",
        "np.linalg.norm(np.ones(2, bfloat16), axis=0).itemsize", "2", convention=True,
    ),
    Fault(
        "sinc", when(_NUMERIC, "f16"), "πx is stored in 16 bits, where it also overflows",
        "np.sinc(np.float16(30000.0))", "0",
    ),
    Fault(
        "arange", when(_NUMERIC, "f16 bf16 f32"), "The step is the difference of two rounded elements",
        "np.arange(-0.3, 33, 0.1, dtype=np.float32)[322]", "mpf(-0.3) + 322 * mpf(0.1)",
    ),
    Fault(
        "log1p", when("inf", "complex64 complex128"), "The modulus overflows before its logarithm is taken",
        "np.log1p(np.complex64(3e38 + 3e38j)).real", "log1p(mpc(3e38, 3e38)).real",
    ),
    Fault(
        "cast cast_like", when("value inf", "bf16 f8e4m3 f8e5m2 f8e4m3fnuz f8e5m2fnuz f6e2m3 f6e3m2 f4e2m1 f8e8m0"),
        "ml_dtypes rounds twice, through f32",
        "np.float64(1 + 2**-8 + 2**-40).astype(bfloat16).astype(np.float64)", "1 + mpf(2) ** -7",
    ),
    Fault(
        "sort unique median nanmedian kthvalue", when("value shape", "f16", lambda call: call["x"].size > 1000),
        "With AVX-512, the sort of f16 can leave repeated negative numbers out of order",
        "np.sort(np.resize(np.float16([-1, -2, -3]), 3000))[1999]", "-2", only_with=("AVX512", -1.0),
    ),
    Fault(
        "unique", when("nan value", "f16", lambda call: call["dim"] is not None and has_nan(call)),
        "Rows of f16 that start with NaN come first, where those of f32 come last",
        "np.unique(np.float16([[1], [np.nan]]), axis=0)[0, 0]", "1",
    ),
    Fault(
        "isclose allclose", when("value", "i64 u64"), "Integers are subtracted as f64",
        "np.isclose(2**62, 2**62 + 2, rtol=0)", "False",
    ),
    Fault(
        "isclose allclose", when("value", "complex64 complex128", is_not_finite),
        "Where a modulus overflows, an infinity is close to a finite number",
        "np.isclose(np.complex64(np.inf), np.complex64(3e38 + 3e38j))", "False",
    ),
    Fault(
        "pow", when("error", also=lambda call: not call.dtype.inexact), "It refuses an integer to a negative power",
        "np.power(np.int32(2), np.int32(-1))", convention=True,
    ),
    Fault(
        "pow", when("nan", "complex64", also=lambda call: (np.abs(call["x"]) > 1e12).any()),
        "A small negative whole power is multiplied out before it is inverted, and overflows",
        "np.power(np.complex64(1e20 + 3j), np.complex64(-3)).real", "(mpc(1e20, 3) ** -3).real",
    ),
    Fault(
        "inner", when("nan", also=lambda call: any(x.ndim == 0 and x == 0 for _, x in call.tensors())),
        "With a factor of rank 0 that is zero, BLAS does not read the other",
        "np.inner(np.float32(0), np.float32([np.nan, np.nan]))[0]", "0 * nan",
    ),
    Fault("sign sgn", when("error", "bool"), "It has no sign of a bool", "np.sign(True)", convention=True),
]  # fmt: skip
