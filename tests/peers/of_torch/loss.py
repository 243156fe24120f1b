import numpy as np
from ml_dtypes import bfloat16

from peers.fault import Example, Fault


def bf16(*values):
    return np.array(values, bfloat16)


FAULTS = [
    Fault(
        "mse_loss smooth_l1_loss huber_loss",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "Each step is rounded to 16 bits",
        "F.mse_loss(tensor([256]).bfloat16(), tensor([-1]).bfloat16(), reduction='none')[0]", "mpf(257) ** 2",
        example=Example("mse_loss", [bf16(256), bf16(-1), "none"], 65536),
    ),
    Fault(
        "binary_cross_entropy binary_cross_entropy_with_logits kl_div",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "Each step is rounded to 16 bits, and then two of them cancel",
        "F.binary_cross_entropy_with_logits(tensor([-6]).bfloat16(), tensor([0]).bfloat16())", "log(1 + exp(-6))",
        example=Example("binary_cross_entropy_with_logits", [bf16(-6), bf16(0)], 0),
    ),
    Fault(
        "nll_loss cross_entropy linear_cross_entropy",
        lambda call, v: call.dtype.is_half and call["reduction"] != "none" and v.kind in ("value", "inf", "nan"),
        "The totals are kept in 16 bits",
        "F.nll_loss(tensor([[-60000], [-60000]]).half(), tensor([0, 0]))", "mpf(120000) / 2",
        example=Example("nll_loss", [np.float16([[-60000]] * 2), np.int64([0, 0])], np.inf),
    ),
    Fault(
        "cross_entropy linear_cross_entropy",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "Its log_softmax keeps the sum in 16 bits",
        "F.cross_entropy(tensor([[0, -6]]).bfloat16(), tensor([0]))", "log(1 + exp(-6))",
        example=Example("cross_entropy", [bf16([0, -6]), np.int64([0])], 0),
    ),
]  # fmt: skip
