"""Top-k, top-p and min-p, where ties and rounding leave a choice of which tokens stay."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from opgold.oracle.judging.ops.random import coarseness, jitter, require_possible
from opgold.oracle.judging.ops.uniformity import require_uniform
from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, UndecidableError, equivalence
from opgold.oracle.judging.verdict import outside
from opgold.oracle.judging.widths import WIDEST
from opgold.reference.algorithms.exponentials import sum_of_exponentials
from opgold.reference.algorithms.extremes import either_zero
from opgold.reference.arithmetic.ball import where
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64, Noisy
from opgold.reference.ops.sampling.ranking import Ranking, filtered, rankings
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.sampling import takes_logits

# In unit roundoffs: what an exponential or a logarithm, a scaling and a comparison may cost together.
STEP_UNITS = 16
# Probabilities whose sum is this close to 1 may be taken as they are.
NEARLY_NORMALISED = 2.0**-6


class _Bounds(NamedTuple):
    """Columns: how many tokens of each row a kernel may keep."""

    least: Array
    most: Array  # With all that tie with the last.


def _at(ranked: Array, count: Array) -> Array:
    """The last of the first so many in each row."""
    return np.take_along_axis(ranked, count - 1, 1)


def _data_unit(model: Model) -> float:
    """A kernel on 16-bit data may round probabilities to that type."""
    return model.rounding_unit(model.data) if model.data.is_half else 0


def _blur(call: Call, own: Ranking, value: Array) -> Array:
    """How far from this value another may be, and yet tie with it in a kernel that compares probabilities."""
    model, size = own.x.model, np.where(np.isfinite(value), np.abs(value), 0)
    flushed = np.where(size < model.flush_limit, 2 * model.flush_limit, 0)
    if call.op.name == "filter_logits" and call["top_p"] is None and call["min_p"] is None:
        return flushed
    scale = own.temperature + own.x.size[:, :1] + size if takes_logits(call) else size / 4
    return flushed + STEP_UNITS * model.unit * scale


def _with_ties(call: Call, own: Ranking, count: Array) -> Array:
    last = _at(own.x.near, count)
    return (own.x.near >= last - _blur(call, own, last)).sum(1, keepdims=True)


def _mass_error(call: Call, own: Ranking, measured: Array) -> Array:
    """As a share of the measured tokens' total: that total and a partial sum each err as much as a sum of them may.

    In 16 bits the probabilities, their running sum and p itself may each be rounded too.
    """
    weights, model = where(measured, own.weights, 0).move(own.unsorted), own.x.model
    total = sum_of_exponentials(weights, 1) if takes_logits(call) else weights.sum(1, keepdim=True)
    lost = np.minimum(weights.near, _data_unit(model) * model.data.smallest_normal * own.weights.near.sum(1)[:, None])
    error = (
        (2 * total.radius + lost.sum(1, keepdims=True)) / total.near + 3 * _data_unit(model) + STEP_UNITS * model.unit
    )
    excess = np.abs(own.x.near.sum(1, keepdims=True) - 1)
    return error if takes_logits(call) else error + np.where(excess < NEARLY_NORMALISED, excess, 0)


def _share_error(call: Call, own: Ranking) -> Array:
    """The relative error of a comparison with min_p, in probabilities or in logits."""
    model, min_p = own.x.model, own.filters.min_p
    at_the_edge = np.maximum((own.weights.near >= min_p).sum(1, keepdims=True), 1)
    relative = np.broadcast_to(own.weights.radius, own.x.shape) / own.weights.near
    sizes = own.x.size[:, :1] / own.temperature - np.log(min_p) if takes_logits(call) else 0
    error = 2 * _at(relative, at_the_edge) + STEP_UNITS * model.unit * (1 + sizes) + 4 * _data_unit(model)
    return np.where(min_p > 0, error + max(model.underflow, _data_unit(model) * model.data.smallest_normal) / min_p, 0)


def _bounds(call: Call, own: Ranking) -> _Bounds:
    """A looser setting never keeps fewer tokens, so the bounds are the counts at either end of each one's error."""
    filters, weights, mass = own.filters, own.weights.near, np.zeros(())
    top_k, share = _with_ties(call, own, filters.top_k), _share_error(call, own)
    if call["top_p"] is not None:
        mass = _mass_error(call, own, (np.arange(weights.shape[1]) < top_k) | (filters.order == "joint"))
    if not (np.maximum(mass, share * filters.min_p) <= WIDEST).all():
        raise UndecidableError("rounding alone may move the probabilities by over a quarter")
    strict = filters._replace(top_p=filters.top_p - mass, min_p=np.minimum(filters.min_p * (1 + share), 1))
    loose = filters._replace(top_k=top_k, top_p=filters.top_p + mass, min_p=filters.min_p * (1 - share))
    return _Bounds(strict.staying(weights), _with_ties(call, own, loose.staying(weights)))


def _blocks(answer: Judging) -> Iterator[tuple[Ranking, _Bounds]]:
    """Over a vocabulary, the worst case of a sum would allow hundreds of tokens more, so its likely error is taken."""
    model = Model(Noisy() if answer.profile.noise else FLOAT64, answer.call.dtype, answer.profile)
    return ((own, _bounds(answer.call, own)) for own in rankings(answer.call, model))


def _row_name(call: Call, own: Ranking, row: int) -> str:
    """In the whole call, of which this may be a slab."""
    lead = call.shape("x")[:-1]
    starts = call.placement.get("first_row", [0] * len(lead))
    place = np.add(np.unravel_index(own.rows.start + row, lead), starts).tolist() if lead else ""
    return f"row {place}" if lead else "the row"


def _shows_if_kept(call: Call, own: Ranking) -> Array:
    """A banned token looks the same whether it stays or not, and so does one whose probability underflows."""
    x, model = own.x.near, own.x.model
    if takes_logits(call):
        return x > -np.inf
    least = max(model.flush_limit, model.flushed_below(model.data), 0.75 * model.data.smallest)
    return x >= least * np.maximum(x.sum(1, keepdims=True), 1)


def _require_likeliest(call: Call, own: Ranking, bounds: _Bounds, kept: Array, shows: Array) -> None:
    count, x = (kept & shows).sum(1), own.x.near
    least, most = (np.minimum(each[:, 0], shows.sum(1)) for each in bounds)
    for row in np.flatnonzero((count < least) | (count > most))[:1].tolist():
        allowed = str(least[row]) if least[row] == most[row] else f"from {least[row]} to {most[row]}"
        raise InvalidAnswerError(f"{_row_name(call, own, row)} keeps {count[row]} tokens, but must keep {allowed}")
    staying, going = np.where(kept & shows, x, np.inf), np.where(shows & ~kept, x, -np.inf)
    lowest = staying.min(1, keepdims=True)
    for row in np.flatnonzero(going.max(1, keepdims=True) > lowest + _blur(call, own, lowest))[:1].tolist():
        stays, goes = own.tokens[row, [staying[row].argmin(), going[row].argmax()]]
        raise InvalidAnswerError(f"{_row_name(call, own, row)} keeps token {stays}, but not the likelier token {goes}")


@equivalence
def filtered_tokens(answer: Judging) -> list[Array]:
    """A row that keeps other tokens than the reference does is held to the values that follow from its own."""
    call, (got,) = answer.call, answer.got
    rows, reference = (each.reshape(-1, got.shape[-1]) for each in (got.copy(), answer.reference[0]))
    for own, bounds in _blocks(answer):
        ranked = np.take_along_axis(rows[own.rows], own.tokens, 1)
        kept, shows = ranked.astype(np.float64) != (-np.inf if takes_logits(call) else 0), _shows_if_kept(call, own)
        _require_likeliest(call, own, bounds, kept, shows)
        usual = own.kept()
        for row in np.flatnonzero(((kept != usual) & (shows | kept)).any(1)).tolist():
            y = either_zero(filtered(call, own.x[row : row + 1], kept[row] | ~shows[row] & usual[row]))[0]
            y = replace(y, radius=2 * y.radius) if y.model.numbers.sources else y  # As wide as the noise test is.
            if verdict := outside(ranked[row], y.interval(call.dtype)):
                raise InvalidAnswerError(f"{_row_name(call, own, row)} keeps the right tokens, but {verdict.detail}")
            rows[own.rows.start + row] = reference[own.rows.start + row]
    return [rows.reshape(got.shape)]


def _levels(weights: Array, places: Array, dither: Array) -> Array:
    own = np.take_along_axis(weights, places, 1)
    return (np.take_along_axis(weights.cumsum(1), places, 1) - dither * own) / weights.sum(1, keepdims=True)


@equivalence
def sampled_tokens(answer: Judging) -> list[Array]:
    """Counted by rank, draws show a wrong temperature or cutoff. Counted by position, they show a biased search."""
    call, (got,) = answer.call, answer.got
    length, picks = call.shape("x")[-1], got.reshape(-1, 1)
    require_possible(got, (got >= 0) & (got < length), f"in [0, {length})")
    dither, (by_rank, by_position, slack) = jitter(picks.shape), np.empty((3, *picks.shape))
    for own, (least, most) in _blocks(answer):
        x, pick = own.x.near, picks[own.rows]
        rank, weights = (own.tokens == pick).argmax(1, keepdims=True), own.weights.near * (np.arange(length) < most)
        is_banned = _at(x, rank + 1) == (-np.inf if takes_logits(call) else 0)
        for row in np.flatnonzero((rank >= most) | is_banned)[:1].tolist():
            reason = f"which is not among the {most[row, 0]} that the filters may leave"
            reason = "whose probability is 0" if is_banned[row] else reason
            raise InvalidAnswerError(f"{_row_name(call, own, row)} draws token {pick[row, 0]}, {reason}")
        by_rank[own.rows] = _levels(weights, rank, dither[own.rows])
        by_position[own.rows] = _levels(own.unsorted(weights), pick, dither[own.rows])
        last = _at(x, most)
        surely_stay = (np.arange(length) < least) & ((least == most) | (x > last + _blur(call, own, last)))
        slack[own.rows] = 1 - (weights * surely_stay).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    # A running total of the weights may round at each of them.
    slack += coarseness(call.dtype) + 2 * length * call.dtype.compute.unit
    require_uniform(by_rank, slack, "the ranks of the draws")
    require_uniform(by_position, slack)
    return answer.reference
