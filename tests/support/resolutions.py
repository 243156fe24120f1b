"""The calls behind the table of resolutions in docs/judging.md. Run this file to print its rows."""

import numpy as np
from ml_dtypes import bfloat16
from verdicts.problems import BLOCK, mlp

import opgold

DTYPES = np.float32, np.float16, bfloat16
_BLOCK = [(32, 256), (256,), (256,), *[(256, 256)] * 4, (256, 1024), (1024, 256)]
# By the row's title: the op, the shapes of its tensors, which of them are a layer's weights, and its attributes.
CALLS = {
    "`exp`": ("exp", [(4096,)], (), {}),
    "`sum` of rows of 4,096": ("sum", [(16, 4096)], (), {"dim": -1}),
    "`sum` of a million": ("sum", [(10**6,)], (), {}),
    "`softmax` of rows of 32,768": ("softmax", [(4, 32768)], (), {"dim": -1}),
    "`layer_norm` of rows of 4,096": ("layer_norm", [(16, 4096)], (), {}),
    "`matmul`, K = 256": ("matmul", [(32, 256), (256, 32)], (), {}),
    "`matmul`, K = 4,096": ("matmul", [(32, 4096), (4096, 32)], (), {}),
    "`matmul`, K = 16,384": ("matmul", [(32, 16384), (16384, 32)], (), {}),
    "`conv2d`, 3 × 3 on 256 channels": ("conv2d", [(1, 256, 8, 8), (32, 256, 3, 3)], (), {}),
    "Attention, 1,024 keys": ("scaled_dot_product_attention", [(1, 8, 64), *[(1, 1024, 64)] * 2], (), {}),
    "Attention, 32,768 keys": ("scaled_dot_product_attention", [(1, 8, 64), *[(1, 32768, 64)] * 2], (), {}),
    "An MLP, 512 to 2,048 to 64": (mlp, [(16, 512), (512, 2048), (2048, 64)], (1, 2), {}),
    "A transformer block of width 256": (BLOCK, _BLOCK, range(3, 9), {}),
}


def expectation_of(title, dtype):
    op, shapes, weights, attributes = CALLS[title]
    rng = np.random.default_rng(0)
    tensors = (rng.standard_normal(shape) / shape[0] ** (0.5 * (at in weights)) for at, shape in enumerate(shapes))
    return opgold.expect(op, *(x.astype(dtype) for x in tensors), **attributes)


if __name__ == "__main__":
    for title in CALLS:
        found = (each.assert_conforms(each.value) for each in (expectation_of(title, dtype) for dtype in DTYPES))
        print(f"| {title} |", *(f"{each.resolution:.0e} |".replace("e-0", "e-") for each in found))
