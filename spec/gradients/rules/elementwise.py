from decimal import Decimal
from typing import Any

from opgold.spec.call import Call
from opgold.spec.gradients.kinks import any_share, at_kink, equals, passed
from opgold.spec.gradients.table import Ties, no_gradient, rule
from opgold.spec.gradients.terms import Algebra, Term

Gradients = dict[str, Any]
Operand = Term | float

PI = Decimal("3.141592653589793238462643383279502884197")
LN2, LN10 = Decimal(2).ln(), Decimal(10).ln()
TWO_OVER_ROOT_PI = 2 / PI.sqrt()

no_gradient("it takes or gives complex numbers, which are not covered", "complex", "imag")


@rule()
def add(grad: Term, call: Call) -> Gradients:
    """grad_x = grad; grad_other = grad * alpha"""
    return {"x": grad, "other": lambda: grad if call["alpha"] == 1 else grad * call["alpha"]}


@rule()
def sub(grad: Term, call: Call) -> Gradients:
    """grad_x = grad; grad_other = -grad * alpha"""
    return {"x": grad, "other": lambda: grad * -call["alpha"]}


@rule()
def mul(grad: Term, x: Term, other: Operand) -> Gradients:
    """grad_x = grad * other; grad_other = grad * x"""
    return {"x": lambda: grad * other, "other": lambda: grad * x}


@rule()
def div(grad: Term, x: Term, other: Operand, rounding_mode: str | None) -> Gradients:
    """grad_x = grad / other; grad_other = -grad * x / other / other. With a rounding mode, both are 0"""
    if rounding_mode:
        return {"x": None, "other": None}

    def of_other() -> Term:
        gradient = -grad * (x / other / other)
        if grad.core.on_device:
            return gradient
        # A kernel may divide by the square, as JAX's does, or multiply the two quotients.
        g, top, bottom = (grad.core.tensor(each, grad.dtype).wide() for each in (grad, x, other))
        for formula in (g * top / (bottom * bottom), g * top * (1 / (bottom * bottom)), g / bottom * (top / bottom)):
            gradient = gradient.or_formula((-formula).to(gradient.dtype))
        return gradient.or_any_nonfinite()

    return {"x": lambda: grad / other, "other": of_other}


@rule("remainder", "fmod", "mod")
def remainder(grad: Term, x: Term, other: Operand, call: Call) -> Gradients:
    """grad_x = grad; grad_other = -grad * q, where q is the whole quotient"""
    mode = call.args.get("mode", "trunc" if call.op.name == "fmod" else "floor")
    return {"x": grad, "other": lambda: -grad * x.div(other, mode)}


@rule("floor_divide", "sign", "sgn", "floor", "ceil", "trunc", "round")
def steps() -> Gradients:
    """0, also at a jump"""
    return {"x": None, "other": None}


@rule("conj", "real", "frac", "cast", "cast_like")
def unchanged(grad: Term) -> Gradients:
    """grad_x = grad"""
    return {"x": grad, "reference": None}


@rule("pow")
def power(core: Algebra, grad: Term, x: Term, exponent: Operand, y: Term) -> Gradients:
    """grad_x = grad * exponent * x^(exponent - 1), and 0 for an exponent of 0; grad_exponent = grad * y * log(x), and
    0 where x is 0 and the exponent is not negative"""

    def of_base() -> Term | None:
        if isinstance(exponent, Term):
            return (grad * (exponent * x.pow(exponent - 1))).only(~equals(exponent, 0))
        if exponent in (0, 1):
            return grad if exponent else None
        lower = exponent - 1
        return grad * (exponent * (x if lower == 1 else core.binary("pow", x, lower)))

    def of_exponent() -> Term:
        assert isinstance(exponent, Term)
        return grad * core.where(equals(x, 0) & (exponent >= 0), 0, y * x.log())

    return {"x": of_base, "exponent": of_exponent}


@rule()
def square(grad: Term, x: Term) -> Term:
    """grad * 2x"""
    return grad * (x * 2)


@rule()
def reciprocal(grad: Term, y: Term) -> Term:
    """-grad * y^2"""
    return -grad * (y * y)


def _contest(grad: Term, wins: Term, x: Term, other: Term, is_open: Term | None = None) -> Term:
    """Half at a tie."""
    tied = equals(x, other)
    gradient = grad.core.where(tied, grad * 0.5, grad).only(wins | tied)
    if is_open is None or grad.core.on_device:
        return any_share(gradient, grad, tied)
    return any_share(gradient.or_nan(is_open), grad, tied | is_open)


_PAIR = Ties(("x", "other"))


@rule("maximum", "minimum", ties=_PAIR, data=["ties"])
def extremum(grad: Term, x: Term, other: Term, call: Call) -> Gradients:
    """grad goes to the operand that is chosen, and half to each at a tie"""
    high, low = (x, other) if call.op.name == "maximum" else (other, x)
    is_nan = x.isnan() | other.isnan()
    return {
        "x": lambda: _contest(grad, ~(high < low), x, other, is_nan),
        "other": lambda: _contest(grad, ~(high > low), x, other, is_nan),
    }


@rule("fmax", "fmin", ties=_PAIR, data=["ties"])
def extremum_of_numbers(grad: Term, x: Term, other: Term, call: Call) -> Gradients:
    """grad goes to the operand that is chosen, and to x at a tie"""
    wins = (x >= other if call.op.name == "fmax" else x <= other) | other.isnan()
    tied = equals(x, other) | x.isnan() & other.isnan()
    return {
        "x": lambda: any_share(grad.only(wins), grad, tied),
        "other": lambda: any_share(grad.only(~wins), grad, tied),
    }


def _clamped(grad: Term, x: Term, low: Operand | None, high: Operand | None) -> Gradients:
    """As min(max(x, low), high), in which a tie goes to x, and one between the bounds to the lower."""
    core, bounds = grad.core, [bound for bound in (low, high) if bound is not None]
    if len(bounds) == 1:
        kept = x >= bounds[0] if high is None else x <= bounds[0]
        dropped = x < bounds[0] if high is None else x > bounds[0]
        of_bound = lambda: passed(grad, dropped, x, *bounds)  # noqa: E731
        return {"x": lambda: passed(grad, kept, x, *bounds), "min": of_bound, "max": of_bound}
    least, most = map(core.tensor, bounds)
    return {
        "x": lambda: passed(grad, (x >= least) & (x <= most), x, least, most),
        "min": lambda: passed(grad, (x < least) & (least <= most), least, x, most),
        "max": lambda: passed(grad, (x > most) | (least > most), most, x, least),
    }


@rule(ties=Ties(("x", "min", "max")), data=["ties"])
def clamp(grad: Term, x: Term, min: Operand | None, max: Operand | None) -> Gradients:
    """grad goes to x from min to max, ends included, and otherwise to the bound that is chosen"""
    return _clamped(grad, x, min, max)


@rule(ties=Ties(("x", "min")), data=["ties"])
def clamp_min(grad: Term, x: Term, min: Operand) -> Gradients:
    """grad goes to x where x >= min, and otherwise to min"""
    return _clamped(grad, x, min, None)


@rule(ties=Ties(("x", "max")), data=["ties"])
def clamp_max(grad: Term, x: Term, max: Operand) -> Gradients:
    """grad goes to x where x <= max, and otherwise to max"""
    return _clamped(grad, x, None, max)


@rule()
def nan_to_num(grad: Term, x: Term) -> Term:
    """grad where x is finite, and otherwise 0"""
    return grad.only(x.isfinite())


@rule()
def neg(grad: Term) -> Term:
    """-grad"""
    return -grad


def times_sign(grad: Term, x: Term) -> Term:
    """The gradient of |x|."""
    gradient = grad.core.where(x < 0, -grad, grad).only((x < 0) | (x > 0))
    return at_kink(gradient, x, 0, grad, -grad)


@rule()
def abs_(grad: Term, x: Term) -> Term:
    """grad * sign(x)"""
    return times_sign(grad, x)


@rule()
def copysign(grad: Term, x: Term, other: Operand) -> Gradients:
    """grad_x = grad * sign(x) * sign(other); grad_other = 0"""
    return {"x": lambda: times_sign(grad * grad.core.tensor(1).copysign(other), x), "other": None}


@rule()
def frexp(grad: Term, outputs: list[Term]) -> Term:
    """grad / 2^exponent"""
    return grad / outputs[1].to(grad.dtype.compute).exp2()


@rule()
def exp(grad: Term, y: Term) -> Term:
    """grad * y"""
    return grad * y


@rule()
def exp2(grad: Term, y: Term) -> Term:
    """grad * y * log(2)"""
    return grad * y * LN2


@rule()
def expm1(grad: Term, y: Term) -> Term:
    """grad * (y + 1)"""
    return grad * (y + 1)


@rule()
def log(grad: Term, x: Term) -> Term:
    """grad / x"""
    return grad / x


@rule("log2", "log10")
def logarithm(grad: Term, x: Term, call: Call) -> Term:
    """grad / (x * log(base))"""
    return grad / (x * (LN2 if call.op.name == "log2" else LN10))


@rule()
def log1p(grad: Term, x: Term) -> Term:
    """grad / (x + 1)"""
    return grad / (x + 1)


@rule()
def sqrt(grad: Term, y: Term) -> Term:
    """grad / 2y"""
    return grad / (y * 2)


@rule()
def rsqrt(grad: Term, y: Term) -> Term:
    """-grad * y^3 / 2"""
    return grad * -0.5 * (y * y * y)


@rule()
def hypot(grad: Term, x: Term, other: Term, y: Term) -> Gradients:
    """grad_x = grad * x / y; grad_other = grad * other / y"""

    def of(side: Term) -> Term:
        return (grad * (side / y)).either(grad, equals(y, 0), -grad)

    return {"x": lambda: of(x), "other": lambda: of(other)}


@rule("logaddexp", "logaddexp2")
def logaddexp(grad: Term, x: Term, other: Term, call: Call) -> Gradients:
    """grad_x = grad / (1 + base^(other - x)), and likewise for other"""

    def of(own: Term, rival: Term) -> Term:
        gap = own - rival
        return grad * (gap if call.op.name == "logaddexp" else gap * LN2).sigmoid().loose_tail()

    return {"x": lambda: of(x, other), "other": lambda: of(other, x)}


@rule("xlogy", "xlog1py")
def times_logarithm(core: Algebra, grad: Term, x: Term, other: Operand, call: Call) -> Gradients:
    """grad_x = grad * log(a), and 0 where x is 0 and a is not positive; grad_other = grad * x / a. Here a is other, or
    1 + other"""
    second = core.tensor(other)
    a = second if call.op.name == "xlogy" else second + 1

    def of_x() -> Term:
        gradient = core.where(equals(x, 0) & (a <= 0), 0, core.apply(call.op.name, grad, second))
        # A kernel may multiply a zero by a logarithm that is not finite.
        return gradient if core.on_device else gradient.or_nan(equals(grad, 0) & ((a <= 0) | ~a.isfinite()))

    return {"x": of_x, "other": lambda: grad * x / a}


@rule()
def logit(core: Algebra, grad: Term, x: Term, eps: float | None) -> Term:
    """grad / (x * (1 - x)) between the bounds. Outside them it is 0 with eps, and NaN without"""
    slope = grad / (x * (1 - x)).abs()
    # At -0 the formula gives the other infinity than its limit.
    slope = slope if core.on_device else core.where(equals(x, 0), slope.or_any_nonfinite(), slope)
    if eps is None:
        return core.where((x >= 0) & (x <= 1), slope, float("nan"))
    low = core.tensor(eps)
    return passed(slope, (x >= low) & (x <= 1 - low), x, low, 1 - low)


@rule()
def sin(grad: Term, x: Term) -> Term:
    """grad * cos(x)"""
    return grad * x.cos()


@rule()
def cos(grad: Term, x: Term) -> Term:
    """-grad * sin(x)"""
    return -grad * x.sin()


@rule()
def tan(grad: Term, y: Term) -> Term:
    """grad * (1 + y^2)"""
    return grad * (y * y + 1)


@rule()
def sinc(core: Algebra, grad: Term, x: Term) -> Term:
    """grad * (pi*x * cos(pi*x) - sin(pi*x)) / (pi * x^2), and 0 at 0"""
    angle = x * PI
    return core.where(equals(x, 0), 0, grad * ((angle * angle.cos() - angle.sin()) / (angle * x)))


@rule("asin", "acos")
def arcsine(grad: Term, x: Term, call: Call) -> Term:
    """grad / sqrt(1 - x^2), negated for acos"""
    return (grad if call.op.name == "asin" else -grad) * (1 - x * x).rsqrt()


@rule()
def atan(grad: Term, x: Term) -> Term:
    """grad / (1 + x^2)"""
    return grad / (x * x + 1)


@rule()
def atan2(grad: Term, x: Term, other: Term) -> Gradients:
    """grad_x = grad * other / r; grad_other = -grad * x / r, where r = x^2 + other^2. Both are 0 at the origin"""
    core, origin = grad.core, equals(x, 0) & equals(other, 0)
    inverse = core.where(origin, 0, (x * x + other * other).reciprocal()).or_nan(origin)
    return {"x": lambda: grad * other * inverse, "other": lambda: -grad * x * inverse}


@rule()
def sinh(grad: Term, x: Term) -> Term:
    """grad * cosh(x)"""
    return grad * x.cosh()


@rule()
def cosh(grad: Term, x: Term) -> Term:
    """grad * sinh(x)"""
    return grad * x.sinh()


@rule()
def tanh(grad: Term, y: Term) -> Term:
    """grad * (1 - y^2)"""
    return grad * (1 - y * y)


@rule()
def asinh(grad: Term, x: Term) -> Term:
    """grad / sqrt(x^2 + 1)"""
    return grad * (x * x + 1).rsqrt()


@rule()
def acosh(grad: Term, x: Term) -> Term:
    """grad / sqrt(x^2 - 1)"""
    return (grad * (x * x - 1).rsqrt()).or_nan(x < 1)


@rule()
def atanh(grad: Term, x: Term) -> Term:
    """grad / (1 - x^2)"""
    return grad / (1 - x * x)


@rule("deg2rad", "rad2deg")
def angle(grad: Term, call: Call) -> Term:
    """The same conversion of grad"""
    return grad.core.apply(call.op.name, grad)


@rule("erf", "erfc")
def erf(grad: Term, x: Term, call: Call) -> Term:
    """grad * 2/sqrt(pi) * exp(-x^2), negated for erfc"""
    return (-(x * x)).exp() * (TWO_OVER_ROOT_PI if call.op.name == "erf" else -TWO_OVER_ROOT_PI) * grad


@rule()
def erfinv(grad: Term, y: Term) -> Term:
    """grad * sqrt(pi)/2 * exp(y^2)"""
    return (y * y).exp() * (1 / TWO_OVER_ROOT_PI) * grad
