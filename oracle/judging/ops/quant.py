"""Quantizers that choose their own scale. The codes must go with the choice that was made."""

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, UndecidableError, equivalence
from opgold.oracle.judging.verdict import outside
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.arithmetic.real import Real
from opgold.reference.operands import as_operand
from opgold.reference.ops.quant import groups_of, range_of
from opgold.reference.ops.quant.codes import to_codes
from opgold.reference.ops.quant.gguf_blocks import Choice, unpack
from opgold.spec.dtypes import U8, Array
from opgold.spec.quantization import SCHEMES


def _x(answer: Judging) -> Real:
    call = answer.call
    return as_operand(Model(FLOAT64, call.dtype, answer.profile), call, call.op.params["x"], call["x"])


@equivalence
def one_zero_point(answer: Judging) -> list[Array]:
    codes, _, zero_point = answer.got
    allowed = answer.intervals[2]
    if allowed.lo < allowed.hi and not outside(zero_point, allowed):
        x = _x(answer)
        if wrong := outside(codes, to_codes(x / range_of(x)[0], float(zero_point), U8).interval(U8)):
            raise InvalidAnswerError(f"with zero_point {zero_point}, at y{wrong.where} {wrong.detail}")
    return answer.got


def _require(answer: Judging, what: str, got: Array, choice: Choice, free: Array) -> None:
    wrong = np.argwhere(~(choice.admits(got) | free))
    if len(wrong):
        at = group, place = tuple(wrong[0])
        element = group * SCHEMES[answer.call["scheme"]].group_size + place
        position = [int(i) for i in np.unravel_index(element, answer.call.shape("x"))]
        raise InvalidAnswerError(f"x{position} has the {what} {got[at]:.9g}, expected {choice.value[at]:.9g}")


@equivalence
def valid_blocks(answer: Judging) -> list[Array]:
    if not (answer.call["scheme"] and answer.got[0].size):
        return answer.got
    groups = groups_of(answer.call, _x(answer))
    if groups.unjudged.all():
        raise UndecidableError("no block has a scale that the scheme can hold")
    scales, steps = unpack(groups.name, answer.got[0])
    stands_for_zeros = (groups.top == 0) & np.isfinite(scales)
    _require(answer, "block scale", scales, groups.scales, groups.unjudged | stands_for_zeros)
    _require(answer, "code for", steps, groups.steps(scales), groups.unjudged | (scales == 0))
    return answer.reference
