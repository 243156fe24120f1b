"""Exponentials, logarithms and roots."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.reference.arithmetic.arrays import to_complex
from opgold.reference.arithmetic.functions.function import THROUGH_EXP, Function, clear_of_the_cut, nearest_to_zero
from opgold.reference.arithmetic.model import Charge
from opgold.reference.arithmetic.numbers import Primitive
from opgold.spec.dtypes import Array

LN2 = np.log(2)


def _logarithm(name: str, on_floats: Callable[[Array], Array], base: int | None) -> Function:
    scale = 1 / np.log(base) if base else 1
    return Function(
        name,
        Primitive(on_floats, lambda context, x: context.log(x, base)),
        Charge(units=8),
        steepest=lambda x, r: scale / nearest_to_zero(x, r),
        on_complex=lambda z, r, size: (scale / clear_of_the_cut(z, r), 1 + size),
    )


def _float_log1p(x: Any) -> Any:
    if not np.iscomplexobj(x):
        return np.log1p(x)
    # NumPy's complex one rounds 1 + z.
    far = np.log(to_complex(1 + x.real, x.imag))
    return to_complex(np.where(np.abs(x) < 0.5, np.log1p(x.real * (2 + x.real) + x.imag**2) / 2, far.real), far.imag)


def _float_rsqrt(x: Any) -> Any:
    return 1 / np.sqrt(x)


exp = Function(
    "exp",
    Primitive(np.exp, lambda context, x: context.exp(x)),
    Charge(units=8, argument=2),
    steepest=lambda x, r: np.exp(x + r),
    on_complex=lambda _, r, size: (size * np.exp(r), size),
)
exp2 = Function(
    "exp2",
    Primitive(np.exp2, lambda context, x: context.exp(context.fmul(x, context.ln2(prec=2200), exact=True))),
    THROUGH_EXP,
    steepest=lambda x, r: LN2 * np.exp2(x + r),
    on_complex=lambda z, r, size: (size * np.exp2(r), size * (1 + np.abs(z) / 8)),
)
expm1 = Function(
    "expm1",
    Primitive(np.expm1, lambda context, x: context.expm1(x)),
    THROUGH_EXP,
    steepest=lambda x, r: np.exp(x + r),
    on_complex=lambda z, r, size: (np.exp(z.real + r), size + np.minimum(np.abs(z), 1)),
)
log = _logarithm("log", np.log, None)
log2 = _logarithm("log2", np.log2, 2)
log10 = _logarithm("log10", np.log10, 10)
log1p = Function(
    "log1p",
    Primitive(_float_log1p, lambda context, x: context.log1p(x)),
    Charge(units=8),
    steepest=lambda x, r: 1 / nearest_to_zero(1 + x, r),
    on_complex=lambda z, r, size: (1 / clear_of_the_cut(1 + z, r), 1 + size),
)
sqrt = Function(
    "sqrt",
    Primitive(np.sqrt, lambda context, x: context.sqrt(x)),
    Charge(units=8),
    steepest=lambda x, r: 0.5 / np.sqrt(nearest_to_zero(x, r)),
    on_complex=lambda z, r, size: (0.5 / np.sqrt(clear_of_the_cut(z, r)), size),
    domain=(0, np.inf),
)
rsqrt = Function(
    "rsqrt",
    Primitive(_float_rsqrt, lambda context, x: 1 / context.sqrt(x)),
    Charge(units=12),  # A root and a division.
    steepest=lambda x, r: 0.5 * nearest_to_zero(x, r) ** -1.5,
    on_complex=lambda z, r, size: (0.5 * clear_of_the_cut(z, r) ** -1.5, size),
)
