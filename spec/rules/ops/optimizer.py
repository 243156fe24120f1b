"""Rules for the steps of optimizers."""

from opgold.spec.call import Call
from opgold.spec.errors import ArgumentError
from opgold.spec.rules import constraints
from opgold.spec.rules.named_axes import refuse_given, require_axes


@constraints.rule
def like_the_weights(call: Call, *names: str) -> None:
    constraints.same_or_compute_dtype(call, *names)
    for name in names:
        require_axes(call, name, call.shape("x"))


@constraints.rule
def below_one(call: Call, *names: str) -> None:
    for name in names:
        if call[name] >= 1:
            raise ArgumentError(call.name, name, f"must be below 1, but is {call[name]}")


@constraints.rule
def momentum_fits(call: Call) -> None:
    if call["momentum_buffer"] is None:
        refuse_given(call, "without momentum_buffer", "momentum", "dampening", "nesterov", "is_first_step")
    else:
        constraints.positive(call, "momentum")
    if call["nesterov"]:
        refuse_given(call, "with nesterov", "dampening")
