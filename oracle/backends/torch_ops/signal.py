from opgold.oracle.backends.torch_ops import Tensor, torch


def _require_wide(x: Tensor) -> None:
    if x.itemsize < 4:
        raise NotImplementedError("PyTorch has no transform from 16 bits to complex64")


def rfft(x: Tensor, n_fft: int | None, normalized: bool) -> Tensor:
    _require_wide(x)
    return torch.fft.rfft(x, n_fft, norm="ortho" if normalized else None)


def stft(
    x: Tensor, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor, center: bool, pad_mode: str,
    normalized: bool, onesided: bool,
) -> Tensor:  # fmt: skip
    _require_wide(x)
    if x.ndim > 2:
        raise NotImplementedError("PyTorch's stft takes one batch axis at most")
    return torch.stft(x, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, True)
