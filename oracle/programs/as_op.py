"""A program's file as one fused op, which workers, goldens and `exec:` backends take like any other."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from opgold.oracle.cases.data.ops.fused import declared_range
from opgold.oracle.cases.templates import lettered
from opgold.oracle.programs.code import Code, ProgramError
from opgold.oracle.programs.fused import chain_op, give_cases
from opgold.oracle.programs.loading import Graph, Source, load_source, packed, unpacked
from opgold.oracle.running.settings import Packed
from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import ShapeError, UsageError
from opgold.spec.made import MADE, MAKERS, inside_a_composite
from opgold.spec.schema import Param


def _identifier(name: str) -> str:
    """It goes into case ids, and names a Python function or its parameter."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"_{word}" if word[:1].isdigit() else word


def _parameters(slots: Iterable[str]) -> dict[str, str]:
    """The slot of each."""
    found: dict[str, str] = {}
    for slot in slots:
        name = _identifier(slot)
        while name in found:
            name += "_"
        found[name] = slot
    return found


def _shapes(source: Source) -> Mapping[str, list[Any]]:
    """The cases vary a model's dynamic axes."""
    if isinstance(source, Graph):
        return lettered(source.model.named_shapes())
    return {slot: list(meta.shape) for slot, meta in source.inputs.items()}


@inside_a_composite()
def register(name: str, program: Packed) -> None:
    MAKERS[name] = partial(register, name, program)
    source = unpacked(program.content, Path(program.origin))
    code, shapes, slots = source.code, _shapes(source), _parameters(source.inputs)
    if not (slots and code.output_slots):
        raise UsageError(f"{program.origin} needs an input and an output to be checked as an op")

    @inside_a_composite()
    def code_for(call: Call) -> Code:
        if not isinstance(source, Graph):
            return code
        try:
            return source.model.code_at({slot: tuple(call[key].shape) for key, slot in slots.items()})
        except ProgramError as error:
            raise ShapeError(name, call.receiver, f"does not fit the graph: {error}") from None

    metas = {key: code.inputs[slot] for key, slot in slots.items()}
    dtypes = {key: dtype_of(meta.dtype) for key, meta in metas.items()}
    own = next((dtype for dtype in dtypes.values() if dtype.inexact), next(iter(dtypes.values())))
    params = {key: Param(type="tensor", dtypes=[dtype.name]) for key, dtype in dtypes.items()}
    op = chain_op(name, params, code_for, returns_one=len(code.output_slots) == 1)
    op.cases.dtypes, op.returned = [own.name], code.output_slots
    template = {
        key: {"shape": shapes[slot], **({} if dtypes[key] is own else {"dtype": dtypes[key].name})}
        for key, slot in slots.items()
    }
    give_cases(op, template, metas)
    for (key, param), declared in zip(op.params.items(), code.document.inputs.values(), strict=True):
        # A model's range for an index is that of one shape. What the ops inside allow is worked out for each.
        if declared.between and not (isinstance(source, Graph) and param.data):
            param.data, op.ranges[key] = declared_range.__name__, declared.between
    MADE[name] = op


def register_files(paths: Iterable[Path]) -> dict[str, Packed]:
    """Each is named after its file."""
    programs: dict[str, Packed] = {}
    for path in dict.fromkeys(paths):
        if (name := _identifier(path.stem)) in programs:
            raise UsageError(f"{programs[name].origin} and {path} would both be named {name}")
        with inside_a_composite():
            source = load_source(path)
        programs[name] = Packed(str(path), packed(source))
        register(name, programs[name])
    return programs
