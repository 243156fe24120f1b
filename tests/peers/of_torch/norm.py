import numpy as np
from ml_dtypes import bfloat16

from peers.fault import Example, Fault, got, has_a_large_group_mean


def stores_statistics(call):
    """Given ones are converted in f32 only on the path for dense tensors."""
    return call["running_mean"] is None or not all(x.flags.c_contiguous for _, x in call.tensors())


FAULTS = [
    Fault(
        "batch_norm instance_norm",
        lambda call, v: call.dtype.is_half and stores_statistics(call) and v.kind in ("value", "inf", "nan"),
        "The mean and the deviation are stored in 16 bits",
        "F.batch_norm(tensor([[128], [129]]).bfloat16(), None, None, training=True)[0, 0]", "-0.5 / sqrt(0.25 + 1e-5)",
        example=Example("batch_norm", [np.array([[128], [129]], bfloat16)], 0),
    ),
    Fault(
        "instance_norm",
        lambda call, v: call["weight"] is None and "mixed dtype" in v.detail,
        "On 16-bit data, an f32 bias is refused unless there is a weight too",
        "F.instance_norm(ones(1, 1, 2).bfloat16(), torch.zeros(1), ones(1), None, ones(1), use_input_stats=False)",
    ),
    Fault(
        "batch_norm instance_norm",
        lambda call, v: not call["x"].size and "IndexError" in v.detail,
        "It reads the first weight",
        "F.batch_norm(ones(2, 0), None, None, ones(0), training=True)",
    ),
    Fault(
        "group_norm",
        lambda call, v: call["x"].strides[1] < call["x"].strides[-1] and v.kind in ("value", "nan")
        and has_a_large_group_mean(call),
        "In this layout the variance is the mean of squares less the squared mean",
        """
        x = tensor([[[[40000.0, 40001], [40002, 40003]]] * 2]).to(memory_format=torch.channels_last)
        F.group_norm(x, 1)[0, 0, 0, 0]
        """,
        "-1.5 / sqrt(1.25 + 1e-5)",
        example=Example("group_norm", [np.float32([[[[40000, 40001], [40002, 40003]]] * 2]), 1], -473.892578125),
    ),
    Fault(
        "normalize",
        lambda call, v: call.dtype == "f16" and got(v) in ("nan", "inf", "-inf"),
        "eps is rounded to f16, where the default is 0",
        "F.normalize(torch.zeros(1, 2).half())[0, 0]", "0 / mpf(1e-12)",
        example=Example("normalize", [np.float16([[0, 0]])], np.nan),
    ),
]  # fmt: skip
