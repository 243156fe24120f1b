from math import prod

from opgold.oracle.backends.onnxruntime_ops import ints, node
from opgold.spec.dtypes import Array


def rfft(x: Array, n_fft: int | None) -> Array:
    if x.dtype not in ("float32", "float64"):
        raise NotImplementedError("ONNX Runtime transforms only f32 and f64")
    rows = x.reshape(prod(x.shape[:-1]), x.shape[-1], 1)
    parts = node("DFT", rows, None if n_fft is None else ints(n_fft), onesided=1)
    return parts.view(f"c{2 * x.itemsize}").reshape(*x.shape[:-1], parts.shape[1])
