from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Term


@rule("zeros_like", "ones_like", "empty_like", "full_like", "fill", "zero_")
def filled(grad: Term) -> Gradients:
    """0 for x, which gives only its shape. A value that is a tensor gets the sum of grad"""
    return {"x": None, "value": grad, "fill_value": grad}
