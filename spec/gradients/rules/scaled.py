from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.rules.product import product_gradients
from opgold.spec.gradients.table import no_gradient, rule
from opgold.spec.gradients.terms import Term

no_gradient(
    "training quantizes the gradient too, so its backward pass is further calls of this op with scales of their own",
    "scaled_mm",
    "scaled_grouped_mm",
)
no_gradient(
    "it rounds to codes, and what training passes back through that is an estimate of its own choice",
    "quantize_blocks",
    "cast_minifloat",
)


@rule()
def grouped_mm(grad: Term, x: Term, other: Term, offs: Term) -> Gradients:
    """grad_x = grouped_mm(grad, other^T, offs); grad_other = grouped_mm(x^T, grad, offs)"""
    grad = grad.narrowed()
    return {
        "x": lambda: grad.grouped_mm(other.transpose(-1, -2), offs),
        "other": lambda: x.transpose(-1, -2).grouped_mm(grad, offs),
    }


@rule()
def matmul_f32(grad: Term, x: Term, other: Term) -> Gradients:
    """grad_x = grad @ other^T; grad_other = x^T @ grad; grad_bias = grad. The two products may round grad to 16 bits"""
    return product_gradients(grad.narrowed(), x, other, False, False) | {"bias": grad}
