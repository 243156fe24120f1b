"""The map skeleton. A thread loads a few vectors of each operand before it uses any, to keep the memory busy."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from opgold.fast.core.device import Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import access
from opgold.fast.cuda.access import CODES, Access, below, clamped, first_of, stepped
from opgold.fast.cuda.machine import BLOCK, block_count, block_index, each, helper, thread_index
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.strided_offsets import collapsed, locate, walk_of
from opgold.spec.dtypes import DType

# Bound by `specialise`.
FUNCTION: Any = None
READ: Any = None
WRITE: Any = None
TURNS: Any = None


def _map(count: int, walk: Any, codes: Any) -> None:
    tile = BLOCK * len(TURNS)
    first = block_index() * tile + thread_index()
    while first < count:
        indices = each(stepped, first, TURNS, BLOCK)
        addresses = locate(each(clamped, indices, count), walk)
        WRITE(addresses[0], codes[0], each(FUNCTION, *READ(addresses, codes)), each(below, indices, count))
        first += block_count() * tile


@cache
def operand_reader(operands: tuple[Access, ...]) -> Any:
    """`read(addresses, codes)` gives a tuple with a bundle for each operand. Both arguments start with the output's."""
    if not operands:
        return helper(lambda _, __: ())
    place, read_earlier, read = len(operands), operand_reader(operands[:-1]), access.reader(operands[-1])
    return helper(lambda addresses, codes: read_earlier(addresses, codes) + (read(addresses[place], codes[place]),))  # noqa: RUF005


def _turns(out: Access) -> int:
    return 2 if out.width > 1 else 4


def _repeating(write: Any, vector: Any) -> Any:
    """Where every operand is broadcast, one result fills a vector."""
    return helper(
        lambda addresses, code, results, live: write(addresses, code, each(first_of, results, (vector,)), live)
    )


@cache
def _kernel(function: Scalar, register: DType, out: Access, *operands: Access) -> Kernel:
    read, write = operand_reader(operands), access.writer(out, register)
    if all(operand.width < out.width for operand in operands):
        write = _repeating(write, access.zeros(register, out.width))
    return kernel(_map, BLOCK, FUNCTION=function, READ=read, WRITE=write, TURNS=tuple(range(_turns(out))))


def _launch(runtime: Runtime, function: Scalar, register: DType, tensors: list[Tensor], accesses: list[Access]) -> None:
    count, codes = tensors[0].size, tuple(CODES[x.dtype] for x in tensors)
    blocks = -(-count // (BLOCK * _turns(accesses[0])))
    runtime.launch(_kernel(function, register, *accesses), blocks, BLOCK, 0, count, walk_of(tensors), codes)


def _in_vectors(tensors: list[Tensor]) -> int:
    """The width in which the last axis can be moved, or 1."""
    out, last = tensors[0], tensors[0].ndim - 1
    dense = [x for x in tensors if x.strides[last]]
    if not out.strides[last] or not access.repays_vectors((x.dtype for x in tensors), out.size):
        return 1
    width = access.vector_width(*(x.dtype for x in dense))
    return width if out.shape[last] >= width and all(access.has_vectors(x, last, width) for x in dense) else 1


def run_map(runtime: Runtime, function: Scalar, register: DType, out: Tensor, operands: Sequence[Tensor]) -> None:
    """`register` is the type in which results reach the output's writer."""
    for tensors in collapsed([out, *operands]):
        width, length = _in_vectors(tensors), tensors[0].shape[-1]
        if width > 1:
            shape = (*tensors[0].shape[:-1], length // width)
            vectors = [x.restrided(shape, (*x.strides[:-1], x.strides[-1] * width)) for x in tensors]
            accesses = [Access((x.dtype,), width if x.strides[-1] else 1) for x in tensors]
            _launch(runtime, function, register, vectors, accesses)
            tensors = [x.narrow(-1, length - length % width, length % width) for x in tensors]
        if tensors[0].size:
            _launch(runtime, function, register, tensors, [access.family(x.dtype) for x in tensors])
