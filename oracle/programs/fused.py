"""A traced function as one op, whose intervals are carried from each instruction to the next."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from opgold.oracle.cases.data.ops.fused import data_for, inner_patterns
from opgold.oracle.cases.recipe import work
from opgold.oracle.judging.several_answers import Judging, UndecidableError, equivalence
from opgold.oracle.programs.code import Code, label
from opgold.oracle.programs.instructions import Instruction
from opgold.oracle.programs.machines import machine_for, run_code
from opgold.oracle.programs.outlines import outlined
from opgold.reference.arithmetic.interval import UNJUDGED
from opgold.reference.choices import is_covered
from opgold.spec import rules
from opgold.spec.binding import bind, check_data, traced_outputs
from opgold.spec.call import UNKNOWN, Call, Meta, map_tensors
from opgold.spec.composite import MadeOp, Step, Value
from opgold.spec.dtypes import DTYPES, F64, Array, dtype_of
from opgold.spec.interpreter import interpret
from opgold.spec.made import inside_a_composite
from opgold.spec.registry import find_op
from opgold.spec.schema import Cases, Param, Template
from opgold.spec.vocabulary import expand

# Data on which a chain's intervals stay narrow enough to tell, and that still aims at sums, norms and special values.
PATTERNS = ["spike", "offset", "small", "constant", "ramp", "wide", "positive", "tiny", "planted"]


class Chain(MadeOp, kw_only=True):
    code_for: Callable[[Call], Code]
    returned: Sequence[str] = ()  # Where the function put each output, as `leaves_of` names it.
    advice: str = "save it with opgold.Program.trace, and let `opgold diverge` judge each instruction on its own"

    def needs_judge(self, call: Call, /) -> bool:
        return bool(first_ambiguous(self.code_for(call))) or any(UNKNOWN in y.shape for y in call.outputs)

    def only_passes_through_f64(self, call: Call, /) -> bool:
        ends = (*call.outputs, *(x for _, x in call.tensors()))
        if any(dtype_of(x.dtype).real is F64 for x in ends):
            return False
        code = self.code_for(call.on(call.written))
        return any(each.arguments.get(name) == "f64" for each in code.instructions for name in ("target", "dtype"))

    def outputs_in(self, result: Any) -> Any:
        """What a kernel returned, in the order of the function's outputs."""
        if not self.returned:
            return result
        found = leaves_of(result)
        return tuple(map(found.get, self.returned if found.keys() == set(self.returned) else found))


def leaves_of(result: Any, name: str = "") -> dict[str, Any]:
    """All but None in nested tuples, lists and dicts. They are named `y`, `y0`, `y1.0` and so on, or by key."""
    if isinstance(result, Mapping):
        items = [(f"{name}.{key}" if name else str(key), item) for key, item in result.items()]
    elif isinstance(result, list | tuple):
        items = [(f"{name}.{place}" if name else f"y{place}", item) for place, item in enumerate(result)]
    else:
        return {} if result is None else {name or "y": result}
    return {path: leaf for own, item in items for path, leaf in leaves_of(item, own).items()}


def _inputs(code: Code, call: Call) -> dict[str, Any]:
    """A slot's name need not be one that a parameter can have."""
    return dict(zip(code.inputs, map(call.args.get, call.op.params), strict=True))


def _through(call: Call, step: Step) -> list[Value]:
    assert isinstance(call.op, Chain)
    code = call.op.code_for(call)

    def perform(_: int, instruction: Instruction, given: dict[str, Any]) -> tuple[Call, list[Value]]:
        inner = outlined(instruction.op, given)
        return inner, list(step(inner))

    constants = {slot: Value(array.shape, array.dtype, array) for slot, array in code.constants.items()}
    return list(code.walk(_inputs(code, call) | constants, perform).values())


def core_calls(call: Call) -> Iterator[Call]:
    """Without data."""
    found = []

    def step(inner: Call) -> list[Value]:
        found.append(inner)
        return [Value(*output) for output in inner.outputs]

    interpret(map_tensors(call, lambda x: Meta(x.shape, x.dtype)), step, lambda _: None)
    return iter(found)


@inside_a_composite()
def is_ambiguous(name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether a call has several right answers, and no interval can follow whichever a kernel chose."""
    op = find_op(name)
    return bool(op.judge or op.unchecked_values) and not op.forward and not is_covered(op.name, arguments)


def first_ambiguous(code: Code) -> str | None:
    for number, instruction in enumerate(code.instructions):
        if is_ambiguous(instruction.op, instruction.arguments):
            return label(number, instruction.op)
    return None


@equivalence
def chain(judging: Judging) -> list[Array]:
    op = judging.call.op
    assert isinstance(op, Chain)
    whole = judging.call.on(judging.call.written)
    if culprit := first_ambiguous(op.code_for(whole)):
        raise UndecidableError(f"{culprit} has several right answers; `diverge` can judge it")
    is_undecided = all((interval.flags & UNJUDGED).all() for interval in judging.intervals)
    if is_undecided and any(UNKNOWN in y.shape for y in judging.call.outputs):
        raise UndecidableError("rounding within the chain may decide the result's shape")
    return judging.got


class _UncomputedError(Exception):
    """A constraint needs values from the middle of a chain."""


class _Uncomputed:
    """It stands for a tensor in the middle of a chain, and tells nothing but its shape and dtype."""

    def __init__(self, value: Value) -> None:
        self.shape, self.dtype = value.shape, value.dtype

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise _UncomputedError

    __getattr__ = __getitem__ = __array__ = __array_ufunc__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


def _checked_without_running(call: Call) -> list[Value]:
    if call.op.is_composite or any(UNKNOWN in y.shape for y in call.outputs):
        raise _UncomputedError
    check_data(map_tensors(call, lambda x: _Uncomputed(x) if x.data is None else x.data))
    return [Value(*output) for output in call.outputs]


@rules.CONSTRAINTS
def chain_runs(call: Call) -> None:
    """Only a run can tell whether an index or an integer divisor in the middle is valid. It holds whole tensors."""
    assert isinstance(call.op, Chain)
    code = call.op.code_for(call)
    with inside_a_composite():
        ops = [find_op(instruction.op) for instruction in code.instructions]
    if any(op.data_constraints or any(param.indexes for param in op.params.values()) for op in ops):
        try:
            interpret(call, _checked_without_running, lambda _: None)
        except _UncomputedError:
            run_code(code, _inputs(code, call), machine_for("reference"))


@rules.WORK
def chain_work(call: Call) -> int:
    return max(map(work, core_calls(call)), default=0)


def chain_op(name: str, params: Mapping[str, Param], code_for: Callable[[Call], Code], returns_one: bool) -> Chain:
    return Chain(
        name=name,
        family="fused",
        summary="A function over tensors.",
        formula=name,
        params=dict(params),
        cases=Cases(shapes=[], work={"chain_work": []}),
        examples=[],
        returns=["y" if returns_one else "y[]"],
        data_constraints=[{"chain_runs": []}],
        judge={"chain": []},
        body=_through,
        code_for=code_for,
    )


def give_cases(op: Chain, template: Template, example: dict[str, Meta]) -> None:
    """Their data follows from the ops inside."""
    call = Call(op, op.name, example, dict(example), frozenset(example))
    for name, param in op.params.items():
        param.data = data_for(call, name)
    op.templates, op.cases.data = [template], list(dict.fromkeys(expand(PATTERNS) + inner_patterns(call)))


def chain_call(name: str, code: Code, arrays: Mapping[str, Array], returns_one: bool) -> Call:
    """A program on these inputs, as one call."""
    params = dict.fromkeys(arrays, Param(type="tensor", dtypes=list(DTYPES)))
    op = chain_op(name, params, lambda _: code, returns_one)
    call = Call(op, op.name, written=dict(arrays), args=dict(arrays), chosen=frozenset(arrays))
    op.templates, op.cases.dtypes = [{slot: list(x.shape) for slot, x in arrays.items()}], list(DTYPES)
    call.outputs = traced_outputs(call)
    call.output_names = ["y"] if returns_one else [f"y[{position}]" for position in range(len(call.outputs))]
    call.dtype = dtype_of(call.outputs[0].dtype)
    chain_runs(call)
    return call


def sole_call(code: Code, arrays: Mapping[str, Array]) -> Call | None:
    """Of a program that is one op with several right answers. On its own, that op's judge can tell them all."""
    first = code.instructions[0]
    if len(code.instructions) > 1 or first.outputs != code.output_slots or not find_op(first.op).judge:
        return None
    call = bind(first.op, first.given(code.start(arrays)))
    return None if call.targets else call
