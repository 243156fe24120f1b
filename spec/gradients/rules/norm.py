from opgold.spec.dtypes import Shape
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Term


def trailing(x: Term, normalized_shape: Shape) -> Shape:
    return tuple(range(x.ndim - len(normalized_shape), x.ndim))


def inverse_root(x: Term, dims: Shape, eps: float) -> Term:
    """Of the mean square. It is computed in f32."""
    x = x.wide()
    return ((x * x).average(dims) + eps).rsqrt()


def _rms_rstd(x: Term, normalized_shape: Shape, eps: float) -> Term:
    return inverse_root(x, trailing(x, normalized_shape), eps)


def _mean(x: Term, normalized_shape: Shape) -> Term:
    return x.wide().average(trailing(x, normalized_shape))


def _layer_rstd(x: Term, normalized_shape: Shape, eps: float) -> Term:
    return (x.wide().var(trailing(x, normalized_shape), 0, True) + eps).rsqrt()


def norm_gradients(grad: Term, x: Term, weight: Term | None, dims: Shape, rstd: Term, mean: Term | None) -> Gradients:
    """Of (x - mean) * rstd * weight + bias, where both statistics are x's own along these axes."""
    # Some kernels store their statistics in the data's type.
    wide, rstd, mean = x.wide(), rstd.narrowed().wide(), None if mean is None else mean.narrowed().wide()
    normed = wide * rstd if mean is None else (wide - mean) * rstd
    if mean is not None and not grad.core.on_device:
        # A kernel may scale before it subtracts the mean, as PyTorch's does.
        normed = normed.or_formula(wide * rstd - mean * rstd)

    def of_x() -> Term:
        scaled = (grad if weight is None else (grad * weight).narrowed()).wide()
        own = normed.narrowed().wide()
        centred = scaled if mean is None else scaled - scaled.average(dims)
        return (rstd * (centred - own * (scaled * own).average(dims))).narrowed().or_any_nonfinite()

    # The terms of these sums may be rounded to 16 bits, but not their running totals.
    return {"x": of_x, "weight": lambda: (grad * normed.narrowed()).wide(), "bias": grad.wide}


@rule(saves={"rstd": _rms_rstd})
def rms_norm(grad: Term, x: Term, normalized_shape: Shape, weight: Term | None, rstd: Term) -> Gradients:
    """With n = x * rstd and g = grad * weight: grad_x = rstd * (g - n * mean(g * n)); grad_weight = sum(grad * n);
    grad_bias = sum(grad)"""
    return norm_gradients(grad, x, weight, trailing(x, normalized_shape), rstd, None)


@rule(saves={"mean": _mean, "rstd": _layer_rstd})
def layer_norm(grad: Term, x: Term, normalized_shape: Shape, weight: Term | None, mean: Term, rstd: Term) -> Gradients:
    """With n = (x - mean) * rstd and g = grad * weight: grad_x = rstd * (g - mean(g) - n * mean(g * n));
    grad_weight = sum(grad * n); grad_bias = sum(grad)"""
    return norm_gradients(grad, x, weight, trailing(x, normalized_shape), rstd, mean)
