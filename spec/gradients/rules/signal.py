from math import prod

from opgold.spec.call import Call
from opgold.spec.gradients.kinks import anything_if_spoilt, equals, ones
from opgold.spec.gradients.rules.shape import added_along, numbered
from opgold.spec.gradients.table import no_gradient, rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.resizing import rates

no_gradient("it takes or gives complex numbers, which are not covered", "rfft", "stft")


@rule()
def resample(core: Algebra, grad: Term, x: Term, call: Call) -> Term:
    """Each element of grad is spread over the samples that its filter covers, with the filter's weights"""
    (taken, made, reach), length, count = rates(call), x.shape[-1], grad.shape[-1]
    if taken == made or not length:
        return grad
    # The filter's weights are its response to impulses. Those that are a whole filter apart go in one signal.
    period = min(2 * reach + 2, length)
    phases = numbered(core, (period, 1))
    impulses = ones(equals(numbered(core, (length,)).remainder(period), phases)).narrowed()
    weights = core.apply("resample", **{**call.written, "x": impulses})
    first = ((numbered(core, (count,)) * taken).floor_divide(made) - reach).clamp(0, length - period)
    sources = first + (phases - first).remainder(period)
    terms = (grad.unsqueeze(-2) * weights).wide().shaped([*grad.shape[:-1], prod(sources.shape)])
    gradient = added_along(terms, grad.ndim - 1, sources.shaped(terms.shape[-1:]), length)
    return anything_if_spoilt(gradient, [-1], grad)
