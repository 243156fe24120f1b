"""Inner loops over one tile. Arithmetic sees only contiguous registers, so f16, bf16 and f32 share its code."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.cpu import machine
from opgold.fast.cpu.compiling import loop, pointer_to
from opgold.fast.device import Scalar, register_type
from opgold.fast.scalar import formats
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import F16, F32, DType

FUNCTION: Any = None  # Bound by `specialise`.


def _map_1(n: int, out: Any, a: Any) -> None:
    for i in range(n):
        out[i] = FUNCTION(a[i])


def _map_2(n: int, out: Any, a: Any, b: Any) -> None:
    for i in range(n):
        out[i] = FUNCTION(a[i], b[i])


def _map_3(n: int, out: Any, a: Any, b: Any, c: Any) -> None:
    for i in range(n):
        out[i] = FUNCTION(a[i], b[i], c[i])


def _map_4(n: int, out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    for i in range(n):
        out[i] = FUNCTION(a[i], b[i], c[i], d[i])


def _map_5(n: int, out: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> None:
    for i in range(n):
        out[i] = FUNCTION(a[i], b[i], c[i], d[i], e[i])


def _map_6(n: int, out: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> None:
    for i in range(n):
        out[i] = FUNCTION(a[i], b[i], c[i], d[i], e[i], f[i])


def _load(n: int, tile: Any, memory: Any, stride: int) -> None:
    if stride == 1:
        for i in range(n):
            tile[i] = FUNCTION(memory[i])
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
def mapper(function: Scalar | None, result: DType, *operands: DType) -> int:
    """`(n, out, *operands)`, on register types. No function has the address 0."""
    if function is None:
        return 0
    template: Any = (_map_1, _map_2, _map_3, _map_4, _map_5, _map_6)[len(operands) - 1]
    return loop(template, types.intp, *map(pointer_to, (result, *operands)), FUNCTION=function)


@scalar
def _decode_f16(code: np.uint16) -> Any:
    return machine.f32_of_f16(code)


@scalar
def _encode_f16(x: np.float32) -> Any:
    return machine.f16_of_f32(x)


@cache
def loader(dtype: DType) -> int:
    """`(n, tile, memory, stride)`."""
    decode = _decode_f16 if dtype is F16 and machine.converts_f16() else formats.decoder(dtype)
    pointers = pointer_to(register_type(dtype)), pointer_to(formats.storage_type(dtype))
    return loop(_load, types.intp, *pointers, types.intp, FUNCTION=decode)


@cache
def storer(register: DType, dtype: DType) -> int:
    """`(n, tile, memory, stride)`."""
    native = (register, dtype) == (F32, F16) and machine.converts_f16()
    pointers = pointer_to(register), pointer_to(formats.storage_type(dtype))
    return loop(
        _store, types.intp, *pointers, types.intp, FUNCTION=_encode_f16 if native else formats.encoder(register, dtype)
    )
