"""What `assert_matches` judges a kernel against: an op or a function, bound to the caller's arguments."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from opgold._calls import OpLike, bound_call, results_in
from opgold._overlap import overlaps
from opgold._trace import arguments_with, trace, with_tensors
from opgold.oracle.backends.invoking import delivered, outputs_of
from opgold.oracle.judging.verdict import Answer
from opgold.oracle.programs.fused import chain_call, leaves_of
from opgold.oracle.programs.instructions import Read
from opgold.spec.binding import by_name
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError
from opgold.spec.gradients.signature import GRAD, SUFFIX, wanted_inputs
from opgold.spec.gradients.table import is_real_float
from opgold.spec.registry import find_op
from opgold.spec.spellings import own_name

Arguments = tuple[list[Any], dict[str, Any]]


class Reference(Protocol):
    source: OpLike
    tensors: dict[str, Any]  # The caller's, by name.
    parameters: dict[str, Any]  # A module's, by name.

    def arguments(self, tensors: Mapping[str, Any]) -> Arguments:
        """The caller's arguments, with these tensors in place of theirs."""

    def call_on(self, arrays: Mapping[str, Array]) -> Call: ...

    def backward_on(self, arrays: Mapping[str, Array], grads: list[Array]) -> tuple[Call, list[str]]:
        """The backward call, and the tensor or parameter that each of its outputs is the gradient of."""

    def parameter_of(self, call: Call, name: str) -> str | None:
        """The parameter of the call that holds this tensor."""

    def answer(self, call: Call, tensors: Mapping[str, Any], result: Any) -> Answer:
        """The outputs of a kernel that got these tensors, and returned this."""

    def gives(self, call: Call, name: str, tensor: Any, result: Any) -> bool:
        """Whether the answer holds what the kernel left in this tensor."""

    def update_of(self, name: str, arrays: Mapping[str, Array]) -> Call | None:
        """The call that gives what the reference leaves in a tensor, if it writes there."""


def _is_returned(tensor: Any, result: Any) -> bool:
    return any(y is tensor or overlaps(y, tensor) for y in leaves_of(result).values())


class _OfOp:
    def __init__(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        by_name(name, args, kwargs)
        self.source: OpLike = name
        self._name, self._op, self._args, self._kwargs = name, find_op(name), args, kwargs
        self.tensors: dict[str, Any] = {}
        self.parameters: dict[str, Any] = {}
        self._replaced(self.tensors.setdefault)

    def _replaced(self, replace: Any) -> Arguments:
        args = [with_tensors(name, value, replace) for name, value in zip(self._op.params, self._args, strict=False)]
        return args, {key: with_tensors(own_name(self._op, key), value, replace) for key, value in self._kwargs.items()}

    def arguments(self, tensors: Mapping[str, Any]) -> Arguments:
        return self._replaced(lambda name, _: tensors[name])

    def call_on(self, arrays: Mapping[str, Array]) -> Call:
        packed = {name: x for name, x in self.tensors.items() if hasattr(x, "codes")}  # With their scales.
        return bound_call(self._name, *self.arguments({**arrays, **packed}))

    def backward_on(self, arrays: Mapping[str, Array], grads: list[Array]) -> tuple[Call, list[str]]:
        op, (args, kwargs) = find_op(self._op.name + SUFFIX), self.arguments(arrays)
        call = bound_call(op.name, [grads if op.params[GRAD].type == "tensors" else grads[0], *args], kwargs)
        names = {id(x): name for name, x in arrays.items()}
        return call, [names[id(each.tensor)] for each in wanted_inputs(call)]

    def parameter_of(self, call: Call, name: str) -> str | None:  # noqa: ARG002
        return name.partition(".")[0]

    def answer(self, call: Call, tensors: Mapping[str, Any], result: Any) -> Answer:
        return delivered(call.on({name: tensors[name] for name in call.targets.values()}), results_in(call, result))

    def gives(self, call: Call, name: str, tensor: Any, result: Any) -> bool:
        return name in call.targets.values() or _is_returned(tensor, result)

    def update_of(self, name: str, arrays: Mapping[str, Array]) -> Call | None:  # noqa: ARG002
        return None


class _OfFunction:
    def __init__(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.source, self._args, self._kwargs = function, args, kwargs
        self._trace = found = trace(function, args, kwargs)
        self.tensors = {slot: x for slot, x in found.examples.items() if slot not in found.parameters}
        self.parameters = {slot: found.examples[slot] for slot in found.parameters}

    def arguments(self, tensors: Mapping[str, Any]) -> Arguments:
        given = iter(tensors.values())

        def replace(name: str, x: Any) -> Any:
            if hasattr(x, "codes"):
                return type(x)(**with_tensors(name, x._scheme._asdict(), replace))
            return next(given)

        return arguments_with(self.source, self._args, self._kwargs, replace)

    def call_on(self, arrays: Mapping[str, Array]) -> Call:
        from opgold._fused import call_of

        return call_of(self.source, self._trace, arrays)

    def backward_on(self, arrays: Mapping[str, Array], grads: list[Array]) -> tuple[Call, list[str]]:
        from opgold._backward import Backward, BackwardTrace
        from opgold._fused import call_of

        function, own = Backward(self.source), self._trace
        found = BackwardTrace(function.__name__, own.code, grads, own.examples, own.parameters)
        return call_of(function, found, arrays), [slot for slot, x in own.inputs.items() if is_real_float(x.dtype)]

    def parameter_of(self, call: Call, name: str) -> str | None:
        if call.op.is_composite:
            return name
        return next(
            (key for key, read in self._trace.code.instructions[0].arguments.items() if read == Read(name)), None
        )

    def answer(self, call: Call, tensors: Mapping[str, Any], result: Any) -> Answer:
        found = self._trace
        return outputs_of(
            [tensors[slot] for slot in found.written] if found.returns_nothing else results_in(call, result)
        )

    def gives(self, call: Call, name: str, tensor: Any, result: Any) -> bool:  # noqa: ARG002
        if name in self._trace.written:
            return self._trace.written[name] in self._trace.outputs.values()
        return _is_returned(tensor, result)

    def update_of(self, name: str, arrays: Mapping[str, Array]) -> Call | None:
        if name not in self._trace.written:
            return None
        code = self._trace.code_of({name: self._trace.written[name]})
        return chain_call(f"the update of {name}", code, self._trace.examples | dict(arrays), returns_one=True)


def reference_for(source: OpLike, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Reference:
    if callable(source):
        return _OfFunction(source, args, kwargs)
    if not isinstance(source, str):
        raise UsageError(f"the reference must be an op's name or a function, but is a {type(source).__name__}")
    return _OfOp(source, args, kwargs)
