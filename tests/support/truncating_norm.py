"""An `rms_norm` that is right but for how it rounds its result. As a backend, it truncates."""

import numpy as np


def stored(exact, dtype, side):
    """Rounded to the nearest for 0, towards zero for -1, and away from it for 1."""
    nearest = exact.astype(np.float32).astype(dtype)
    on_the_other_side = np.sign(np.abs(exact) - np.abs(nearest.astype(np.float64))) == side
    return (nearest.view(np.int16) + on_the_other_side * np.int16(side)).view(dtype)


def rounding_to(side):
    def kernel(x, weight, eps):
        wide = x.astype(np.float64)
        return stored(wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps) * weight.astype(float), x.dtype, side)

    return kernel


rms_norm = rounding_to(-1)
