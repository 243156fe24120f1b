"""Map a backward call onto core ops: by its op's rule, or for a composite by walking back through its parts."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from opgold.spec.call import Call
from opgold.spec.composite import Core, MadeOp, Value, expand
from opgold.spec.dtypes import Kind, dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.gradients.signature import (
    GRAD,
    GRADIENTS,
    SAVED,
    SUFFIX,
    Input,
    differentiable_params,
    forward_arguments,
    wanted_inputs,
)
from opgold.spec.gradients.table import Formula, GradientRule, is_real_float, names_of, rule_of, why_no_gradient
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.made import inside_a_composite

# Keys of `Call.placement`. With the second, the call gives that saved tensor in place of its gradients.
ON_DEVICE, SAVING = "on_device", "saving"
_CASTS = ("cast", "cast_like")
_RESHAPES = ("reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze", "contiguous", "clone")


class _Scope:
    """What the formulas of one rule may name."""

    def __init__(self, core: Core, forward: Call, rule: GradientRule) -> None:
        self._call, self._forward, self._rule = core.call, forward, rule
        self.core = Algebra(core, forward.dtype, ON_DEVICE in core.call.placement)
        self.get: Callable[[str], Any] = cache(self._get)

    def _operand(self, value: Any, promoted: bool) -> Any:
        if isinstance(value, list):
            return [self._operand(item, promoted) for item in value]
        if not isinstance(x := self.core.wrapped(value), Term):
            return x
        x = x.to(self._forward.dtype) if promoted else x
        return x.wide() if self.core.on_device and is_real_float(x.dtype) else x

    def _outputs(self) -> list[Term]:
        """Before any fused activation. The operands have already been cast to a `dtype`."""
        op, given = self._forward.op, dict(self._forward.written)
        given |= {name: self.get(name) for name, _ in self._forward.tensors()}
        dropped = ("dtype", "activation", "situ_beta", "situ_linear_beta")
        outputs = self.core.apply(op.name, **{name: value for name, value in given.items() if name not in dropped})
        return outputs if isinstance(outputs, list) else [outputs]

    def saved(self, name: str) -> Term:
        if formula := self._rule.saves[name]:
            return self.evaluate(formula)
        names = self._forward.output_names
        return self.get("outputs")[names.index(name) if name in names else 0]

    def _read_or_recomputed(self, name: str) -> Term:
        """The reference always recomputes. Its intervals then hold both that and any right forward kernel's output."""
        given = self._call[SAVED + name]
        if given is None or self._forward.args.get("activation"):
            return self.saved(name)
        if not self.core.on_device:
            return self.saved(name).once_stored_as(dtype_of(given.dtype))
        assert self._call.saved
        return self._operand(given, promoted=False).shaped(self._call.saved[name].shape)

    def _incoming(self) -> list[Term]:
        """Taken back through a fused activation, unless the rule sees to that."""
        grads = self._operand(self._call.operands(GRAD), promoted=False)
        activation = self._forward.args.get("activation")
        if activation and "activation" not in names_of(self._rule.formula):
            grads[0] = through_activation(activation, grads[0], self.get("outputs")[0])
        return grads

    def _get(self, name: str) -> Any:
        if name in self._forward.op.params:
            return self._operand(self._forward[name], self._forward.op.params[name].promoted)
        if name in self._rule.saves:
            return self._read_or_recomputed(name)
        makers: dict[str, Callable[[], Any]] = {
            "core": lambda: self.core,
            "call": lambda: self._forward,
            "get": lambda: self.get,
            "outputs": self._outputs,
            "handed": lambda: lambda name: self._operand(self._call[SAVED + name], promoted=False),
            "grads": self._incoming,
            GRAD: lambda: self.get("grads")[0],
        }
        return makers[name]()

    def evaluate(self, formula: Formula) -> Any:
        return formula(**{name: self.get(name) for name in names_of(formula)})


def through_activation(activation: str, grad: Term, x: Term) -> Term:
    if activation == "gelu_tanh":
        return grad.gelu_backward(x, "tanh")
    return grad.core.apply(activation + SUFFIX, grad, x)


def _fitted(core: Algebra, gradient: Term | None, x: Value) -> Value:
    if gradient is None:
        return core.zeros(x.shape, dtype_of(x.dtype)).value
    return gradient.summed_to(x.shape).to(dtype_of(x.dtype)).value


def _by_rule(core: Core, forward: Call, rule: GradientRule) -> list[Value]:
    scope = _Scope(core, forward, rule)
    if saving := core.call.placement.get(SAVING):
        return [scope.saved(saving).value]
    found = scope.evaluate(rule.formula)
    by_name = found if isinstance(found, dict) else {differentiable_params(forward.op)[0]: found}

    @cache
    def gradient_of(name: str) -> Any:
        own = by_name[name]
        return own() if callable(own) else own

    def fitted(each: Input) -> Value:
        own = gradient_of(each.param)
        return _fitted(scope.core, own[each.position] if isinstance(own, list) else own, each.tensor)

    return list(map(fitted, wanted_inputs(core.call)))


def walk_back(
    core: Core,
    run: Callable[[Callable[[Call], Sequence[Value]]], Sequence[Value]],
    inputs: list[Value],
    grads: list[Value],
) -> list[Value]:
    """The gradients of a composite's inputs. `run` takes it forwards with the step that it is given."""
    tape: list[tuple[Call, Sequence[Value]]] = []
    varying = set(inputs)

    def is_varying(call: Call, name: str) -> bool:
        return any(isinstance(x, Value) and x in varying for x in call.operands(name))

    def record(call: Call) -> Sequence[Value]:
        if call.op.is_composite and not call.op.forward:
            return expand(call, core.bind, record, core.read)
        outputs = core.step(call)
        names = ["through"] if call.op.name == "detach" else differentiable_params(call.op)
        if any(is_varying(call, name) for name in names):
            tape.append((call, outputs))
            varying.update(y for y in outputs if dtype_of(y.dtype).inexact)
        return outputs

    found: dict[Value, Value] = {}

    def add(x: Value, gradient: Value) -> None:
        found[x] = core.add(found[x], gradient) if x in found else gradient

    def gradient_of(x: Value) -> Value:
        return found[x] if x in found else core.zeros_like(x)

    for y, grad in zip((y for y in run(record) if is_real_float(y.dtype)), grads, strict=True):
        add(y, grad)
    # A result that is cast to 16 bits may be saved that way, as in `x.float().softmax(-1).to(x.dtype)`.
    stored = {call["x"]: y for call, (y, *_) in tape if call.op.name in _CASTS and dtype_of(y.dtype).is_half}
    for call, (y, *_) in reversed(tape):
        if call.op.name in _RESHAPES and y in stored:
            stored[call["x"]] = stored[y]
    for call, outputs in reversed(tape):
        if not any(y in found for y in outputs):
            continue
        if call.op.name == "detach":
            add(call["through"], found[outputs[0]])
            continue
        if reason := why_no_gradient(call.op):
            raise UsageError(f"{core.call.name} has to go back through {call.op.name}, which has no gradient: {reason}")
        if (
            call.op.name in _CASTS
            and (held := dtype_of(call["x"].dtype)).kind is Kind.FLOAT
            and not is_real_float(held)
        ):
            raise UsageError(f"{core.call.name} has to go back through a tensor of {held}, which has no gradient")
        if any(dtype_of(x.dtype).kind is Kind.COMPLEX for x in (*outputs, *(x for _, x in call.tensors()))):
            raise UsageError(f"{core.call.name} has to go back through complex numbers, which are not covered")
        incoming = [gradient_of(y) for y in outputs if is_real_float(y.dtype)]
        given = {name: value for name, value in call.written.items() if name in call.chosen}
        given[GRAD] = incoming if (rule := rule_of(call.op)) and rule.takes_list else incoming[0]
        given[GRADIENTS] = ",".join(filter(partial(is_varying, call), differentiable_params(call.op)))
        if rule and "y" in rule.saves and outputs[0] in stored:
            given[SAVED + "y"] = stored[outputs[0]]
        backward = core.bind(core.call, call.op.name + SUFFIX, (), given)
        for each, gradient in zip(wanted_inputs(backward), core.step(backward), strict=True):
            add(each.tensor, gradient)
    return list(map(gradient_of, inputs))


def gradients(core: Core) -> list[Value]:
    call = core.call
    assert call.op.forward
    with inside_a_composite(not isinstance(call.op.forward, MadeOp)):
        forward = core.bind(call, call.op.forward.name, (), forward_arguments(call))
    if rule := rule_of(forward.op):
        return _by_rule(core, forward, rule)
    inputs = [each.tensor for each in wanted_inputs(call)]
    return walk_back(core, lambda step: expand(forward, core.bind, step, core.read), inputs, call.operands(GRAD))
