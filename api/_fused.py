"""A PyTorch function or module, or a function over `opgold.Tensor`, where an op's name would go."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any

from opgold._trace import Trace, module_of, signature_of, trace
from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.backends.command import PREFIX
from opgold.oracle.backends.loading import ARRAY_API, BUILT_IN, BackendLike, namespace_of
from opgold.oracle.cases.claims.reading import by_op_name
from opgold.oracle.cases.templates import evaluated, lettered, letters_in
from opgold.oracle.judging.expectation import true_values
from opgold.oracle.programs.code import Code
from opgold.oracle.programs.fused import Chain, chain_call, chain_op, first_ambiguous, give_cases, sole_call
from opgold.oracle.programs.gradients import backward_code
from opgold.oracle.programs.instructions import Read
from opgold.oracle.programs.machines import machine_for, run_code
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.made import MADE
from opgold.spec.schema import Param
from opgold.spec.vocabulary import expand

Function = Callable[..., Any]
_TERM = r"\s*([1-9]\d*|[A-Za-z_]\w*)\s*"
_LENGTH = re.compile(rf"{_TERM}(([-+*]|//){_TERM}){{0,8}}", re.ASCII)
_EXAMPLE_LENGTH = 24


def name_of(function: Function) -> str:
    own = getattr(function.func if isinstance(function, partial) else function, "__name__", type(function).__name__)
    return re.sub(r"\W", "", own)


def call_of(function: Function, found: Trace, tensors: Mapping[str, Any] | None = None) -> Call:
    """On the examples, or with `tensors` in place of some."""
    arrays = {slot: to_numpy(example) for slot, example in (found.examples | dict(tensors or {})).items()}
    if not found.returns_mapping and (sole := sole_call(found.code, arrays)):
        return sole
    call = chain_call(name_of(function), found.code, arrays, found.returns_one)
    assert isinstance(call.op, Chain)
    call.op.returned, call.chosen = list(found.outputs), call.chosen - set(found.parameters)
    call.output_names = found.labels or call.output_names
    return call


def bound_function(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Call, dict[str, Any]]:
    found = trace(function, args, kwargs)
    call = call_of(function, found)
    if call.op.is_composite:
        return call, found.examples
    reads = found.code.instructions[0].arguments.items()
    return call, {name: found.examples.get(read.slot) for name, read in reads if isinstance(read, Read)}


def evaluate_function(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any], backend: BackendLike) -> Any:
    """The reference rounds only at the end. Any other backend runs op by op."""
    found = trace(function, args, kwargs)
    if backend in ("reference", "exact") and not first_ambiguous(found.code):
        outputs = true_values(call_of(function, found), exact=backend == "exact")
    else:
        inputs = {slot: to_numpy(example) for slot, example in found.examples.items()}
        outputs = list(run_code(found.code, inputs, machine_for(backend)).values())
    return outputs[0] if found.returns_one else tuple(outputs)


def _positional_names(function: Function, count: int) -> list[str]:
    names: list[str] = []
    for name, parameter in signature_of(function).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            return names + [f"{name}.{position}" for position in range(count)]
        names.append(name)
    return names


def _template(function: Function, shapes: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(shapes, Mapping | list | tuple) or not shapes:
        raise UsageError(f"to check {name_of(function)}, give `shapes`: one for each of its tensors")
    names = _positional_names(function, len(shapes))
    if not isinstance(shapes, Mapping) and len(shapes) > len(names):
        raise UsageError(f"`shapes` has {len(shapes)} entries, but {name_of(function)} takes {len(names)} arguments")
    template = {}
    for name, entry in shapes.items() if isinstance(shapes, Mapping) else zip(names, shapes, strict=False):
        fields = dict(entry) if isinstance(entry, Mapping) else {"shape": entry}
        shape = fields.get("shape")
        is_shape = isinstance(shape, list | tuple) and all(map(_is_extent, shape))
        if not is_shape or not fields.keys() <= {"shape", "dtype"}:
            raise UsageError(f"the shape of {name} must list lengths such as 64, batch or 2*N, but is {entry!r:.80}")
        own_dtype = {"dtype": dtype_of(fields["dtype"]).name} if "dtype" in fields else {}
        template[name] = {"shape": list(fields["shape"]), **own_dtype}
    in_letters = lettered({name: entry["shape"] for name, entry in template.items()})
    return {name: entry | {"shape": in_letters[name]} for name, entry in template.items()}


def _is_extent(value: Any) -> bool:
    return value >= 0 if type(value) is int else isinstance(value, str) and bool(_LENGTH.fullmatch(value))


def _registered(function: Function, shapes: Any, taken: Sequence[str]) -> Chain:
    """The name seeds the cases, so only the other functions of the same call may change it."""
    template = _template(function, shapes)

    @lru_cache(256)
    def traced(*metas: Meta) -> Trace:
        given = dict(zip(template, metas, strict=True))
        is_named = given.keys() <= signature_of(function).parameters.keys()
        return trace(function, (), given) if is_named else trace(function, metas, {})

    def code_for(call: Call) -> Code:
        return traced(*(Meta(call[name].shape, call[name].dtype) for name in template)).closed_code

    floats, numbers = _floats_of(function), expand(["numbers"])
    # This also shows a mistake in the function or its shapes, which the planner would take for a case to leave out.
    metas = {name: _example(entry, "f32" if "f32" in floats else floats[0]) for name, entry in template.items()}
    example = traced(*metas.values())
    params = {
        name: Param(type="tensor", dtypes=[e["dtype"]] if "dtype" in e else numbers) for name, e in template.items()
    }
    names = (f"fused:{name_of(function)}{f'-{number}' * (number > 1)}" for number in count(1))
    op = chain_op(next(name for name in names if name not in taken), params, code_for, example.returns_one)
    typed_alike = [name for name, entry in template.items() if "dtype" not in entry]
    op.constraints = [{"same_dtype": typed_alike}] if typed_alike else []
    give_cases(op, template, metas)
    op.cases.dtypes = floats if typed_alike else next(iter(params.values())).dtypes
    MADE[op.name] = op
    return op


def _floats_of(function: Function) -> list[str]:
    """A module is checked in the dtype of its parameters."""
    parameters = module.parameters() if (module := module_of(function)) is not None else ()
    return sorted({dtype_of(x.dtype).name for x in parameters if x.is_floating_point()}) or expand(["floats"])


def _example(entry: Mapping[str, Any], dtype: str) -> Meta:
    shape = evaluated(entry["shape"], dict.fromkeys(letters_in(entry["shape"]), _EXAMPLE_LENGTH))
    return Meta(tuple(max(n, 0) for n in shape), dtype_of(entry.get("dtype", dtype)).dtype)


def with_functions(backend: Any, ops: Sequence[Any], shapes: Any) -> tuple[dict[str, Any], list[str]]:
    """For `check`: a dict of kernels, and the names of the ops that the functions have become."""
    if not all(map(callable, ops)):
        raise UsageError("`shapes` goes with functions, which cannot be mixed with the names of ops")
    runs_ops = isinstance(backend, str) and (backend in BUILT_IN or backend.startswith((PREFIX, ARRAY_API)))
    if isinstance(backend, str | Path):
        namespace = {} if runs_ops else namespace_of(str(backend))
    else:
        namespace = backend if isinstance(backend, Mapping) else {} if callable(backend) else vars(backend)
    kernels = {"ARRAYS": namespace["ARRAYS"]} if "ARRAYS" in namespace else {}
    names: list[str] = []
    for function in ops:
        op = _registered(function, shapes, names)
        if runs_ops:
            kernel: Any = partial(_op_by_op, op, machine_for(backend))
        else:
            kernel = backend if callable(backend) else namespace.get(function) or namespace.get(name_of(function))
        if kernel is None:
            raise UsageError(f"the backend has no function named {name_of(function)}")
        kernels[op.name] = kernel
        if runs_ops:
            kernels[op.name + SUFFIX] = partial(_back_op_by_op, op, machine_for(backend))
        elif own := namespace.get(name_of(function) + SUFFIX):
            kernels[op.name + SUFFIX] = own
        names.append(op.name)
    if claims := by_op_name(namespace.get("SUPPORTS"), ops, names):
        kernels["SUPPORTS"] = {name: claim for name, claim in claims.items() if name in names}
    return kernels, names


def _code_on(op: Chain, arrays: Sequence[Any]) -> Code:
    inputs = dict(zip(op.params, arrays, strict=True))
    return op.code_for(Call(op, op.name, inputs, inputs, frozenset(inputs)))


def _op_by_op(op: Chain, machine: Any, *arrays: Any) -> tuple[Any, ...]:
    return tuple(run_code(_code_on(op, arrays), dict(zip(op.params, arrays, strict=True)), machine).values())


def _back_op_by_op(op: Chain, machine: Any, grad: Any, *arrays: Any) -> tuple[Any, ...]:
    code, grads = backward_code(_code_on(op, arrays), op.name + SUFFIX), grad if isinstance(grad, list) else [grad]
    inputs = dict(zip(code.inputs, grads, strict=False)) | dict(zip(op.params, arrays, strict=True))
    return tuple(run_code(code, inputs, machine).values())
