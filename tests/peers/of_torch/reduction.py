import numpy as np
from ml_dtypes import bfloat16

from peers.fault import Example, Fault

SHARED_FROM = 32768


def _is_shared_among_threads(call):
    return call.outputs[0].size == 1 and max(x.size for _, x in call.tensors()) >= SHARED_FROM


def _on_two_threads(setting, reduction):
    return f"""
    {setting}
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    y = {reduction}
    torch.set_num_threads(threads)
    y
    """


FAULTS = [
    Fault(
        "sum einsum",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan") and _is_shared_among_threads(call),
        "Where threads share one long sum, each one's part is stored in 16 bits",
        _on_two_threads("x = tensor([256, 1] + [0] * 65536 + [-256]).bfloat16()", "x.sum()"), "256 + 1 - 256",
    ),
    Fault(
        "nansum nanmean",
        lambda call, v: v.detail.endswith("expected nan") and _is_shared_among_threads(call),
        "Where threads share one long sum, a part in which opposite infinities made NaN is skipped as if it were data",
        _on_two_threads("x = tensor([inf, -inf] + [0] * 65536)", "x.nansum()"), "inf - inf",
    ),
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
