import numpy as np
from ml_dtypes import bfloat16

from peers.fault import Example, Fault

FAULTS = [
    Fault(
        "prod",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "The running product is kept in 16 bits",
        "tensor([17, 17, 17]).bfloat16().prod()", "mpf(17) ** 3",
        example=Example("prod", [np.array([17, 17, 17], bfloat16)], 4896),
    ),
    Fault(
        "nansum",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "Over axes that are not neighbours, partial sums are stored in 16 bits",
        "tensor([[[256, 1], [0, 0]], [[1, 0], [0, 0]]]).bfloat16().nansum((0, 2))[0]", "256 + 2",
        example=Example("nansum", [np.array([[[256, 1], [0, 0]], [[1, 0], [0, 0]]], bfloat16), [0, 2]], 256),
    ),
    Fault(
        "nanmean",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "The sum and the count are rounded to 16 bits before they are divided",
        "tensor([60000, 60000]).half().nanmean()", "fsum([60000, 60000]) / 2",
        example=Example("nanmean", [np.float16([60000, 60000])], np.inf),
    ),
]  # fmt: skip
