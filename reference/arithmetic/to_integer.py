"""Round a ball to whole numbers. A kernel may round any point of it, so both ends count."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.ball import B
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import Array


@dataclass(frozen=True)
class Rounding:
    on_floats: Callable[[Array], Array]
    on_mpmath: Callable[[Any, Any], Any]

    def __call__(self, x: B) -> B:
        if not isinstance(x, Real):
            return x
        value = x.model.numbers.apply(Primitive(self.on_floats, self.on_mpmath), x.value)
        result = Real(x.model, value, flags=x.flags, signed_zero=x.signed_zero and (x.exact or x.untouched))
        if x.exact:
            return cast(B, result)
        low, high = (self.on_floats(x.near + sign * x.radius) for sign in (-1, 1))
        # Past 2^53 the ends collapse onto the value, but the ball is as wide as it was.
        radius = np.where(x.size < 2**53, np.maximum(high - result.near, result.near - low) * (low != high), x.radius)
        if radius.any():
            result.radius, result.limits = np.where(x.radius == np.inf, np.inf, radius), (low, high)
        return cast(B, result)


floor = Rounding(np.floor, lambda context, x: context.floor(x))
ceil = Rounding(np.ceil, lambda context, x: context.ceil(x))
trunc = Rounding(np.trunc, lambda context, x: context.floor(x) if x > 0 else context.ceil(x))
round_to_even = Rounding(np.rint, lambda context, x: context.nint(x))
