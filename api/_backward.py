"""`opgold.backward`."""

import inspect
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from opgold._fused import evaluate_function, name_of
from opgold._program import Program
from opgold._trace import Function, Trace, has_axes, signature_of, trace
from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.programs.code import Code
from opgold.oracle.programs.fused import leaves_of
from opgold.oracle.programs.gradients import backward_code, float_results
from opgold.spec.call import Meta
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.gradients.checking import check_incoming
from opgold.spec.gradients.signature import GRAD, SUFFIX

_Parameter = inspect.Parameter


class BackwardTrace(Trace):
    """It is made from the forward program, and calls nothing."""

    def __init__(self, name: str, forward: Code, grad: Any, examples: Mapping[str, Any], parameters: list[str]) -> None:
        grads = list(leaves_of(grad).values())
        if not all(map(has_axes, grads)):
            raise UsageError(f"the first argument of {name} must be the incoming gradient: a tensor, or a list of them")
        check_incoming(
            name, [Meta(tuple(x.shape), dtype_of(x.dtype).dtype) for x in grads], float_results(forward, name)
        )
        self._name, self._forward, self.parameters = name, forward, parameters
        self.code = backward_code(forward, name)
        self.examples = dict(zip(self.code.inputs, grads, strict=False)) | dict(examples)
        self.outputs, self.written = dict.fromkeys(self.code.output_slots), {}  # type: ignore[assignment]
        self.labels = list(self.outputs)
        self.returns_one, self.returns_nothing, self.returns_mapping = len(self.outputs) == 1, False, False

    @cached_property
    def closed_code(self) -> Code:
        return backward_code(
            self._forward, self._name, {slot: to_numpy(self.examples[slot]) for slot in self.parameters}
        )


class Backward:
    """The gradients of a function, module or program. It goes wherever a function does."""

    def __init__(self, forward: Function | Program) -> None:
        self._forward = forward
        self.__name__ = ("program" if isinstance(forward, Program) else name_of(forward)) + SUFFIX
        own = list(
            signature_of(
                (lambda *_inputs, **_named: 0) if isinstance(forward, Program) else forward
            ).parameters.values()
        )
        first = GRAD + "_" * any(each.name == GRAD for each in own)
        kind = min([_Parameter.POSITIONAL_OR_KEYWORD, *(each.kind for each in own)])
        self.__signature__ = inspect.Signature([_Parameter(first, kind), *own])

    def __repr__(self) -> str:
        return f"backward({self._forward!r})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The gradients as arrays, from the reference."""
        return evaluate_function(self, args, kwargs, "reference")

    def own_trace(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Trace:
        first, named = next(iter(self.__signature__.parameters)), dict(kwargs)
        if not args and first not in named:
            raise UsageError(f"{self.__name__} needs the incoming gradient as its first argument")
        grad, *rest = args or [named.pop(first)]
        if not isinstance(self._forward, Program):
            found = trace(self._forward, rest, named)
            return BackwardTrace(self.__name__, found.code, grad, found.examples, found.parameters)
        source = self._forward._source
        given = dict(zip(source.inputs, rest, strict=False)) | named
        if len(rest) + len(named) != len(source.inputs):
            raise UsageError(f"after the incoming gradient, the program needs its inputs: {', '.join(source.inputs)}")
        arrays = {slot: to_numpy(x) for slot, x in given.items()}
        (code := source.code_for(arrays)).start(arrays)
        return BackwardTrace(self.__name__, code, grad, {slot: given[slot] for slot in code.inputs}, [])


def backward(forward: Function | Program) -> Backward:
    """The backward pass of a function, a PyTorch module or a program, to give where an op's name would go.

    It takes the incoming gradient, or a list of them for several float results, and then the forward arguments. It
    gives a gradient for each floating-point tensor among those, and then for each parameter of a module.
    """
    if isinstance(forward, str):
        raise UsageError(f"backward takes a function, module or program; an op's backward op is {forward}{SUFFIX}")
    if not (callable(forward) or isinstance(forward, Program)):
        raise UsageError(f"backward takes a function, module or program, but got a {type(forward).__name__}")
    return Backward(forward)
