from typing import TypeVar

import numpy as np

from opgold.reference.algorithms.resampling import Filter, Taps, filtered, sinc, taps_around, whole_numbers
from opgold.reference.algorithms.windows import bounded, over_windows, tables_of, with_fill
from opgold.reference.arithmetic.allowances import allow_approximate_bessel, allow_polyphase_filters
from opgold.reference.arithmetic.ball import B, Ball
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.functions import cos, sqrt
from opgold.reference.arithmetic.numbers import PI, Primitive
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.signal.fourier import transform
from opgold.spec.call import Call, first_output
from opgold.spec.resizing import rates
from opgold.spec.windows import frames_of

Signal = TypeVar("Signal", Real, Complex)

_BESSEL_OF_ROOT = Primitive(
    lambda square: np.i0(np.sqrt(np.maximum(square, 0))),
    lambda context, square: context.hyp0f1(1, max(square, context.zero) / 4),
)


def _placed(x: B, length: int, start: int = 0) -> B:
    """Among zeros, or cut short."""
    return with_fill(x, 1)[..., bounded(np.arange(length) - start, x.shape[-1])]


def _spectrum(x: Real | Complex, bins: int, normalized: bool) -> Complex:
    if isinstance(x, Complex):
        a, b = transform(x.real, bins), transform(x.imag, bins)
        z = Complex(a.real - b.imag, a.imag + b.real)
    else:
        z = transform(x, bins)
    root = sqrt(z.real.constant(x.shape[-1]))
    return Complex(z.real / root, z.imag / root) if normalized else z


def rfft(x: Real, n_fft: int, normalized: bool) -> Ball:
    return _spectrum(_placed(x, n_fft), n_fft // 2 + 1, normalized)


def stft(
    call: Call, x: Signal, n_fft: int, win_length: int, window: Signal | None, pad_mode: str, normalized: bool
) -> Ball:
    taper = x.constant(whole_numbers(x.model, np.ones(win_length))) if window is None else window
    start = (n_fft - win_length) // 2
    taper, unread = _placed(taper, n_fft, start), (np.arange(n_fft) - start) // win_length != 0

    def spectra(frames: Signal, _: object) -> Ball:
        tapered = frames * taper if window is None else (frames * taper).narrowed()
        tapered = tapered.unjudged_where(unread & np.isnan(tapered.near))  # A kernel may skip the window's padding.
        return _spectrum(tapered, first_output(call)[-2], normalized).swapaxes(-1, -2)

    return over_windows(spectra, x, tables_of([frames_of(call)], pad_mode))


def _taper(share: Real, beta: float | None) -> Real:
    """Hann's window or Kaiser's, at a share of the way to its end."""
    if beta is None:
        root = cos(share * PI * 0.5)
        return root * root
    model, square = share.model, share.constant(beta) * beta
    peak, own = (
        Real(model, model.numbers.apply(_BESSEL_OF_ROOT, s.value)) for s in (square, square * (1 - share * share))
    )
    return allow_approximate_bessel(Real(model, (own / peak).value), own.near / peak.near, beta)


def resample(call: Call, x: Real, lowpass_filter_width: int, rolloff: float, beta: float | None) -> Ball:
    from scipy.ndimage import maximum_filter1d  # Slow to import.

    (taken, made, reach), model, width = rates(call), x.model, lowpass_filter_width
    if taken == made or not x.shape[-1]:
        return x
    slope = 1.4 + (2 + np.sqrt(beta or 0)) / width
    lowpass = Filter(lambda t: sinc(t) * _taper(t / width, beta), width, slope, units=4, decays=True)
    stretch = taken / (x.constant(rolloff) * min(taken, made))
    period, phase = np.divmod(np.arange(first_output(call)[-1]), made)
    one_period = whole_numbers(model, np.arange(phase.max() + 1)) * taken / made
    positions, weights = taps_around(one_period, lowpass, None, stretch=stretch)
    positions = bounded(positions[phase] + period[:, None] * taken, x.shape[-1])
    y = filtered(x, x.ndim - 1, Taps(positions, (weights / stretch)[phase]))

    span = min(2 * (reach + taken) + 1, 2 * x.shape[-1] + 1)
    nearby = maximum_filter1d(np.nan_to_num(x.reach, nan=np.inf, posinf=np.inf), span)[..., period * taken]
    return allow_polyphase_filters(y, nearby, span, _taper(x.constant(1), beta))
