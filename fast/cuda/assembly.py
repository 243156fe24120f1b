"""What the intrinsics for a GPU are emitted with."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

WORD, LONG = ir.IntType(32), ir.IntType(64)
_GLOBAL, _SHARED = 1, 3
_SHARED_ALIGNMENT = 1024  # Tensor cores read swizzled tiles, whose pattern starts at such an address.


def inline_ptx(builder: Any, result: Any, text: str, constraints: str, *values: Any, pure: bool = True) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(ir.InlineAsm(kind, text, constraints, side_effect=not pure), values)


def ptx_statement(builder: Any, text: str, constraints: str = "", *values: Any) -> None:
    inline_ptx(builder, ir.VoidType(), text, constraints, *values, pure=False)


def nvvm_call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.nvvm.{name}"), values)


def global_pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, kind.as_pointer(_GLOBAL))


def _block_memory(builder: Any) -> Any:
    memory = builder.module.globals.get("block_memory")
    if memory is None:
        memory = ir.GlobalVariable(builder.module, ir.ArrayType(ir.IntType(8), 0), "block_memory", _SHARED)
        memory.linkage, memory.align = "external", _SHARED_ALIGNMENT
    return builder.bitcast(memory, ir.IntType(8).as_pointer(_SHARED))


def shared_pointer(builder: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(_block_memory(builder), [builder.trunc(offset, WORD)]), kind.as_pointer(_SHARED))


def shared_word(builder: Any, offset: Any) -> Any:
    """An address in shared memory, as instructions take it."""
    return builder.add(builder.ptrtoint(_block_memory(builder), WORD), builder.trunc(offset, WORD))
