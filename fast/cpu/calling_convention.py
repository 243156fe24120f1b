"""Call any kernel through one C signature, with its arguments laid out as a frame of 8-byte words."""

from functools import cache, partial
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.np.numpy_support import as_dtype

from opgold.fast.core.disk import kept
from opgold.fast.core.fingerprint import fingerprint
from opgold.fast.core.host_code import loaded, target_machine, toolchain

_WORD, _STATUS = ir.IntType(64), ir.IntType(32)
_SCALARS = {"f": ir.FloatType(), "d": ir.DoubleType()}
_SCALARS |= {code: ir.IntType(bits) for codes, bits in (("?bB", 8), ("hH", 16), ("iI", 32)) for code in codes}


def codes_of(kind: Any) -> str:
    """The `struct` codes of the scalars that numba passes for a type, in the order of `flattened`."""
    if isinstance(kind, types.BaseTuple | tuple):
        return "".join(map(codes_of, kind))
    if isinstance(kind, types.Array):
        return "q" * (5 + 2 * kind.ndim)
    if isinstance(kind, types.Complex):
        return 2 * codes_of(kind.underlying_float)
    return "q" if kind in (types.none, types.int64) else as_dtype(kind).char


def _entry_code(codes: str) -> bytes:
    """numba would take twenty times as long to compile it."""
    module = ir.Module()
    module.triple = binding.get_process_triple()
    entry = ir.Function(module, ir.FunctionType(_STATUS, [_WORD] * 3 + [_WORD.as_pointer()]), "entry")
    builder, (kernel, start, stop, frame) = ir.IRBuilder(entry.append_basic_block()), entry.args
    # numba's convention starts with places for the result and for an exception.
    arguments = [builder.alloca(_WORD), builder.alloca(_WORD), start, stop]
    for place, code in enumerate(codes):
        word = builder.gep(frame, [_WORD(place)])
        arguments.append(builder.load(builder.bitcast(word, _SCALARS.get(code, _WORD).as_pointer())))
    kind = ir.FunctionType(_STATUS, [argument.type for argument in arguments])
    builder.ret(builder.call(builder.inttoptr(kernel, kind.as_pointer()), arguments))
    return bytes(target_machine().emit_object(binding.parse_assembly(str(module))))


@cache
def entry_for(codes: str) -> int:
    """The address of `status(kernel, start, stop, frame)`."""
    make = partial(_entry_code, codes)
    code = kept(f"entry_{fingerprint((make, toolchain()))}.o", make)
    return int(loaded(code).get_function_address("entry"))
