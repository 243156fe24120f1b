import numpy as np

from peers.fault import Example, Fault

ATTENTION = "scaled_dot_product_attention"

FAULTS = [
    Fault(
        ATTENTION,
        lambda _, v: v.detail in ("got 0.0, expected nan", "got -0.0, expected nan"),
        "A row of NaN scores is taken for a masked one",
        "F.scaled_dot_product_attention(torch.full((1, 1, 1, 1), nan), *[ones(1, 1, 2, 1)] * 2).sum()", "exp(nan)",
        example=Example(ATTENTION, [np.float32([[np.nan]]), *[np.ones((2, 1), np.float32)] * 2], 0),
    ),
    Fault(
        ATTENTION,
        lambda call, v: call.dtype == "f16" and v.kind == "value" and call["key"].shape[-2] >= 16,
        "A rough exponential in the vector path, on top of 16-bit weights. It is rare, and 1 ULP outside",
        """
        query = tensor([[[[-1311, -1169]]]]).half() / 1024
        key, value = torch.zeros(2, 1, 1, 32, 2).half()
        key[0, 0, :2] = tensor([[-559.5, -1355], [1133, 1052]]) / 1024
        value[0, 0, :2, 0] = tensor([-9.09375, 1937]) / 1024
        F.scaled_dot_product_attention(query, key, value, torch.arange(32)[None] < 2)[0, 0, 0, 0]
        """,
        "(-9.09375 + 1946.09375 / (1 + exp((1311 * 1692.5 + 1169 * 2407) / 2**20 / sqrt(2)))) / 1024",
    ),
    Fault(
        ATTENTION,
        lambda error, _: "must have the heads and length of key" in error.rule,
        "The lengths are not compared",
        "F.scaled_dot_product_attention(ones(1, 1, 1, 2), ones(1, 1, 3, 2), ones(1, 1, 2, 2)).numel()",
        of_invalid_calls=True,
    ),
]  # fmt: skip
