"""Rules for ops that carry a state from token to token."""

from math import prod

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError
from opgold.spec.rules import constraints, shapes
from opgold.spec.rules.mixing import work
from opgold.spec.rules.named_axes import require_axes, require_divisor
from opgold.spec.rules.sequences import require_slot_shapes, require_slots, require_within


def _state(call: Call, *slot: int) -> Shape:
    batch = call.shape("x")[0]
    given = require_axes(call, "state", ("slots", *slot))
    require_axes(call, "seq_lens", (batch,))
    require_slot_shapes(call, "state", batch)
    return given or (batch, *slot)


@shapes.rule
def conv_state(call: Call) -> Shape:
    _, channels, _ = require_axes(call, "x", ("batch", "channels", "length"))
    taps = require_axes(call, "weight", (channels, "taps"), (channels, 1, "taps"))[-1]
    if not taps:
        raise ShapeError(call.name, "weight", "must have at least one tap")
    require_axes(call, "bias", (channels,))
    *_, held = require_axes(call, "state", ("slots", channels, "inputs")) or (taps - 1,)
    if held < taps - 1:
        raise ShapeError(call.name, "state", f"must hold at least {taps - 1} inputs for {taps} taps, but holds {held}")
    return _state(call, channels, held)


@shapes.rule
def delta_state(call: Call) -> Shape:
    batch, length, key_heads, width = require_axes(call, "x", ("batch", "length", "heads", "width"))
    require_axes(call, "key", call.shape("x"))
    _, _, heads, value_width = require_axes(call, "value", (batch, length, "heads", "width"))
    require_divisor(call, "key", "heads", key_heads, heads)
    require_axes(call, "beta", (batch, length, heads))
    gate = require_axes(call, "gate", (batch, length, heads), (batch, length, heads, width))
    for name in ("gate_bias", "gate_scale"):
        require_axes(call, name, (heads,), gate[2:])
    return _state(call, heads, width, value_width)


@shapes.rule
def ssd_state(call: Call) -> Shape:
    batch, length, heads, width = require_axes(call, "x", ("batch", "length", "heads", "width"))
    require_axes(call, "dt", (batch, length, heads))
    _, _, groups, size = require_axes(call, "b_mat", (batch, length, "groups", "size"))
    require_divisor(call, "b_mat", "groups", groups, heads)
    require_axes(call, "c_mat", call.shape("b_mat"))
    for name in ("a_rate", "d_skip", "dt_bias"):
        require_axes(call, name, (heads,))
    require_axes(call, "gate", call.shape("x"))
    return _state(call, heads, width, size)


@constraints.rule
def steps_fit(call: Call, axis: int) -> None:
    """`axis` is the one along which x has its tokens."""
    require_within(call, "seq_lens", call.shape("x")[axis] + 1)
    require_slots(call, "state", distinct=True)


@work
def filter_taps(call: Call) -> int:
    return 3 * prod(call.shape("x")) * (call.shape("weight")[-1] + 2)


@work
def recurrent_steps(call: Call) -> int:
    """Every step costs time however small it is, so long runs count for more than their elements."""
    steps = call.shape("x")[1]
    return 8 * steps * call.outputs[1].size + 96 * (steps - 1) ** 2
