from math import prod

import numpy as np

from opgold.fast.algorithms import fourier
from opgold.fast.algorithms.resampling import filter_axis
from opgold.fast.algorithms.windows import windows_of
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import multiply
from opgold.spec.call import Call, first_output
from opgold.spec.resizing import rates
from opgold.spec.windows import frames_of


def _spectra(device: Device, x: Tensor, n_fft: int, start: int, bins: int, normalized: bool) -> Tensor:
    y = fourier.spectrum(device, device.reshape(x, (prod(x.shape[:-1]), x.shape[-1])), n_fft, start, bins)
    if normalized and y.size:
        y, whole = device.empty(y.shape, y.dtype), y
        device.map_into(fourier.as_reals(y), multiply, [fourier.as_reals(whole), n_fft**-0.5])
    return device.reshape(y, (*x.shape[:-1], bins))


def rfft(device: Device, x: Tensor, n_fft: int, normalized: bool) -> Tensor:
    return _spectra(device, x, n_fft, 0, n_fft // 2 + 1, normalized)


def stft(
    device: Device,
    call: Call,
    x: Tensor,
    n_fft: int,
    win_length: int,
    window: Tensor | None,
    pad_mode: str,
    normalized: bool,
) -> Tensor:
    start = (n_fft - win_length) // 2
    frames = windows_of(device, x, [frames_of(call)], pad_mode).swapaxes(-1, -2).narrow(-1, start, win_length)
    if window is not None:
        frames = device.map(multiply, frames, window, dtype=x.dtype.compute)
    return _spectra(device, frames, n_fft, start, first_output(call)[-2], normalized).swapaxes(-1, -2)


def resample(
    device: Device, call: Call, x: Tensor, lowpass_filter_width: int, rolloff: float, beta: float | None
) -> Tensor:
    (taken, made, reach), count = rates(call), first_output(call)[-1]
    if taken == made or not count:
        return device.copy(x)
    gain, phases = rolloff * min(taken, made) / taken, np.arange(min(made, count))[:, None]
    positions = phases * taken // made + np.arange(1 - reach, reach + 1)
    t = (positions * made - phases * taken) / made * gain
    share = np.minimum(np.abs(t) / lowpass_filter_width, 1)
    taper = (1 + np.cos(np.pi * share)) / 2 if beta is None else np.i0(beta * np.sqrt(1 - share**2)) / np.i0(beta)
    return filter_axis(device, x, x.ndim - 1, count, positions, gain * np.sinc(t) * taper * (share < 1), taken)
