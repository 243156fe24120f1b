from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term


@rule()
def where(core: Algebra, grad: Term, x: Term) -> Gradients:
    """grad goes to input where x is true, and otherwise to other"""
    return {"input": lambda: core.where(x, grad, 0), "other": lambda: core.where(x, 0, grad)}
