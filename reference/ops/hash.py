"""Hashes read stored bits, which a ball does not keep, so they take their tensors from the call."""

from hashlib import blake2s

import numpy as np
import xxhash

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import output_array
from opgold.reference.arithmetic.model import Model
from opgold.reference.operands import UndecidedError
from opgold.spec.call import Call
from opgold.spec.composite import Value
from opgold.spec.dtypes import Array, Shape, dtype_of


def _elements(call: Call, model: Model, name: str) -> Array:
    x = call[name]
    held = x.held if isinstance(x, Value) else x
    if not isinstance(held, Ball):
        return np.asarray(held)
    found = held.interval(dtype_of(x.dtype))
    if not model.ideal and (found.lo != found.hi).any():
        raise UndecidedError
    return output_array(found.value, x.dtype).astype(x.dtype)


def _message(call: Call, model: Model, *names: str) -> bytes:
    return b"".join(_elements(call, model, name).tobytes() for name in names)


def _blake(model: Model, message: bytes, seed: int) -> Integer:
    salt = seed.to_bytes(8, "little", signed=True)
    return Integer(model, np.array(list(blake2s(message, salt=salt).digest()), np.uint8))


def hash_64(call: Call, model: Model, seed: int) -> Integer:
    return Integer(model, np.array(xxhash.xxh64_intdigest(_message(call, model, "x"), seed % 2**64), np.uint64))


def hash_128(call: Call, model: Model, seed: int) -> Integer:
    high, low = divmod(xxhash.xxh3_128_intdigest(_message(call, model, "x"), seed % 2**64), 2**64)
    return Integer(model, np.array([low, high], np.uint64))


def hash_256(call: Call, model: Model, seed: int) -> Integer:
    return _blake(model, _message(call, model, "x"), seed)


def hash_chain(call: Call, model: Model, seed: int) -> Integer:
    return _blake(model, _message(call, model, "parent", "x"), seed)


def hash_tensor(call: Call, model: Model, dims: Shape, keepdim: bool) -> Integer:
    bits = _elements(call, model, "x").astype(np.float64 if call.dtype.inexact else np.int64).view(np.uint64)
    return Integer(model, np.asarray(np.bitwise_xor.reduce(bits, dims, keepdims=True))).squeezed(dims, keepdim)
