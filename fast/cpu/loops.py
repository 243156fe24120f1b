"""Inner loops over one contiguous tile."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core import formats
from opgold.fast.core.device import Scalar, register_type
from opgold.fast.cpu import machine
from opgold.fast.cpu.compiling import loop, pointer_to
from opgold.fast.scalar.arithmetic import unchanged
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.dtypes import F16, F32, DType

# Bound by `specialise`. The letters read a map's operands.
FUNCTION: Any = None
ENCODE: Any = None
A = B = C = D = E = F = FUNCTION


def _map_1(n: int, out: Any, a: Any) -> None:
    machine.pointers_do_not_overlap()
    for i in range(n):
        out[i] = ENCODE(FUNCTION(A(a, i)))


def _map_2(n: int, out: Any, a: Any, b: Any) -> None:
    machine.pointers_do_not_overlap()
    for i in range(n):
        out[i] = ENCODE(FUNCTION(A(a, i), B(b, i)))


def _map_3(n: int, out: Any, a: Any, b: Any, c: Any) -> None:
    machine.pointers_do_not_overlap()
    for i in range(n):
        out[i] = ENCODE(FUNCTION(A(a, i), B(b, i), C(c, i)))


def _map_4(n: int, out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    machine.pointers_do_not_overlap()
    for i in range(n):
        out[i] = ENCODE(FUNCTION(A(a, i), B(b, i), C(c, i), D(d, i)))


def _map_5(n: int, out: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> None:
    machine.pointers_do_not_overlap()
    for i in range(n):
        out[i] = ENCODE(FUNCTION(A(a, i), B(b, i), C(c, i), D(d, i), E(e, i)))


def _map_6(n: int, out: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> None:
    machine.pointers_do_not_overlap()
    for i in range(n):
        out[i] = ENCODE(FUNCTION(A(a, i), B(b, i), C(c, i), D(d, i), E(e, i), F(f, i)))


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
def _reader(dtype: DType, repeats: bool) -> Scalar:
    decode = decoder(dtype)
    return scalar((lambda x, _: decode(x[0])) if repeats else (lambda x, i: decode(x[i])))


@cache
def mapper(
    function: Scalar | None,
    result: DType,
    *operands: DType,
    register: DType | None = None,
    single: tuple[int, ...] = (),
) -> int:
    """`(n, out, *operands)`. Results are rounded from `register`, if that is not their type. None has the address 0.

    The operands whose places are in `single` have one element, which repeats.
    """
    if function is None:
        return 0
    template: Any = (_map_1, _map_2, _map_3, _map_4, _map_5, _map_6)[len(operands) - 1]
    names = {"ABCDEF"[place]: _reader(dtype, place in single) for place, dtype in enumerate(operands)}
    pointers = (pointer_to(formats.storage_type(dtype)) for dtype in (result, *operands))
    return loop(template, types.intp, *pointers, FUNCTION=function, ENCODE=encoder(register or result, result), **names)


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
