"""Routing, in which either of two experts with nearly equal scores is right."""

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, equivalence
from opgold.oracle.judging.verdict import outside
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.operands import as_operand
from opgold.reference.ops.moe import Routed, by_token
from opgold.reference.ops.moe.routing import routes
from opgold.reference.run import balls_of
from opgold.spec.dtypes import Array, dtype_of


@equivalence
def one_routing(answer: Judging) -> list[Array]:
    """A token's interval spans all its routes. Its row must also fit one of them, which a blend does not."""
    call, (got,) = answer.call, answer.got
    if not got.size or outside(got, answer.intervals[0]):
        return [got]
    model, names = Model(FLOAT64, call.dtype, answer.profile), ("router_logits", "e_score_correction_bias")
    logits, correction = (as_operand(model, call, call.op.params[name], call[name]) for name in names)
    found = routes(call, by_token(logits), correction)
    tied = np.unique(found.token[len(found.unknown) :])
    if tied.size:
        (y,) = balls_of(call, answer.profile, FLOAT64)
        assert isinstance(y, Routed) and y.by_route
        for token in tied:
            row, own = got.reshape(-1, got.shape[-1])[token], np.flatnonzero(found.token == token)
            if all(outside(row, y.by_route[route].interval(dtype_of(got.dtype))) for route in own):
                choices = " or ".join(str(each.tolist()) for each in found.experts[own[1:5]])
                raise InvalidAnswerError(f"token {token} may go to experts {choices}, but fits no one choice")
    return [got]
