"""Library functions as primitives. Composed from others, they would lose their special values and their range."""

from opgold.reference.arithmetic.functions.approximation import FORMULAS, by_formula, with_stated_error
from opgold.reference.arithmetic.functions.binary import absolute, atan2, conj, hypot, power
from opgold.reference.arithmetic.functions.exponential import exp, exp2, expm1, log, log1p, log2, log10, rsqrt, sqrt
from opgold.reference.arithmetic.functions.function import FUNCTIONS, Function
from opgold.reference.arithmetic.functions.special import erf, erfc, erfinv, logistic, sigmoid
from opgold.reference.arithmetic.functions.trigonometric import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atanh,
    cos,
    cosh,
    sin,
    sin_of_half_turns,
    sinh,
    tan,
    tanh,
)

__all__ = [
    "FORMULAS",
    "FUNCTIONS",
    "Function",
    "absolute",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "by_formula",
    "conj",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logistic",
    "power",
    "rsqrt",
    "sigmoid",
    "sin",
    "sin_of_half_turns",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "with_stated_error",
]
