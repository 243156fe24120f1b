"""A quantizer's codes must go with the scale that it chose for their block."""

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, equivalence
from opgold.oracle.judging.verdict import outside
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.operands import as_operand
from opgold.reference.ops.scaled.blocks import Blocks
from opgold.reference.ops.scaled.factors import fp4_of_pairs
from opgold.spec.dtypes import U8, Array


@equivalence
def codes_fit_their_scales(answer: Judging) -> list[Array]:
    call, (codes, scale) = answer.call, answer.got
    if outside(scale, answer.intervals[1]):
        return [answer.reference[0], scale]
    model = Model(FLOAT64, call.dtype, answer.profile)
    blocks = Blocks(
        call, *(as_operand(model, call, call.op.params[name], call[name]) for name in ("x", "global_scale"))
    )
    scales = (scale[blocks.places()] if call["scale_layout"] == "swizzled" else scale).astype(np.float64)
    allowed = blocks.codes(np.where(blocks.unjudged, 1, scales))
    got = fp4_of_pairs(codes) if call["out_dtype"] is U8 else codes.astype(np.float64)
    is_free = blocks.spread(blocks.unjudged) | blocks.spread(scales == 0) & np.isfinite(got)
    if len(wrong := np.argwhere(~((allowed.low <= got) & (got <= allowed.high) | is_free))):
        row, column = at = tuple(wrong[0])
        place, own = [int(row + call.placement.get("first_row", 0)), int(column)], blocks.spread(scales)[at]
        found = f"got {got[at]}, expected {allowed.value[at]}"
        raise InvalidAnswerError(f"x{place} is {blocks.x[at]:.9g} and has the scale {own:.9g}; for its code, {found}")
    return answer.reference
