"""Between an element as it is stored and as it is held in a register. numba has no type for the narrow formats."""

import math
from functools import cache
from typing import Any

import numpy as np

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.device import Scalar, register_type
from opgold.fast.scalar.primitives import from_bits, like, scalar, select, to_bits
from opgold.spec.dtypes import BF16, BOOL, F8E8M0, F32, F64, DType, Kind

ZERO_32 = np.float32(0)


def _layout(dtype: DType) -> tuple[int, int, int, int]:
    """The fraction's bits, the sign's position, the exponent's bias, and the code of the largest finite value."""
    largest = int(np.array(dtype.largest, dtype).view(storage_type(dtype)))
    return dtype.precision - 1, dtype.bits - 1, 1 - round(math.log2(dtype.smallest_normal)), largest


@scalar
def _same(x: Any) -> Any:
    return x


@scalar
def _of_exponent(code: Any) -> Any:
    power = from_bits(ZERO_32, select(code == 0, np.int32(1 << 22), np.int32(code) << 23))
    return select(code == 255, np.float32(np.nan), power)


@scalar
def _exponent_of(x: Any) -> Any:
    """To f8e8m0. Ties go up, and the sign is dropped."""
    bits = np.int64(to_bits(abs(x)))
    nearest = select(bits < 3 << 21, np.int64(0), (bits + (1 << 22)) >> 23)
    return select(x != x, np.int64(255), min(nearest, 254))


@cache
def decoder(dtype: DType) -> Scalar:
    """From the storage type to the register type."""
    if dtype is BF16:
        return scalar(lambda code: from_bits(ZERO_32, code << 16))
    if dtype is F8E8M0:
        return _of_exponent
    if dtype.name in ("i4", "u4", "bool"):
        sign_bit, mask = 8 * (dtype == "i4"), 15 if dtype is not BOOL else 255
        return scalar(lambda code: ((np.int64(code) & mask) ^ sign_bit) - sign_bit)
    if dtype.kind is not Kind.FLOAT or dtype in (F32, F64):
        register = register_type(dtype).dtype.type
        return scalar(lambda x: register(x))
    fraction, sign, bias, largest = _layout(dtype)
    smallest, infinity = np.float32(dtype.smallest), largest + 1 if dtype.has_infinity else -1
    is_fnuz = not dtype.has_negative_zero

    @scalar
    def decode(stored: Any) -> Any:
        code = np.int32(stored) & ((1 << sign) - 1)
        normal = from_bits(ZERO_32, (code << (23 - fraction)) + ((127 - bias) << 23))
        size = select(code < (1 << fraction), np.float32(np.int32(code)) * smallest, normal)
        size = select(code > largest, select(code == infinity, np.float32(np.inf), np.nan), size)
        if is_fnuz:
            size = select(stored == 1 << sign, np.float32(np.nan), size)
        return select((stored >> sign) & 1 != 0, -size, size)

    return decode


@scalar
def _odd_f32_of_f64(x: Any) -> Any:
    """Round to odd, so that a further rounding to a narrower type gives what a single one would."""
    near = np.float32(x)
    bits = to_bits(near) - (abs(np.float64(near)) > abs(x))
    return select((np.float64(near) == x) | (x != x), near, from_bits(near, bits | 1))


@scalar
def _odd_f32_of_integer(x: Any) -> Any:
    # The bits that f64 would round away become one sticky bit.
    low = x & like(x, 4095)
    sticky = select((x > like(x, 2**53)) | (x < 0) & (x < like(x, -(2**53))), (x - low) | like(x, (low != 0) << 11), x)
    return _odd_f32_of_f64(np.float64(sticky))


@scalar
def _bf16_of(x: Any) -> Any:
    bits = np.uint32(to_bits(x))
    # With a constant for NaN, LLVM would choose after narrowing, and have to narrow the condition too.
    return np.uint16(select(x != x, np.uint32(bits | 0x400000), bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)


def _narrow_float_of(dtype: DType) -> Scalar:
    fraction, sign, bias, largest = _layout(dtype)
    dropped, smallest_normal = 23 - fraction, np.float32(dtype.smallest_normal)
    # Adding this leaves a subnormal's code in the low bits, rounded by the hardware.
    magic = np.float32(dtype.smallest * 2**23)
    overflow, nan = largest + dtype.has_infinity, (1 << sign) - 1
    is_fnuz = not dtype.has_negative_zero

    @scalar
    def encode(x: Any) -> Any:
        bits = to_bits(abs(x))
        normal = np.int32(bits - ((127 - bias) << 23) + (1 << dropped - 1) - 1 + ((bits >> dropped) & 1)) >> dropped
        code = select(abs(x) < smallest_normal, np.int32(to_bits(abs(x) + magic) - to_bits(magic)), normal)
        code = select(x != x, np.int32(nan), select(code > largest, np.int32(overflow), code))
        if is_fnuz:
            return select(x != x, np.int64(1 << sign), code | ((x < 0) & (code != 0)) << sign)
        return code | (to_bits(x) < 0) << sign

    return encode


def _integer_of_float(dtype: DType) -> Scalar:
    """Out of range, LLVM's conversion is undefined. Ours saturates, and gives 0 for NaN."""
    register = register_type(dtype).dtype.type
    least, most = map(register, dtype.bounds)
    below, above = float(dtype.bounds[0]), float(dtype.bounds[1])
    if dtype.bounds[1] < 2**31:  # Without AVX-512, only the conversion to i32 vectorises.
        return scalar(lambda x: register(np.int32(min(max(np.float64(select(x == x, x, 0)), below), above))))
    return scalar(lambda x: least if x <= below else most if x >= above else register(x if x == x else 0))


@cache
def encoder(source: DType, dtype: DType) -> Scalar:
    """From a register type to the storage type of `dtype`, rounding once. Storing the result may truncate it."""
    if dtype is BOOL:
        return scalar(lambda x: x != 0)
    if source.kind is Kind.COMPLEX and dtype.kind is not Kind.COMPLEX:
        of_real = encoder(F64, dtype)
        return scalar(lambda x: of_real(x.real))
    if dtype.kind is Kind.COMPLEX and source.kind is not Kind.COMPLEX:
        real = dtype.real.dtype.type
        return scalar(lambda x: complex(real(x), real(0)))
    if dtype.kind is Kind.INTEGER:
        whole = _integer_of_float(dtype) if source.inexact else _same
        return scalar(lambda x: np.uint8(whole(x)) & 15) if dtype.name in ("i4", "u4") else whole
    if dtype.real in (F32, F64):
        return _same
    to_f32 = {F32: _same, F64: _odd_f32_of_f64}.get(source, _odd_f32_of_integer)
    of_f32 = _bf16_of if dtype is BF16 else _exponent_of if dtype is F8E8M0 else _narrow_float_of(dtype)
    return scalar(lambda x: of_f32(to_f32(x)))
