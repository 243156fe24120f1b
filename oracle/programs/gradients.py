"""The backward pass of a program, as a program: its forward calls, then their backward ops in reverse."""

from collections.abc import Mapping
from itertools import count

from opgold.oracle.programs.code import Code
from opgold.oracle.programs.fused import chain_op
from opgold.oracle.programs.tracing import Symbol, document_of_trace, recorded
from opgold.spec.binding import infer_within
from opgold.spec.call import UNKNOWN, Call, Meta, map_tensors
from opgold.spec.composite import Core, Value, expand
from opgold.spec.dtypes import DTYPES, Array, Kind, dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.gradients.mapping import walk_back
from opgold.spec.gradients.signature import GRAD
from opgold.spec.gradients.table import is_real_float
from opgold.spec.schema import Param


def float_results(code: Code, name: str) -> list[Meta]:
    """Those that have an incoming gradient."""
    for slot, tensor in (*code.inputs.items(), *code.outputs.items()):
        if tensor is None or UNKNOWN in tensor.shape:
            raise UsageError(f"{name} cannot be taken: the shape of {slot} depends on the data")
        if dtype_of(tensor.dtype).kind is Kind.COMPLEX:
            raise UsageError(f"{name} cannot be taken: {slot} is {tensor.dtype}, and complex numbers are not covered")
    if not any(is_real_float(x.dtype) for x in code.inputs.values()):
        raise UsageError(f"{name} cannot be taken: it takes no floating-point tensor")
    return [y for y in code.outputs.values() if y and is_real_float(y.dtype)]


def backward_code(code: Code, name: str, built_in: Mapping[str, Array] = {}) -> Code:
    """Its inputs are a gradient for each float output, and then the program's own but for those that are built in."""
    grads = [Symbol(*y) for y in float_results(code, name)]
    if not grads:
        raise UsageError(f"{name} cannot be taken: it gives no floating-point tensor")
    inputs = {slot: Symbol(*meta, built_in.get(slot)) for slot, meta in code.inputs.items()}
    constants: dict[Value, Symbol] = {}

    def as_symbol(x: Value) -> Symbol:
        return x if isinstance(x, Symbol) else constants.setdefault(x, Symbol(x.shape, x.dtype, x.held))

    def step(call: Call) -> list[Symbol]:
        own = map_tensors(call, as_symbol)
        given = {key: value for key, value in own.written.items() if key in call.chosen}
        if call.op.forward and call.op.params[GRAD].type == "tensors":  # Binding takes a lone one out of its list.
            given[GRAD] = list(own.operands(GRAD))
        return recorded(own, given, "cpu")

    params = dict.fromkeys(inputs, Param(type="tensor", dtypes=list(DTYPES)))
    call = Call(chain_op(name, params, lambda _: code, False), name, dict(inputs), dict(inputs), frozenset(inputs))
    core = Core(call, infer_within, step, lambda _: None)
    varying: dict[str, Value] = {slot: x for slot, x in inputs.items() if is_real_float(x.dtype)}
    found = walk_back(core, lambda record: expand(call, core.bind, record, core.read), list(varying.values()), [*grads])
    outputs: list[Symbol] = []
    for y in map(as_symbol, found):
        outputs.append(y if y.origin and y not in outputs else core.clone(y))

    taken = set(inputs)

    def fresh(wanted: str) -> str:
        taken.add(slot := next(slot for n in count() if (slot := wanted + "_" * n) not in taken))
        return slot

    incoming = {fresh(GRAD if len(grads) == 1 else f"{GRAD}.{n}"): grad for n, grad in enumerate(grads)}
    incoming |= {slot: x for slot, x in inputs.items() if slot not in built_in}
    return Code(document_of_trace(incoming, outputs, [fresh(f"{GRAD}_{slot}") for slot in varying]))
