import numpy as np

from peers.fault import Example, Fault, backward

MAXIMA = " ".join(f"max_pool{rank}{suffix}" for rank in ("", "1d", "2d", "3d") for suffix in ("", "_with_indices"))

FAULTS = [
    Fault(
        f"{MAXIMA} {backward(MAXIMA)}",
        lambda call, v: call["x"].ndim == 4 and len(call["kernel_size"]) == 3 and "memory format" in v.detail,
        "The strides are taken for those of a batch of images",
        "F.max_pool3d(ones(2, 3, 4, 5).to(memory_format=torch.channels_last), 2)",
    ),
    Fault(
        MAXIMA,
        lambda call, v: call["x"].itemsize <= 2 and "numeric_limits<integer_t>" in v.detail,
        "Positions are kept in an integer as narrow as the data",
        "F.max_pool2d(ones(1, 2, 12, 12).char().to(memory_format=torch.channels_last), 2)",
    ),
    Fault(
        "adaptive_avg_pool adaptive_avg_pool3d",
        lambda call, v: call.dtype.is_half and len(call["output_size"]) == 3 and v.kind in ("value", "inf", "nan"),
        "The sum is kept in 16 bits",
        "F.adaptive_avg_pool3d(tensor([[[[2048, 1, 1, 0, 0, 0, 0, 0]]]]).half(), (1, 1, 2))[0, 0, 0, 0]",
        "fsum([2048, 1, 1]) / 4",
        example=Example("adaptive_avg_pool3d", [np.float16([[[[2048, 1, 1, 0, 0, 0, 0, 0]]]]), [1, 1, 2]], 512),
    ),
]  # fmt: skip
