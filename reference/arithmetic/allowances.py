"""Choices that a kernel's author may make, each with the error that it adds to the textbook formula.

An op's reference names the choices that it allows, and holds no error constant of its own. Each `allow_` function takes
the ball that the formula gave, then what the error depends on, and returns a wider ball.
"""

import math
from itertools import pairwise
from typing import cast

import numpy as np

from opgold.reference.arithmetic.arrays import at_least, finite, running_sums
from opgold.reference.arithmetic.ball import Axes, B
from opgold.reference.arithmetic.interval import NAN, ZERO
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.noise import ROUNDING_SHARE
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import as_rows
from opgold.spec.dtypes import F16, Array, DType

# Powers

MOST_MULTIPLIED_POWER = 4


def allow_repeated_multiplication(y: Real, x: Real, exponent: float) -> Real:
    """A kernel on 16-bit data may multiply a small whole power out, and round each product to that type."""
    if x.model.ideal or not x.model.data.is_half or exponent % 1 or not 2 <= abs(exponent) <= MOST_MULTIPLIED_POWER:
        return y
    product = x * x
    for _ in range(int(abs(exponent)) - 2):
        product = product.narrowed() * x
    if exponent < 0:
        product = product.narrowed()
        y, product = y.allowing(ZERO, product.lost()), 1 / product
    return y.widened_to(np.where(product.radius < np.inf, product.radius, 0))


# Activations and losses


def allow_absolute_tail(x: B) -> B:
    """Inside a formula, erf and sigmoid need only be right in absolute terms: common libraries give gelu(−6) = 0."""
    if not isinstance(x, Real) or x.model.ideal or not x.model.profile.absolute_tails:
        return x
    floor = 16 * x.model.unit  # 2^-20 in f32.
    return cast(B, x.widened_to((x.radius > 0) * floor))


def allow_axes_in_another_order(x: Real) -> Real:
    """A kernel may resample another axis first, and round that to a 16-bit type. That is no worse than rounding x."""
    if x.model.ideal or not x.model.data.is_half:
        return x
    return x.widened(x.model.rounding_error(x.size, x.radius, x.model.data))


def allow_slope_times_zero(y: Real, x: Real, slope: Real) -> Real:
    """A kernel may keep a zero as it is, or take max(x, 0) + slope·min(x, 0). That shows if the slope is not finite."""
    if np.isfinite(slope.near).all():
        return y
    is_lost = ~np.isfinite(slope.near)
    return y.allowing(ZERO, is_lost & (x.size <= x.radius)).allowing(NAN, is_lost & (x.near > 0))


def allow_plain_softplus(y: Real, x: Real) -> Real:
    """A kernel may take log(1 + exp(x)) as it is written, and be charged for that logarithm and for exp's argument."""
    return y.widened(10 * x.model.unit * at_least(x.near, 0))


def allow_softplus_threshold(y: Real, x: Real) -> Real:
    """A kernel may return x itself past 20."""
    return y if x.model.ideal else y.widened(np.where(x.near + x.radius > 20, np.exp(-x.size), 0))


def allow_dividing_before_adding(x_plus_3: Real) -> Real:
    """A kernel may take (x + 3)/6 as x/6 + 1/2, which cancels near −3."""
    return x_plus_3.widened(12 * x_plus_3.model.unit)


def allow_single_softplus(terms: Real, x: Real, target: Real, positive: Real) -> Real:
    """The usual forms of binary cross-entropy take one softplus and add a multiple of x, which cancels against it."""
    cancelled = (1 + x.size) * (1 + target.size + positive.size)
    overflows = (np.isfinite(x.near) & (cancelled > x.model.largest)) | (~np.isnan(x.near) & np.isinf(target.near))
    terms = terms.widened(4 * x.model.unit * cancelled).allowing(NAN, np.isinf(x.near))
    return terms.unjudged_where(x.model.overflows & overflows)


def allow_running_maximum(total: Real, exponentials: Real, dims: Axes) -> Real:
    """An online softmax scales its sum at each new maximum, and on sorted rows those roundings all lean one way.

    A worst-case sum already has room for that, so only its noise grows.
    """
    if not total.model.numbers.sources:
        return total
    rows = as_rows(exponentials, dims, keepdim=True).near

    def rescaled(terms: Array) -> Array:
        rises = np.diff(np.maximum.accumulate(terms, -1)) > 0
        return np.asarray(np.add.reduce(running_sums(terms[..., :-1]), -1, where=rises))

    return total.widened(2 * total.model.unit * np.maximum(rescaled(rows), rescaled(rows[..., ::-1])))


def allow_fused_logsumexp(logs: Real, largest_logit: Real) -> Real:
    """Fused kernels compute logsumexp(x) − x[target], and so round a number as large as the largest logit."""
    return logs.widened(2 * logs.model.unit * largest_logit.size)


def allow_summing_logits(total: Real, terms: Real) -> Real:
    """Of Σ w·(lse − z) along rows. A kernel may sum these terms w·z, and take that from Σw·lse."""
    return total.widened(finite(Real(terms.model, terms.value).sum(-1, running=True).radius))


# Optimizers


def allow_interpolating(mean: Real, old: Real, new: Real, share: Real) -> Real:
    """A kernel may take a moving average as old + share·(new − old), where an infinity gives NaN."""
    mean = mean.widened(2 * mean.model.unit * finite(old.size + share.size * (old.size + new.size)))
    return mean.allowing(NAN, np.isinf(old.near) | np.isinf(new.near))


def allow_decaying_apart(y: Real, weights: Real) -> Real:
    """A kernel may scale the weights by 1 − lr·decay before it steps, and round that factor and the product."""
    return y.widened(2 * y.model.unit * finite(weights.size))


# Norms


def allow_scaling_before_centring(deviations: Real, *subtracted: Real) -> Real:
    """A kernel may scale before it subtracts, as x·rstd − mean·rstd, and round both products."""
    return deviations.widened(2 * deviations.model.unit * sum(x.size for x in subtracted))


def allow_folded_bias(bias: Real) -> Real:
    """A kernel may fold a whole norm into x·a + b, and so round the bias once more."""
    return bias.widened(bias.model.unit * bias.size)


def allow_adding_in_any_order(total: Real, terms: list[Real]) -> Real:
    """Another order has another partial sum to round, which is at most the sum of the terms' sizes."""
    return total.widened(total.model.unit * sum(term.size for term in terms))


def allow_unscaled_powers(powers: Real, sizes: Real, log_scale: Array) -> Real:
    """We divide each row's powers by exp(log_scale). A kernel need not, and then its powers may underflow."""
    if not powers.model.overflows:
        return powers
    lost = np.exp(math.log(powers.model.underflow) - log_scale)
    return powers.widened(np.where(sizes.reach > 0, lost[..., None], 0))


def allow_rounded_root_exponent(y: Real, total: Real, log_scale: Array, p: float) -> Real:
    """A kernel may take a p-th root as a power. It rounds 1/p, and the total's logarithm multiplies that error."""
    logarithms = (np.abs(np.log(total.size)) + np.abs(log_scale)) / abs(p)
    return y.widened(np.where(y.size > 0, 4 * y.model.unit * logarithms * y.size, 0))


# Products and attention

MEASURED_PARTS = 16  # A power of two. No kernel splits fewer keys.


def without_split_k(x: Real) -> Real:
    """The left factor of a product inside a larger kernel, such as attention, whose partial sums are never stored."""
    return x.replaced(model=x.model.without_split_k()) if x.model.split_k > 1 else x


def allow_dividing_last(terms: Real, factors: tuple[Real, Real], divisors: tuple[Real, Real]) -> Real:
    """A kernel may multiply before it divides, so that products underflow before they are scaled up."""
    lost = terms.model.underflow / divisors[0].size / divisors[1].size
    return terms.widened(np.where((factors[0].reach > 0) & (factors[1].reach > 0), lost, 0))


def allow_any_pair_first(product: Real, *factors: Real) -> Real:
    """Of three factors, a kernel may multiply any two first. That may overflow, or lose what the third scales up."""
    model = product.model
    least = [np.where(x.reach > 0, np.maximum(x.size - x.radius, 0), np.inf) for x in factors]
    for place, last in enumerate(() if model.ideal else factors):
        first, second = least[place - 1], least[place - 2]
        if not first.min(initial=np.inf) * second.min(initial=np.inf) >= model.underflow:
            vanishes = first * second < model.underflow
            product = product.widened(np.where(vanishes & np.isfinite(last.reach), model.underflow * last.reach, 0))
            product = product.allowing(NAN, vanishes & np.isinf(last.near))
        most = [finite(x.reach) for x in (factors[place - 1], factors[place - 2])]
        if model.overflows and most[0].max(initial=0) * most[1].max(initial=0) > model.largest:
            product = product.unjudged_where((most[0] * most[1] > model.largest) & np.isfinite(product.near))
    return product


def intermediate_underflow(model: Model, carrier: DType, tensors: int) -> float:
    """What a contraction of so many tensors may lose, if a kernel keeps the results between them in `carrier`."""
    return 4 * tensors * max(model.underflow, carrier.smallest, model.flushed_below(carrier))


def allow_another_order(y: Real, most: Array, partial: Array, roundings: int, stage_error: float) -> Real:
    """The noise of a contraction in any order, down to one loop over all its terms. No error is over `most`."""
    unit = y.model.unit_of(y.model.accumulator)
    deviation = ROUNDING_SHARE * (unit * math.sqrt(roundings) + stage_error) * partial
    bias = ROUNDING_SHARE * (unit * roundings + stage_error) * y.size
    return y.perturbed(np.fmin(deviation, most), np.fmin(bias, most))


def late_zero_point_error(model: Model, scaled_zero_point: Array, roundings: int) -> Array:
    """A kernel may scale the codes and the zero point apart, and subtract only after so many roundings."""
    return 2 * model.product_gamma(roundings) * np.nan_to_num(scaled_zero_point, posinf=0)


def allow_16_bit_block_sums(minimums: Real) -> Real:
    """In llama.cpp's Q8_1, a minimum meets the sum of a block's activations, rounded to f16 apart from their scale."""
    return minimums if minimums.model.ideal else minimums.widened(2 * F16.unit * minimums.size)


def allow_late_zero_point(x: Real, weights: Real, scaled_zero_point: Array, depth: int) -> tuple[Real, Real]:
    """Taken off after the sum, it subtracts an infinity from itself. Either part alone may overflow, too."""
    x = x.allowing(NAN, np.isinf(x.near))
    if not x.model.overflows:
        return x, weights
    # Of two factors whose products add up past the largest number, one is past this.
    limit = math.sqrt(x.model.accumulator.largest / max(depth, 1))
    parts = finite(weights.size) + finite(scaled_zero_point)
    return x.unjudged_where(finite(x.size) > limit), weights.unjudged_where(parts > limit)


def allow_rewritten_scale(scale: Real) -> Real:
    """A kernel may divide by the scale's inverse, split the scale over both factors, or fold log2(e) into it."""
    return allow_scaling_last(scale.widened(4 * scale.model.unit * scale.size))


def allow_scaling_last(scale: Real) -> Real:
    """A kernel may scale a sum or its terms. An infinite scale then gives an infinity, or else NaN."""
    return scale if scale.model.ideal else scale.unjudged_where(np.isinf(scale.near))


def allow_16_bit_weights(weights: Real, value: Real, skipped: Array) -> Real:
    """Their product. A kernel on 16-bit data may round the softmax's weights to that type before they meet the values.

    The worst case, u·Σ|pv|, would hide real faults on long rows. Roundings are taken to share one bias, plus three
    standard deviations of noise; this is a heuristic.
    """
    model, data = weights.model, weights.model.data
    y = without_split_k(weights.narrowed() if model.numbers.sources else weights).dot(value, skipped=skipped)
    if model.ideal or model.numbers.sources or not data.is_half:
        return y
    p, v = finite(weights.near), finite(value.near)
    likely, sizes = np.abs(p @ v) + 3 * np.sqrt(p**2 @ v**2), np.abs(v)
    subnormal = (p > 0) * (data.smallest_normal * model.rounding_unit(data))
    if limit := model.flushed_below(data):
        subnormal = subnormal + np.where(p < limit, p, 0)
    return y.widened(model.rounding_unit(data) * np.minimum(p @ sizes, likely) + subnormal @ sizes)


def allow_16_bit_partial_states(y: Real, weights: Real, value: Real) -> Real:
    """Their product. A kernel on 16-bit data may split the keys, and round each part's result before it merges them.

    The parts may be single keys, or runs of keys down from all of them. As for the weights, this is a heuristic.
    """
    model, keys = y.model, value.shape[-2]
    if model.ideal or not model.data.is_half or keys <= MEASURED_PARTS:
        return y
    p, v, unit = finite(weights.near), finite(value.near), model.rounding_unit(model.data)
    runs = pairwise(np.arange(MEASURED_PARTS + 1) * keys // MEASURED_PARTS)
    parts = np.stack([p[..., start:stop] @ v[..., start:stop, :] for start, stop in runs])
    squares = np.maximum(p**2 @ v**2, np.square(parts).sum(0))
    while len(parts) > 1:
        parts = parts[::2] + parts[1::2]
        squares = np.maximum(squares, np.square(parts).sum(0))
    y = y.widened(np.where(squares > 0, model.underflow_of(model.data), 0))
    if model.numbers.sources:
        return y.perturbed(ROUNDING_SHARE * unit * np.sqrt(squares), np.zeros(()))
    return y.widened(unit * np.minimum(p @ np.abs(v), 4 * np.sqrt(squares)))


def allow_weighing_by_rounded_lse(weights: Real, lse: Real) -> Real:
    """A kernel may weigh a state by exp(its lse − the merged lse), and so inherit the rounding of the merged one."""
    return weights.widened(finite(weights.size * (4 * lse.size + 8) * weights.model.unit))


def allow_power_for_exp_of_log(y: Real) -> Real:
    """A kernel may take exp(a·log b) as a power, whose 16 ULP are 32 unit roundoffs."""
    return y.widened(32 * y.model.unit * y.size)


def delta_step_error(model: Model, width: int) -> Array | float:
    """The relative error of one step of the delta rule: a dot product of this width, and the arithmetic around it."""
    return model.product_gamma(width + 8)


def allow_either_sign_of_zero(computed: Real) -> Real:
    """A computed zero may have either sign, and the least of radii says so."""
    return computed.widened(0 if computed.model.ideal else np.where(computed.reach == 0, math.ulp(0), 0))


# Coordinates and interpolation


def allow_scaling_before_shifting(coordinate: Real, normalized: Real, length: int) -> Real:
    """A kernel may map [−1, 1] onto an axis in either order. On a coarse binary grid both are exact, so ties stay."""
    model, extent = normalized.model, (normalized.size + 1) * length
    coordinate = coordinate.widened(model.unit * extent)
    coarse = (normalized.near * 2**8 % 1 == 0) & (extent < 2 ** (model.compute.precision - 11))
    return coordinate.replaced(radius=np.where(coarse & (normalized.radius == 0), 0, coordinate.radius))


def allow_normalized_coordinates(place: Real, extent: Array) -> Real:
    """A kernel may go through grid_sample's range of −1 to 1, and round there."""
    return place.widened(4 * place.model.unit * (place.size + extent))


def allow_edges_from_either_end(edges: Real, low: Real, high: Real) -> Real:
    """A kernel may step from either end of a histogram, or place an element by its distance from the first edge."""
    return edges.widened(8 * edges.model.unit * (low.size + high.size))


def allow_stepping_across_gap(between: Real, gap: Array) -> Real:
    """A kernel may interpolate by stepping from either end, by a share of the gap between them."""
    return between.widened(4 * between.model.unit * np.where(gap < np.inf, gap, 0))


def allow_approximate_bessel(window: Real, height: Array, beta: float) -> Real:
    """A kernel takes Kaiser's window from a library's I₀, which multiplies its argument's error by up to beta."""
    return window.widened(height * (8 * beta + 32) * window.model.unit)


def allow_polyphase_filters(y: Real, largest_nearby: Array, taps: int, last_weight: Real) -> Real:
    """As a convolution with a filter for each phase, a kernel reads a period more, at weights that round near 0."""
    if y.model.ideal:
        return y
    leak = 4 * y.model.unit * taps * last_weight.reach
    return y.widened(leak * largest_nearby).allowing(NAN, largest_nearby == np.inf)


def allow_one_axis_at_a_time(values: Real, gains: list[float]) -> Real:
    """A kernel may sum along one axis before the small weights of the next apply, and so overflow on the way.

    `gains` has, for each axis, the largest sum of the sizes of the weights that meet in one element, or at least 1.
    """
    model = values.model
    if model.ideal or len(gains) < 2:
        return values
    before_the_last = math.prod(sorted(gains)[1:])
    overflows = (values.size > model.largest_of(model.data) / before_the_last) & np.isfinite(values.near)
    return values.unjudged_where(overflows)
