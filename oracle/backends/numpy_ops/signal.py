import numpy as np

from opgold.spec.dtypes import Array


def rfft(x: Array, n_fft: int, normalized: bool) -> Array:
    if x.dtype.kind != "f" or x.itemsize < 4:
        raise NotImplementedError("NumPy scales or widens 16-bit data by other rules")
    return np.fft.rfft(x, n_fft, norm="ortho" if normalized else None)
