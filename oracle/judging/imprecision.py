"""Say what a failure of the noise test looks like."""

from dataclasses import replace

import numpy as np

from opgold.oracle.judging.noise import ExpectedNoise, Measured, half_ulp, shares_of_limits
from opgold.oracle.judging.verdict import Verdict, components, verdict_outside
from opgold.reference.arithmetic.enclosure import NO_FLAGS
from opgold.reference.arithmetic.interval import Interval
from opgold.spec.dtypes import Array, DType, Shape, dtype_of
from opgold.spec.regions import Region

FEW = 0.05  # Of the elements.
# A scale or a bias must explain this share of the squared errors, of at least this many elements.
EXPLAINED, FEWEST_TO_FIT = 0.6, 8


def _fit(errors: Array, pattern: Array) -> tuple[float, float]:
    """The share of the squared errors that a multiple of the pattern explains, and that multiple."""
    multiple = float(errors @ pattern / (pattern @ pattern))
    return float(np.nan_to_num(multiple**2 * (pattern @ pattern) / (errors @ errors))), multiple


def _looks(got: Array, noise: ExpectedNoise, found: Measured, dtype: DType) -> str:
    beyond, tested = found.ratios > noise.limits.largest, noise.scale < np.inf
    rest_is_right = np.square(found.ratios[~beyond]).sum() <= noise.limits.squares / 4
    if np.count_nonzero(tested) < FEWEST_TO_FIT:
        return ""
    is_few = rest_is_right and 0 < (count := np.count_nonzero(beyond)) <= max(FEW * got.size, 1)
    few = f"a few elements, {count:,} of {got.size:,}" if is_few else ""
    centre = noise.centre[tested].astype(np.float64)
    doubt = noise.scale[tested] + half_ulp(centre, dtype)
    errors = (got[tested].astype(np.float64) - centre) / doubt
    (scaled, factor), (biased, bias) = _fit(errors, centre / doubt), _fit(errors, 1 / doubt)
    if max(scaled, biased) < EXPLAINED:
        return few or "lost precision, spread over the elements"
    return f"a scale of 1 {'+-'[factor < 0]} {abs(factor):.2g}" if scaled >= biased else f"a bias of {bias:+.2g}"


def imprecise(
    got: Array, noise: ExpectedNoise, found: Measured, region: Region, label: str, shape: Shape | None
) -> Verdict:
    """`got` is the `region` of an output that has this `shape`."""
    dtype, parts = dtype_of(got.dtype).real, components(got)
    worst, spread, slope = shares_of_limits(found, noise.limits)
    errors = np.where(noise.scale < np.inf, np.abs(parts.astype(np.float64) - noise.centre) / noise.scale, 0)
    wrong = found.ratios > noise.limits.largest if worst > 1 else errors >= errors.max() / 2
    value, reach = noise.centre.astype(dtype).astype(dtype.compute), noise.scale * noise.limits.largest
    verdict = verdict_outside(
        got, Interval(value, value - reach, value + reach, NO_FLAGS), ~wrong, region, label, shape
    )
    if verdict.kind in ("nan", "inf"):
        return verdict
    if spread > 1:
        amount = f"on average the error is {_times(np.sqrt(np.square(found.ratios).mean()))} the expected noise"
    elif worst > 1:
        amount = f"the error is {_times(found.ratios.max())} the expected noise"
    else:
        amount = f"the error that the elements share is {_times(slope)} the most that noise explains"
    looks = _looks(parts, noise, found, dtype)
    detail = f"{verdict.detail.partition(', allowed')[0]}; {amount}" + f", and looks like {looks}" * bool(looks)
    return replace(verdict, kind="imprecise", detail=detail)


def _times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if 10 <= ratio < 1e6 else f"{ratio:.2g} times"
