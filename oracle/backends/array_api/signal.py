from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import REAL_FLOAT, common_dtype, left_open, of_kind
from opgold.spec.dtypes import Array

_PAD_MODES: dict[str, Any] = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def rfft(xp: Library, x: Array, n_fft: int, normalized: bool) -> Array:
    return xp("fft.rfft", of_kind(REAL_FLOAT, x), n=n_fft, norm="ortho" if normalized else None)


def stft(
    xp: Library, x: Array, n_fft: int, hop_length: int, win_length: int, window: Array | None, center: bool,
    pad_mode: str, normalized: bool, onesided: bool,
) -> Array:  # fmt: skip
    """NumPy cuts the frames, and the library weights and transforms them. Both sides need its complex transform."""
    window = np.ones(win_length, x.dtype) if window is None else window
    left_open(common_dtype(REAL_FLOAT, x, window).dtype != x.dtype, "a window of a wider dtype")
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2 * center,) * 2], _PAD_MODES[pad_mode])
    frames = np.lib.stride_tricks.sliding_window_view(padded, n_fft, -1)[..., ::hop_length, :].copy()
    before = (n_fft - win_length) // 2
    weighted = xp("multiply", frames, np.pad(window, (before, n_fft - win_length - before)))
    if onesided:
        return rfft(xp, weighted, n_fft, normalized).mT
    signal = weighted.astype(np.result_type(x, np.complex64))
    return xp("fft.fft", signal, norm="ortho" if normalized else None).mT
