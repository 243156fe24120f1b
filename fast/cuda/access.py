"""Read and write elements in their register type.

A kernel is compiled for one dtype and moves vectors of it, or else for a family of dtypes, among which a code chooses
as it runs. Families keep the compilations few, and vectors reach the memory's bandwidth.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from opgold.fast.core import formats
from opgold.fast.core.device import register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda.machine import DECODERS, ENCODERS, VECTORS_FROM, each, helper, load, store
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.dtypes import DTYPES, F32, DType, Kind

VECTOR_BYTES = 16
CODES = {dtype: code for code, dtype in enumerate(DTYPES.values())}
_NARROW = [name for name, dtype in DTYPES.items() if dtype.is_minifloat or dtype.bits < 8]


class Access(NamedTuple):
    dtypes: tuple[DType, ...]
    width: int = 1

    @property
    def register(self) -> DType:
        return register_type(self.dtypes[0])


@cache
def family(dtype: DType) -> Access:
    own = register_type(dtype), dtype.name in _NARROW
    return Access(tuple(other for other in CODES if (register_type(other), other.name in _NARROW) == own))


def is_plain_float(dtype: DType) -> bool:
    return dtype.kind is Kind.FLOAT and dtype.name not in _NARROW


def repays_vectors(dtypes: Iterable[DType], size: int) -> bool:
    return size >= VECTORS_FROM * (1 if all(map(is_plain_float, dtypes)) else 128)


def vector_width(*dtypes: DType) -> int:
    return min(8, VECTOR_BYTES // max(dtype.dtype.itemsize for dtype in dtypes))


def has_vectors(x: Tensor, axis: int, width: int) -> bool:
    """Whether every line along this axis is dense, and starts on a vector."""
    others = (stride for other, stride in enumerate(x.strides) if other != axis and x.shape[other] > 1)
    aligned = x.address % min(width * x.itemsize, VECTOR_BYTES) == 0 and not any(stride % width for stride in others)
    return x.strides[axis] == 1 and aligned


def as_words(x: Tensor) -> Tensor:
    """As a dtype whose every bit survives a register."""
    return x._replace(dtype=DTYPES.get(f"u{8 * x.itemsize}", x.dtype))


def zeros(dtype: DType, count: int) -> tuple[Any, ...]:
    return (dtype.dtype.type(0),) * count


@scalar
def first_of(x: Any, *_: Any) -> Any:
    return x


@scalar
def stepped(start: Any, count: Any, stride: Any) -> Any:
    return start + count * stride


@scalar
def clamped(position: Any, end: Any) -> Any:
    """Past the end, a thread reads the last element again. That is cheaper than a branch around each load."""
    return select(position < end, position, end - 1)


@scalar
def below(position: Any, end: Any) -> Any:
    return position < end


@scalar
def chosen(condition: Any, x: Any, otherwise: Any) -> Any:
    return select(condition, x, otherwise)


@cache
def reader(access: Access) -> Any:
    """`read(addresses, code)` gives a vector from each address."""
    dtype, *others = access.dtypes
    decode, own = DECODERS.get(dtype) or formats.decoder(dtype), CODES[dtype]
    stored = (formats.storage_type(dtype).type(0),) * access.width
    if not others:
        return helper(lambda addresses, _: each(decode, load(addresses, stored)))
    read_other = reader(Access(tuple(others), access.width))

    @helper
    def read(addresses: Any, code: int) -> Any:
        return each(decode, load(addresses, stored)) if code == own else read_other(addresses, code)

    return read


@cache
def encoder(register: DType, dtype: DType) -> Any:
    encode = (register is F32 and ENCODERS.get(dtype)) or formats.encoder(register, dtype)
    held, stored = register.dtype.type(0), formats.storage_type(dtype).type(0)
    return scalar(lambda x: like(stored, encode(like(held, x))))


@cache
def writer(access: Access, register: DType) -> Any:
    """`write(addresses, code, vectors, live)` rounds from this register type."""
    dtype, *others = access.dtypes
    encode, own = encoder(register, dtype), CODES[dtype]
    if not others:
        return helper(lambda addresses, _, vectors, live: store(addresses, each(encode, vectors), live))
    write_other = writer(Access(tuple(others), access.width), register)

    @helper
    def write(addresses: Any, code: int, vectors: Any, live: Any) -> None:
        if code == own:
            store(addresses, each(encode, vectors), live)
        else:
            write_other(addresses, code, vectors, live)

    return write
