"""A digest is one sequential pass over bytes, which the host's libraries make."""

from hashlib import blake2s
from typing import Any

import numpy as np
import xxhash

from opgold.fast.algorithms import scans
from opgold.fast.core.device import Device
from opgold.fast.core.hosted import Hosted
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import scalar, to_bits
from opgold.spec.dtypes import F64, I64, Array, Shape


def _digest(state: Any, *tensors: Array) -> Array:
    for x in tensors:
        state.update(np.ascontiguousarray(x).reshape(-1).view(np.uint8).data)
    return np.frombuffer(state.digest(), np.uint8).copy()


def _unsigned(seed: int) -> int:
    return int(np.int64(seed).view(np.uint64))


@Hosted
def hash_64(x: Array, seed: int) -> list[Array]:
    # xxHash writes its digests with the highest byte first.
    return [_digest(xxhash.xxh64(seed=_unsigned(seed)), x)[::-1].copy().view(np.uint64)]


@Hosted
def hash_128(x: Array, seed: int) -> list[Array]:
    return [_digest(xxhash.xxh3_128(seed=_unsigned(seed)), x)[::-1].copy().view(np.uint64)]


@Hosted
def hash_256(x: Array, seed: int) -> list[Array]:
    return [_digest(blake2s(salt=np.int64(seed).tobytes()), x)]


@Hosted
def hash_chain(x: Array, parent: Array, seed: int) -> list[Array]:
    return [_digest(blake2s(salt=np.int64(seed).tobytes()), parent, x)]


@scalar
def _bits(x: Any) -> Any:
    return to_bits(x)


@scalar
def _xor(a: Any, b: Any) -> Any:
    return a ^ b


def hash_tensor(device: Device, x: Tensor, dims: Shape) -> Tensor:
    bits = device.map(_bits, device.cast(x, F64), dtype=I64) if x.dtype.inexact else device.cast(x, I64)
    return scans.fold(device, _xor, bits, dims)
