from math import ceil, gcd

import numpy as np
import pytest
import scipy.fft

import opgold

F32 = np.float32


def chirp_of(n):
    return np.exp(-1j * np.pi * (np.arange(n) ** 2 % (2 * n)) / n)


def rfft(x, n_fft, normalized, *, chirp=chirp_of, scale=lambda n, _: n**-0.5, finish=lambda y: y, length=lambda n: n):
    """Bluestein's algorithm in complex64."""
    n = length(n_fft)
    size, turns = 1 << (2 * n).bit_length(), chirp(n).astype("c8")
    response = np.zeros(size, "c8")
    response[np.arange(n)] = response[-np.arange(n)] = turns.conj()
    kept = x[..., : min(n, n_fft)]
    y = scipy.fft.ifft(scipy.fft.fft(kept * turns[: kept.shape[-1]], size) * scipy.fft.fft(response))[..., :n] * turns
    return finish(y[..., : n_fft // 2 + 1] * F32(scale(n_fft, max(x.shape[-1], 1)) if normalized else 1))


def stft(x, n_fft, hop_length, win_length, window, *, signal=lambda x: x, taper=lambda window: window):
    start, weights = (n_fft - win_length) // 2, np.zeros(n_fft, x.dtype)
    weights[start : start + win_length] = 1 if window is None else taper(window)
    padded = np.pad(signal(x), [(0, 0)] * (x.ndim - 1) + [(n_fft // 2,) * 2], "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, n_fft, -1)[..., ::hop_length, :]
    return scipy.fft.fft(frames * weights).swapaxes(-1, -2)


def resample(
    x, orig_freq, new_freq, lowpass_filter_width, rolloff, beta,
    *, cutoff=min, edges="constant", count_of=ceil, gain=lambda base, taken: base / taken,
):  # fmt: skip
    """A convolution with a filter for each phase, all in f32."""
    taken, made = (rate // gcd(orig_freq, new_freq) for rate in (orig_freq, new_freq))
    if taken == made or not x.shape[-1]:
        return x.copy()
    base, width = cutoff(taken, made) * rolloff, lowpass_filter_width
    reach = ceil(width * taken / base)
    t = (np.arange(-reach, reach + taken, dtype=F32)[:, None] / taken - np.arange(made, dtype=F32) / made) * F32(base)
    t = t.clip(-width, width)
    taper = np.cos(t * F32(np.pi / 2 / width)) ** 2
    if beta is not None:
        taper = np.i0(F32(beta) * np.sqrt(1 - (t / width) ** 2)) / np.i0(F32(beta))
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(reach, reach + taken)], edges)
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(t), -1)[..., ::taken, :]
    y = frames @ (np.sinc(t) * taper * F32(gain(base, taken))).astype(F32)
    return y.reshape(*x.shape[:-1], y.shape[-2] * made)[..., : count_of(x.shape[-1] * made / taken)]


FAULTS = {
    (rfft, "f32"): {
        "chirp phase in f32": (
            "value",
            {"chirp": lambda n: np.exp(-1j * (np.arange(n, dtype=F32) ** 2 * F32(np.pi / n)))},
        ),
        "twiddles by recurrence": (
            "value",
            {"chirp": lambda n: np.cumprod((chirp_of(n) / np.roll(chirp_of(n), 1)).astype("c8")) * chirp_of(n)[-1]},
        ),
        "wrong sign of the exponent": ("value", {"finish": np.conj}),
        "normalized by the input's length": ("value", {"scale": lambda _, length: length**-0.5}),
        "padded to a power of two": ("value", {"length": lambda n: 1 << (n - 1).bit_length()}),
    },
    (stft, "complex64"): {
        "the imaginary part dropped": ("value", {"signal": np.real}),
        "the window conjugated": ("value", {"taper": np.conj}),
    },
    (resample, "f32"): {
        "no lowpass when downsampling": ("value", {"cutoff": lambda taken, _: taken}),
        "edges repeated": ("value", {"edges": "edge"}),
        "length rounded down": ("shape", {"count_of": int}),
        "gain left out": ("value", {"gain": lambda *_: 1}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_late_impulse_off_a_power_of_two(evaluate):
    y = evaluate("rfft", np.eye(400, dtype=F32)[399])
    np.testing.assert_allclose(y[5], 0.99691733 + 0.0784591j, rtol=2e-7)


@pytest.mark.parametrize("op, settings", [("rfft", {}), ("stft", {"n_fft": 4, "center": False})])
def test_a_nan_must_reach_the_first_bin(op, settings):
    x = F32([1, np.nan, 3, 4])
    shape = (3,) if op == "rfft" else (3, 1)
    opgold.assert_conforms(op, np.complex64([np.nan, 0, 0]).reshape(shape), x, **settings)
    with pytest.raises(opgold.ConformanceError, match="expected nan"):
        opgold.assert_conforms(op, scipy.fft.rfft(np.nan_to_num(x)).reshape(shape), x, **settings)


def test_a_nan_beside_a_short_window_may_be_skipped():
    x = F32([np.nan, 1, 2, 3, 4, 5, 6, 7])
    frames = np.nan_to_num(x).reshape(2, 4) * F32([0, 1, 1, 0])
    opgold.assert_conforms("stft", scipy.fft.rfft(frames).T, x, n_fft=4, hop_length=4, win_length=2, center=False)
