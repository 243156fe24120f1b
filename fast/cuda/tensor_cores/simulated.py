"""The names of instructions.py for the simulator.

Asynchronous work is as late as the manual allows. A copy spoils its target at once, and lands only when it is awaited.
A warpgroup's product fails if its tiles change before it is awaited.
"""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opgold.fast.cuda.simulated import global_bytes, shared_bytes, together
from opgold.fast.cuda.tensor_cores.arithmetic import multiply_add
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import Array, DType

_LANES, _GROUP, _CHUNK = 32, 128, 16
_SWIZZLE_128 = 1


class _Queue(threading.local):
    """A thread's asynchronous work of one kind, as what is left to do when it is awaited."""

    def __init__(self) -> None:
        self.started: list[Callable[[], None]] = []
        self.committed: deque[list[Callable[[], None]]] = deque()

    def commit(self) -> None:
        self.committed.append(self.started)
        self.started = []

    def wait(self, pending: int) -> None:
        while len(self.committed) > pending:
            for finish in self.committed.popleft():
                finish()


_copies, _products = _Queue(), _Queue()

power_of_two = scalar(lambda x: np.exp2(x))
shared_address = int


def _chunk_at(offset: int) -> Array:
    if offset % _CHUNK:
        raise IndexError(f"the 16 bytes at {offset} in shared memory are misaligned")
    return shared_bytes(offset, _CHUNK)


def copy_async(targets: Any, sources: Any, sizes: Any) -> None:
    for place, (offset, address) in enumerate(zip(targets, sources, strict=True)):
        target, data, size = _chunk_at(offset), np.zeros(_CHUNK, np.uint8), sizes[place % len(sizes)]
        if address % _CHUNK or not 0 <= size <= _CHUNK:
            raise IndexError(f"a copy of {size} bytes at {address:#x} is misaligned or has a bad size")
        target[:], data[:size] = 0xFF, global_bytes(address, size)
        _copies.started.append(partial(np.copyto, target, data))


def commit_copies() -> None:
    _copies.commit()


def copy_waiter(pending: int, for_groups: bool) -> Any:
    del for_groups  # There is one view of shared memory here.
    return lambda: _copies.wait(pending)


def fragment_loader(transposed: bool) -> Any:
    def spread(offsets: list[Any]) -> Array:
        rows = np.array([[_chunk_at(offset).view(np.uint16) for offset in own] for own in offsets])
        quarters = rows.reshape(4, 8, -1, 8).transpose((3, 1, 2, 0) if transposed else (1, 3, 2, 0))
        # From [row, column, fragment, quarter] to [lane, fragment, word, half].
        return quarters.reshape(_LANES, 2, -1, 4).transpose(0, 2, 3, 1)

    return lambda offsets: together(offsets, _LANES, spread)


def fragment_packer(dtype: DType) -> Any:
    @np.errstate(all="ignore")
    def pack(patch: Any) -> Array:
        codes = np.array(patch, np.float32).astype(dtype.dtype).view(np.uint16)
        bands, steps = len(codes) // 2, codes.shape[1] // 2
        return codes.reshape(bands, 2, steps, 2, 2).transpose(2, 0, 3, 1, 4).reshape(steps, bands, 4, 2)

    return pack


def _operand(fragments: Any, dtype: DType, is_left: bool) -> Array:
    """[lines, 16], from the fragments of each lane of a warp."""
    by_quarter = np.array(fragments).reshape(8, 4, -1, 2, 2, 2)
    lines, depth = (4, 3) if is_left else (3, 4)
    return by_quarter.transpose(2, lines, 0, depth, 1, 5).reshape(-1, 16).view(dtype.dtype)


def _added(patches: Any, lefts: list[Array], rights: list[Array], dtype: DType) -> list[Any]:
    """The patches of a warp's lanes, after one instruction for each pair of operands."""
    held = np.array(patches, np.float32)
    rows, tiles = held.shape[1:3]
    sums = held.reshape(8, 4, rows, tiles, 2).transpose(2, 0, 3, 1, 4).reshape(8 * rows, 8 * tiles)
    for left, right in zip(lefts, rights, strict=True):
        sums = multiply_add(left, right, sums, dtype)
    held = sums.reshape(rows, 8, tiles, 4, 2).transpose(1, 3, 0, 2, 4).reshape(held.shape)
    return [tuple(tuple(map(tuple, row)) for row in patch) for patch in held]


def warp_product(dtype: DType) -> Any:
    def multiply(offered: list[Any]) -> list[Any]:
        patches, lefts, rights = zip(*offered, strict=True)
        return _added(patches, [_operand(lefts, dtype, True)], [_operand(rights, dtype, False)], dtype)

    return lambda *own: together(own, _LANES, multiply)


def _described(descriptor: int, lines: int, transposed: bool, dtype: DType) -> Array:
    """The [lines, 16] that a descriptor points at. Until it is awaited, they must stay as they are."""
    start, leading, stride = ((descriptor >> shift & 0x3FFF) << 4 for shift in (0, 16, 32))
    if descriptor >> 62 != _SWIZZLE_128:
        raise NotImplementedError("only the swizzle of 128 bytes is simulated")
    line, step = np.ogrid[:lines, :16]
    if transposed:
        offsets = start + line // 64 * leading + line % 64 * 2 + step // 8 * stride + step % 8 * 128
    else:
        offsets = start + line // 8 * stride + line % 8 * 128 + step * 2
    offsets ^= offsets >> 3 & 0x70
    memory = shared_bytes(0, offsets.max() + 2).view(np.uint16)
    codes = memory[offsets // 2]

    def confirm() -> None:
        if (memory[offsets // 2] != codes).any():
            raise RuntimeError("a tile changed while a warpgroup's product was reading it")

    _products.started.append(confirm)
    return codes.view(dtype.dtype)


def group_product(dtype: DType, left_transposed: bool, right_transposed: bool) -> Any:
    def multiply_in_group(offered: list[Any]) -> list[Any]:
        patches, lefts, rights = zip(*offered, strict=True)
        in_registers = isinstance(lefts[0], np.ndarray)
        if len(set(rights)) > 1 or (not in_registers and len(set(lefts)) > 1):
            raise RuntimeError("the threads of a warpgroup gave different descriptors")
        columns = [_described(each, 8 * len(patches[0][0]), right_transposed, dtype) for each in rights[0]]
        tiles = [] if in_registers else [_described(each, 64, left_transposed, dtype) for each in lefts[0]]
        results = []
        for warp in range(4):
            lanes = slice(warp * _LANES, (warp + 1) * _LANES)
            if in_registers:
                rows = [_operand(fragments, dtype, True) for fragments in zip(*lefts[lanes], strict=True)]
            else:
                rows = [tile[16 * warp : 16 * (warp + 1)] for tile in tiles]
            results += _added(patches[lanes], rows, columns, dtype)
        return results

    def multiply(*own: Any) -> Any:
        patch = together(own, _GROUP, multiply_in_group)
        _products.commit()
        return patch

    return multiply


def product_waiter(pending: int) -> Any:
    def wait(patch: Any) -> Any:
        _products.wait(pending)
        return patch

    return wait
