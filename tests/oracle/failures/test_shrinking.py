import numpy as np

import opgold


def test_a_failure_is_shrunk_and_its_pattern_found():
    def softmax(x, dim):
        e = np.moveaxis(np.atleast_1d(np.exp(x - x.max(dim, keepdims=True))), dim, -1)
        y, n = e / e.sum(-1, keepdims=True), e.shape[-1]
        if n > 256:
            y[..., n - n % 8 :] = 0
        return np.moveaxis(y, -1, dim).reshape(x.shape)

    (result,) = opgold.check({"softmax": softmax}, dtypes=["f32"]).results
    assert result.smallest.inputs in ("x: f32[257], dim=-1", "x: f32[1, 257], dim=-1")
    assert result.smallest.pattern == "fails only where the axis is longer than 256 and not a multiple of 8"
