"""Calls on 4×16 f32 tensors, which take next to no arithmetic, beside NumPy's own."""

import numpy as np

from opgold import evaluate

random = np.random.default_rng(0)
x, y, z = random.standard_normal((3, 4, 16), np.float32)
weight, is_positive, index = y.T.copy(), x > 0, random.integers(16, size=(4, 16))
ascending = np.sort(y[0])


def _softmax():
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


CALLS = {
    "add": (lambda: evaluate("add", x, y, backend="cpu"), lambda: np.add(x, y)),
    "mul by a number": (lambda: evaluate("mul", x, 0.5, backend="cpu"), lambda: np.multiply(x, 0.5)),
    "add in place": (lambda: evaluate("add_", z, y, backend="cpu"), lambda: np.add(z, y, out=z)),
    "exp": (lambda: evaluate("exp", x, backend="cpu"), lambda: np.exp(x)),
    "cast": (lambda: evaluate("cast", x, np.float64, backend="cpu"), lambda: x.astype(np.float64)),
    "where": (lambda: evaluate("where", is_positive, x, y, backend="cpu"), lambda: np.where(is_positive, x, y)),
    "sum": (lambda: evaluate("sum", x, dims=[1], backend="cpu"), lambda: x.sum(1)),
    "argmax": (lambda: evaluate("argmax", x, axis=1, backend="cpu"), lambda: x.argmax(1)),
    "cumsum": (lambda: evaluate("cumsum", x, 1, backend="cpu"), lambda: x.cumsum(1)),
    "softmax": (lambda: evaluate("softmax", x, dim=-1, backend="cpu"), _softmax),
    "matmul": (lambda: evaluate("matmul", x, weight, backend="cpu"), lambda: x @ weight),
    "concat": (lambda: evaluate("concat", [x, y], backend="cpu"), lambda: np.concatenate([x, y])),
    "gather": (lambda: evaluate("gather", x, 1, index, backend="cpu"), lambda: np.take_along_axis(x, index, 1)),
    "sort": (lambda: evaluate("sort", x, backend="cpu")[0], lambda: np.sort(x)),
    "searchsorted": (lambda: evaluate("searchsorted", ascending, x, backend="cpu"), lambda: ascending.searchsorted(x)),
    "transpose": (lambda: evaluate("transpose", x, 0, 1, backend="cpu"), lambda: x.swapaxes(0, 1)),
    "reshape": (lambda: evaluate("reshape", x, [8, 8], backend="cpu"), lambda: x.reshape(8, 8)),
    "rfft": (lambda: evaluate("rfft", x, backend="cpu"), lambda: np.fft.rfft(x)),
    "qr": (lambda: evaluate("qr", weight, backend="cpu"), lambda: np.linalg.qr(weight)),
    "rand_like": (lambda: evaluate("rand_like", x, backend="cpu"), lambda: random.random(x.shape, np.float32)),
    "nonzero": (lambda: evaluate("nonzero", is_positive, backend="cpu"), lambda: np.argwhere(is_positive)),
    "unique": (lambda: evaluate("unique", index, backend="cpu"), lambda: np.unique(index)),
}
