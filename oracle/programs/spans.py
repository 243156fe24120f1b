"""A span: instructions whose intermediates a runtime does not show. It is judged from its inputs to its results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import assembled, expected
from opgold.oracle.judging.judge import Judgement, judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import Verdict
from opgold.oracle.programs.building import Builder, built
from opgold.oracle.programs.fused import chain_call, is_ambiguous
from opgold.oracle.programs.instructions import replaced
from opgold.oracle.programs.tracing import Node, Symbol, lineage
from opgold.spec.call import UNKNOWN, Call, is_tensor
from opgold.spec.dtypes import F64, Array, dtype_of
from opgold.spec.registry import find_op
from opgold.spec.schema import Op

_QUANTIZERS = ("quantize", "dynamic_quantize")


def _only_moves(op: Op) -> bool:
    picks = op.family == "index" and not {"src", "accumulate"} & op.params.keys()
    return op.family == "shape" or picks


def _only_widens(call: Call) -> bool:
    """Any other cast is a rounding, which a fused kernel may skip."""
    return call.op.name == "cast" and bool(
        (call["x"].astype(call["target"]).astype(call["x"].dtype) == call["x"]).all()
    )


@np.errstate(all="ignore")
def settled(call: Call, profiles: Profiles) -> list[Array] | None:
    """The results, if every right kernel gives the same, fused or not. They are then as good as dumped."""
    is_exact = _only_moves(call.op) or _only_widens(call) or not any(dtype_of(y.dtype).inexact for y in call.outputs)
    if not is_exact or is_ambiguous(call.name, call.args):
        return None
    pieces = list(expected(call, profiles.of(call.op)))
    intervals = (each for piece in pieces for each in piece.intervals)
    if (_only_moves(call.op) and not call.op.judge) or all((each.lo == each.hi).all() for each in intervals):
        return assembled(call, pieces, "value")
    return None


def leaves(results: Sequence[Symbol]) -> list[Symbol]:
    """The span's inputs."""
    return list(dict.fromkeys(x for node in lineage(results) for x in node.inputs() if x.origin is None))


def _in_floats(ops: Builder, node: Node, given: dict[str, Any], floats: Mapping[Symbol, Symbol]) -> Symbol | None:
    """A call on codes, with the codes as f64. None for an op that cannot take them so."""

    def wide(name: str) -> Any:
        x = node.given.get(name, 0)
        return floats.get(x) or ops.cast(given[name], F64) if is_tensor(x) else x

    def centred(name: str, zero_point: str, trailing: int = 0) -> Symbol:
        zero = wide(zero_point)
        is_vector = is_tensor(zero) and zero.ndim == 1
        return ops.sub(wide(name), ops.reshape(zero, [-1] + [1] * trailing) if is_vector else zero)

    if node.name == "matmul_integer":
        return ops.matmul(centred("x", "x_zero_point", given["x"].ndim > 1), centred("other", "other_zero_point"))
    if node.name == "conv_integer":
        window = {key: given[key] for key in ("stride", "padding", "dilation", "groups") if key in given}
        filters = centred("weight", "weight_zero_point", given["weight"].ndim - 1)
        return ops.conv(centred("x", "x_zero_point"), filters, wide("bias") if "bias" in given else None, **window)
    if node.name == "dequantize" and is_tensor(given.get("scale")) and not given["scale"].shape:
        return ops.mul(ops.cast(centred("x", "zero_point"), node.outputs[0].dtype), given["scale"])
    if node.name == "cast" and dtype_of(node.outputs[0].dtype).inexact:
        return wide("x")
    if find_op(node.name).family == "shape" and len(node.outputs) == 1 and len(list(node.inputs())) == 1:
        return ops.call(node.name, **given | {"x": wide("x")}) if "x" in given else None
    return None


def _with_codes_as_floats(results: Sequence[Symbol]) -> list[Symbol]:
    """Near a tie, a quantizer may give either code. Only a float can carry that doubt on through a product."""
    ops, copies, floats = Builder(), dict[Symbol, Symbol](), dict[Symbol, Symbol]()
    for node in lineage(results):
        copies |= {x: x for x in node.inputs() if x.origin is None}
        given = replaced(node.given, Symbol, copies.__getitem__)
        if any(x in floats for x in node.inputs()) and (wide := _in_floats(ops, node, given, floats)):
            (y,) = node.outputs
            copies[y] = ops.cast(wide, y.dtype)
            floats |= {} if dtype_of(y.dtype).inexact else {y: wide}
            continue
        outputs = ops.call(node.name, **given)
        copies |= zip(node.outputs, outputs if isinstance(outputs, list) else [outputs], strict=True)
        if node.name in _QUANTIZERS:
            floats |= {y: ops.cast(copies[y], F64) for y in node.outputs if not dtype_of(y.dtype).inexact}
    return [copies[y] for y in results]


def judge_span(results: Sequence[Symbol], got: list[Array], profiles: Profiles) -> Judgement:
    """Where an op inside has several right answers, a pass is still a pass, but a failure proves nothing."""
    inputs = leaves(results)
    code = built(inputs, _with_codes_as_floats(results), {x: f"x{position}" for position, x in enumerate(inputs)})
    call = chain_call("span", code, {slot: x.held for slot, x in zip(code.inputs, inputs, strict=True)}, False)
    call.op.judge = None
    judgement = judge(criteria_for(call, profiles), got)
    # A quantizer's intervals hold all its answers.
    choices = [n.name for n in lineage(results) if is_ambiguous(n.name, n.given) and n.name not in _QUANTIZERS]
    if judgement.verdict.status == "fail" and choices:
        judgement.verdict = Verdict(
            "unjudged", detail=f"{choices[0]} has several right answers; dump what it reads and writes"
        )
    elif judgement.verdict.kind == "shape" and any(UNKNOWN in y.shape for y in results):
        judgement.verdict = Verdict("unjudged", detail="rounding within its span may decide its shape")
    return judgement
