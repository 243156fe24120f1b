import mpmath
import numpy as np
from ml_dtypes import bfloat16

from torch_faults import Example, Fault

FAULTS = [
    Fault(
        "prod",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "bf16 `[17, 17, 17]`", "4896", "4913, or 4928 in bf16", "The running product is kept in 16 bits",
        Example("prod", [np.array([17, 17, 17], bfloat16)], 4896, lambda: mpmath.mpf(17) ** 3),
    ),
    Fault(
        "nansum",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "bf16 `[[[256, 1], [0, 0]], [[1, 0], [0, 0]]]`, axes 0 and 2", "256", "258",
        "Over axes that are not neighbours, partial sums are stored in 16 bits",
        Example("nansum", [np.array([[[256, 1], [0, 0]], [[1, 0], [0, 0]]], bfloat16), [0, 2]], 256, lambda: 256 + 2),
    ),
    Fault(
        "nanmean",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "f16 `[60000, 60000]`", "inf", "60000", "The sum and the count are rounded to 16 bits before they are divided",
        Example("nanmean", [np.float16([60000, 60000])], np.inf, lambda: mpmath.fsum([60000, 60000]) / 2),
    ),
]  # fmt: skip
