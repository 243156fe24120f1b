"""Run a composite one core op at a time: on shapes alone, on balls or on a device's tensors."""

from dataclasses import replace

from opgold.spec.binding import infer_within
from opgold.spec.call import Call
from opgold.spec.composite import Read, Step, Value, expand
from opgold.spec.schema import Op


def interpret(call: Call, step: Step, read: Read) -> list[Value]:
    return expand(call, infer_within, step, read)


def ops_called(call: Call) -> list[Op]:
    """The core ops that a call comes down to."""
    if not call.op.is_composite:
        return [call.op]
    called: list[Op] = []

    def step(inner: Call) -> list[Value]:
        # A gradient takes other steps on a device, so one that a dialect's op calls is placed where that op is.
        is_placed = call.op.dialect and inner.op.forward and "body" not in call.placement
        called.extend(ops_called(replace(inner, placement=call.placement) if is_placed else inner))
        return [Value(*output) for output in inner.outputs]

    interpret(call, step, lambda value: value.data)
    return called
