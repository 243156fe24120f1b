import numpy as np

from opgold.reference.algorithms.extremes import either_zero
from opgold.reference.arithmetic.allowances import allow_any_pair_first, allow_decaying_apart, allow_interpolating
from opgold.reference.arithmetic.functions import power, sqrt
from opgold.reference.arithmetic.interval import NAN
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import maximum
from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of


def _as_stored(call: Call, name: str, state: Real) -> Real:
    """A kernel may write a state, and read it back for the step."""
    return state.narrowed() if dtype_of(call[name].dtype).is_half else state


def _bias_correction(beta: Real, step: int) -> Real:
    return 1 - power(beta, beta.constant(step))


def adamw_step(
    call: Call,
    x: Real,
    grad: Real,
    exp_avg: Real,
    exp_avg_sq: Real,
    step: int,
    max_exp_avg_sq: Real | None,
    maximize: bool,
) -> list[Real | None]:
    lr, beta1, beta2, eps, decay = (x.constant(call[name]) for name in ("lr", "beta1", "beta2", "eps", "weight_decay"))
    g = -grad if maximize else grad
    m = allow_interpolating(beta1 * exp_avg + (1 - beta1) * g, exp_avg, g, 1 - beta1)
    fresh = allow_any_pair_first((1 - beta2) * g * g, 1 - beta2, g, g)
    v = allow_interpolating(beta2 * exp_avg_sq + fresh, exp_avg_sq, g * g, 1 - beta2)
    largest = max_exp_avg_sq and maximum(max_exp_avg_sq, _as_stored(call, "exp_avg_sq", v))
    squares = _as_stored(call, "max_exp_avg_sq", largest) if largest else _as_stored(call, "exp_avg_sq", v)
    first, second = _bias_correction(beta1, step), _bias_correction(beta2, step)
    update = lr / first * _as_stored(call, "exp_avg", m) / (sqrt(squares) / sqrt(second) + eps)
    # A kernel may correct the moments themselves, which may then overflow.
    update = update.unjudged_where(((m / first).lost() | (squares / second).lost()) & ~update.surely_nan())
    y = (x * (1 - lr * decay) - update).allowing(NAN, np.isinf(x.near))  # As x − lr·decay·x, it is inf − inf.
    return [each and either_zero(each) for each in (y, m, v, largest)]


def sgd_step(
    call: Call,
    x: Real,
    grad: Real,
    momentum_buffer: Real | None,
    lr: float,
    momentum: float,
    dampening: float,
    weight_decay: float,
) -> list[Real | None]:
    g = -grad if call["maximize"] else grad
    direction = g = g + x * weight_decay if weight_decay else g
    if momentum_buffer is not None:
        fresh = g * (1 - x.constant(dampening)) if dampening else g
        momentum_buffer = g if call["is_first_step"] else momentum_buffer * momentum + fresh
        held = _as_stored(call, "momentum_buffer", momentum_buffer)
        direction = g + held * momentum if call["nesterov"] else held
    y = allow_decaying_apart(x - direction * lr, x) if weight_decay else x - direction * lr
    # A kernel may multiply a weight that is not finite by a decay of 0.
    return [each and either_zero(each.allowing(NAN, ~np.isfinite(x.near))) for each in (y, momentum_buffer)]
