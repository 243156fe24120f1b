"""Test that numbers are independent and uniform on [0, 1], by bounds that hold at every sample size.

Each number may be off: given those before it, its distribution function is within `slack` of the uniform one.
"""

from math import log

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError
from opgold.spec.dtypes import Array

# A correct kernel fails a case with at most this probability. It is shared by two tests of up to two series.
FALSE_ALARM_RATE = 1e-9
_EACH_TEST = FALSE_ALARM_RATE / 4
# Up to this many numbers, a transform in f32 is off by under 0.5 in a count of pairs.
MOST_FOR_F32 = 1 << 19
_TAILS = 2.0 ** -np.arange(6, 17)
_QUANTILES = np.sort(np.concatenate([_TAILS, np.arange(1, 32) / 32, 1 - _TAILS]))


@np.errstate(all="ignore")
def _relative_entropy(q: Array, p: Array) -> Array:
    return np.where(q > 0, q * np.log(q / p), 0) + np.where(q < 1, (1 - q) * np.log((1 - q) / (1 - p)), 0)


def _require_shares(levels: Array, slack: float, what: str) -> None:
    """Chernoff's bound, on either side of each quantile."""
    found = np.sort(levels).searchsorted(_QUANTILES, "right") / levels.size
    nearest_allowed = np.clip(found, _QUANTILES - slack, _QUANTILES + slack)
    surprise = levels.size * _relative_entropy(found, nearest_allowed)
    if surprise[worst := surprise.argmax()] > log(2 * len(_QUANTILES) / _EACH_TEST):
        shares = f"{found[worst]:.4%} of {levels.size} lie where {_QUANTILES[worst]:.4%} should"
        raise InvalidAnswerError(f"{what} do not follow the distribution: counted from its low end, {shares}")


def _require_independence(levels: Array, slack: Array, what: str) -> None:
    """At each distance, agreements on the side of the median form a martingale, which Azuma's inequality bounds."""
    from scipy.fft import irfft, next_fast_len, rfft  # SciPy is slow to import.

    n = levels.size
    sides = (levels > 0.5).astype(np.float32 if n <= MOST_FOR_F32 else np.float64) * 2 - 1
    spectrum = rfft(sides, length := next_fast_len(2 * n, real=True))
    agreement = np.rint(irfft(spectrum * spectrum.conj(), length)[1:n], dtype=np.float64)
    pairs, drift = np.arange(n - 1, 0, -1), 2 * slack[:0:-1].cumsum()[::-1]
    excess = np.abs(agreement) - drift - np.sqrt(2 * pairs * log(2 * n / _EACH_TEST))
    if excess.max(initial=0) > 0:
        worst = excess.argmax()
        share = f"{(agreement[worst] / pairs[worst] + 1) / 2:.1%} of {pairs[worst]} pairs"
        raise InvalidAnswerError(
            f"{what} that are {worst + 1} apart are not independent: {share} lie on one side of the median, not half"
        )


def require_uniform(levels: Array, slack: Array | float, what: str = "the draws") -> None:
    """Distances count in row-major order, so they cover neighbours, rows and a repeated block of any length."""
    if levels.size:
        slacks = np.broadcast_to(np.fmin(slack, 1), levels.shape).ravel()
        _require_shares(levels.ravel(), float(slacks.mean()), what)
        _require_independence(levels.ravel(), slacks, what)
