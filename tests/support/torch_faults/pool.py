import mpmath
import numpy as np

from torch_faults import Example, Fault

MAXIMA = " ".join(f"max_pool{rank}{suffix}" for rank in ("", "1d", "2d", "3d") for suffix in ("", "_with_indices"))

FAULTS = [
    Fault(
        MAXIMA,
        lambda call, v: call["x"].ndim == 4 and len(call["kernel_size"]) == 3 and "memory format" in v.detail,
        "three axes without a batch, laid out like a channels-last image", "An error", "The maxima",
        "The strides are taken for those of a batch of images",
    ),
    Fault(
        MAXIMA,
        lambda call, v: call["x"].itemsize <= 2 and "numeric_limits<integer_t>" in v.detail,
        "channels-last i8 with over 127 positions", "An error", "The maxima",
        "Positions are kept in an integer as narrow as the data",
    ),
    Fault(
        "adaptive_avg_pool adaptive_avg_pool3d",
        lambda call, v: call.dtype.is_half and len(call["output_size"]) == 3 and v.kind in ("value", "inf", "nan"),
        "f16 `[2048, 1, 1, 0]` as one window of three axes", "512", "512.5", "The sum is kept in 16 bits",
        Example(
            "adaptive_avg_pool3d", [np.float16([[[[2048, 1, 1, 0, 0, 0, 0, 0]]]]), [1, 1, 2]], 512,
            lambda: mpmath.fsum([2048, 1, 1]) / 4,
        ),
    ),
]  # fmt: skip
