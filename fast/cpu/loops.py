"""Inner loops over one contiguous tile."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core import formats
from opgold.fast.core.device import Scalar, register_type
from opgold.fast.cpu import machine, map_code
from opgold.fast.cpu.compiling import loop, pointer_to
from opgold.fast.cpu.vectors import VECTOR_BYTES, VECTORS
from opgold.fast.scalar.arithmetic import unchanged
from opgold.fast.scalar.primitives import like, scalar
from opgold.fast.scalar.shortcuts import shortcut_of
from opgold.spec.dtypes import F16, F32, DType

MOST_OPERANDS = 6

# Bound by `specialise`.
FUNCTION: Any = None


def _map(n: int, out: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, rows: int, steps: Any) -> None:
    machine.pointers_do_not_overlap()
    FUNCTION(n, (out, a, b, c, d, e, f), rows, steps)


def _load(n: int, tile: Any, memory: Any, stride: int) -> None:
    if stride == 1:
        for i in range(n):
            tile[i] = FUNCTION(memory[i])
    elif stride == -1:
        for i in range(n):
            tile[i] = FUNCTION(memory[-i])
    elif stride == 0:
        value = FUNCTION(memory[0])
        for i in range(n):
            tile[i] = value
    else:
        for i in range(n):
            tile[i] = FUNCTION(memory[i * stride])


def _store(n: int, tile: Any, memory: Any, stride: int) -> None:
    if stride == 1:
        for i in range(n):
            memory[i] = FUNCTION(tile[i])
    else:
        for i in range(n):
            memory[i * stride] = FUNCTION(tile[i])


@cache
def mapper(
    function: Scalar | None,
    result: DType,
    *operands: DType,
    register: DType | None = None,
    single: tuple[int, ...] = (),
    reused: tuple[int, ...] = (),
    block: int = 0,
) -> int:
    """`(n, out, *operands)`. Results are rounded from `register`, if that is not their type. None has the address 0.

    The operands whose places are in `single` have one element in each row, which repeats. Those in `reused` are
    read from `out`, which must be no other operand.

    A loop with a `block` takes so many elements at once. It maps several rows: after room for six operands come
    their number, and the address of each tensor's row stride.
    """
    if function is None:
        return 0
    widest = max(dtype.dtype.itemsize for dtype in (result, *operands))
    first = register_type(operands[0])
    shortcut = shortcut_of(function, first.name) if block else None
    mapping = map_code.Mapping(
        function,
        shortcut,
        encoder(register or result, result),
        tuple(map(decoder, operands)),
        single,
        reused,
        block,
        max(min(block * widest // 32, block // 16, VECTORS), 1),  # More would not fit in a block, or in the registers.
        VECTOR_BYTES // first.dtype.itemsize if shortcut else 0,  # Where f32 meets f64, LLVM would take half as many.
    )
    padded = (result, *operands, *[result] * MOST_OPERANDS)[: 1 + MOST_OPERANDS]
    pointers = (pointer_to(formats.storage_type(dtype)) for dtype in padded)
    return loop(_map, types.intp, *pointers, types.intp, pointer_to(np.int64), FUNCTION=map_code.loop_for(mapping))


@scalar
def _decode_f16(code: np.uint16) -> Any:
    return machine.f32_of_f16(code)


@scalar
def _encode_f16(x: np.float32) -> Any:
    return machine.f16_of_f32(x)


def decoder(dtype: DType) -> Scalar:
    if dtype is register_type(dtype):
        return unchanged
    return _decode_f16 if dtype is F16 and machine.converts_f16() else formats.decoder(dtype)


@cache
def encoder(register: DType, dtype: DType) -> Scalar:
    if dtype is register:
        return unchanged
    native = (register, dtype) == (F32, F16) and machine.converts_f16()
    encode, held = _encode_f16 if native else formats.encoder(register, dtype), register.dtype.type(0)
    return scalar(lambda x: encode(like(held, x)))


@cache
def loader(dtype: DType) -> int:
    """`(n, tile, memory, stride)`."""
    pointers = pointer_to(register_type(dtype)), pointer_to(formats.storage_type(dtype))
    return loop(_load, types.intp, *pointers, types.intp, FUNCTION=decoder(dtype))


@cache
def storer(register: DType, dtype: DType) -> int:
    """`(n, tile, memory, stride)`."""
    pointers = pointer_to(register), pointer_to(formats.storage_type(dtype))
    return loop(_store, types.intp, *pointers, types.intp, FUNCTION=encoder(register, dtype))
