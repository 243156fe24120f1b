import numpy as np
from ml_dtypes import bfloat16

from opgold.oracle.backends.loading import implementers
from opgold.spec.registry import all_names
from peers.fault import Example, Fault

ACTIVATED = " ".join(
    name for name, op in all_names().items()
    if name == op.name and "activation" in op.params and "torch" in implementers(name)
)  # fmt: skip

FAULTS = [
    Fault(
        f"gelu {ACTIVATED}",
        lambda call, v: "gelu" in (call.op.name, call.args.get("activation")) and v.detail == "got nan, expected inf",
        "The vector path; one element alone is right",
        "F.gelu(tensor([inf, inf]))[0]", "inf * ncdf(inf)",
        example=Example("gelu", [np.float32([np.inf] * 2)], np.nan),
        only_with=("AVX512", np.nan),
    ),
    Fault(
        "softmax softmin",
        lambda call, v: call.dtype.is_half and call["dim"] < call["x"].ndim - 1 and v.kind == "value",
        "Off the last axis, exponentials are stored in 16 bits. `relaxed` accepts it",
        "tensor([[0], [0.375]]).half().softmax(0)[0, 0]", "1 / (1 + exp(0.375))",
        example=Example("softmax", [np.float16([[0], [0.375]]), 0], 0.407470703125),
    ),
    Fault(
        "log_softmax logsumexp",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "The sum is kept in 16 bits. So 65,543 f16 zeros give an infinity",
        "tensor([0, -6]).bfloat16().log_softmax(0)[0]", "-log(1 + exp(-6))",
        example=Example("log_softmax", [np.array([0, -6], bfloat16)], 0),
    ),
    Fault(
        "softsign",
        lambda call, v: call.dtype.is_half and v.kind == "value",
        "1 + abs(x) is stored in 16 bits",
        "F.softsign(tensor([256]).bfloat16())[0]", "mpf(256) / 257",
        example=Example("softsign", [np.array([256], bfloat16)], 1),
    ),
]  # fmt: skip
