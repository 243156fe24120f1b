"""The names of instructions.py for numba's simulator, which runs each thread of a kernel as a Python thread.

Scalar functions are compiled for the host, so that they round and wrap as they do on a GPU. Every access to memory is
checked for its bounds and its alignment.
"""

import itertools
import operator
import threading
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np
from numba import cuda

from opgold.fast.core.arguments import compiled_type, kind_of, with_arrays
from opgold.fast.core.host_code import python_function
from opgold.fast.cuda.runtime import Kernel, Runtime
from opgold.fast.scalar.arithmetic import maximum
from opgold.fast.scalar.primitives import unravel
from opgold.spec.dtypes import Array, DType

# Threads are slow here, so warps, blocks and grids are small.
WARP = 2
SIDE = 2
MOST_BLOCKS = 3
VECTORS_FROM = 32
_PATIENCE = 120  # Seconds at a barrier. Another thread may be compiling a scalar function.

DECODERS: dict[DType, Any] = {}
ENCODERS: dict[DType, Any] = {}
larger, divided, quotient = maximum, divmod, operator.floordiv

FUNCTION: Any = None  # Bound by `specialise`.

_SLOT_BITS = 40  # Addresses are made up. Their high bits number the allocation.
_allocations: WeakValueDictionary[int, Array] = WeakValueDictionary()
_launching, _adding = threading.Lock(), threading.Lock()


class _Block:
    def __init__(self, threads: int, shared: int) -> None:
        self.meeting, self.memory = threading.Barrier(threads, timeout=_PATIENCE), np.full(shared, 0xFF, np.uint8)
        self.offered: dict[int, Any] = {}
        self.results: dict[int, Any] = {}


def _thread() -> Any:
    return threading.current_thread()


def thread_index() -> int:
    return int(_thread().index)


def block_index() -> int:
    return int(_thread().block_index)


def block_count() -> int:
    return int(_thread().block_count)


def barrier() -> None:
    _thread().block.meeting.wait()


def cluster_barrier() -> None:
    _thread().cluster_meeting.wait()


relaxed_cluster_barrier = cluster_barrier


def together(value: Any, count: int, operation: Callable[[list[Any]], Any]) -> Any:
    """Each run of `count` threads pools its values, and `operation` makes of them a result for each thread.

    The whole block takes part, where a GPU would need only the run.
    """
    block, (run, place) = _thread().block, divmod(thread_index(), count)
    block.offered[thread_index()] = value
    barrier()
    if not place:
        block.results[run] = operation([block.offered[run * count + other] for other in range(count)])
    barrier()
    return block.results[run][place]


def shuffled(vector: Any, distance: int) -> Any:
    return together(vector, 2 * distance, lambda vectors: vectors[distance:] + vectors[:distance])


def _apply(arguments: Any) -> Any:
    return FUNCTION(*arguments)


def _visit(item: int, grid: Any, arguments: Any) -> None:
    FUNCTION(unravel(item, grid), *arguments)


@cache
def _visitor(function: Any, kind: Any) -> Any:
    return python_function(_visit, tuple(compiled_type(kind)), FUNCTION=function)[0]


def visit(function: Any, item: int, grid: Any, arguments: Any) -> None:
    arrays = with_arrays(arguments, lambda x: global_bytes(x.address, x.size * x.itemsize))
    _visitor(function, kind_of((item, grid, arguments)))(item, grid, arrays)


@cache
def _compiled(function: Any, *kinds: type) -> Callable[..., Any]:
    """numba returns Python's own numbers, so the result's type is put back."""
    signature = numba.types.Tuple([numba.typeof(kind(0)) for kind in kinds])
    entry, result_name = python_function(_apply, (signature,), FUNCTION=function)
    result = np.dtype(result_name).type
    return lambda arguments: result(entry(arguments))


def each(function: Any, *operands: Any) -> Any:
    count = max([len(x) if type(x) is tuple else 0 for x in operands])
    if not count:
        return _compiled(function, *map(type, operands))(operands)
    items = list(zip(*[x * (count // len(x)) if type(x) is tuple else (x,) * count for x in operands], strict=True))
    kinds = tuple(map(type, items[0]))
    if tuple in kinds:
        return tuple([each(function, *item) for item in items])
    return tuple(map(_compiled(function, *kinds), items))


def fold(function: Any, bundle: Any) -> Any:
    return reduce(lambda a, b: each(function, a, b), bundle)


def transposed(bundle: Any) -> Any:
    return tuple(zip(*bundle, strict=True))


def flattened(bundle: Any) -> Any:
    return sum(bundle, ())


def size_of(vector: Any) -> int:
    return int(len(vector) * vector[0].itemsize)


def global_bytes(address: int, size: int) -> Array:
    if not size:
        return np.empty(0, np.uint8)
    memory, offset = _allocations.get(address >> _SLOT_BITS), address & (1 << _SLOT_BITS) - 1
    if memory is None or offset + size > len(memory):
        raise IndexError(f"{size} bytes at {address:#x} are outside every allocation")
    return memory[offset : offset + size]


def shared_bytes(offset: int, size: int, block: _Block | None = None) -> Array:
    memory = (block or _thread().block).memory
    if not 0 <= offset <= len(memory) - size:
        raise IndexError(f"{size} bytes at {offset} are outside shared memory")
    return memory[offset : offset + size]


def _vector_at(memory: Callable[[int, int], Array], address: int, vector: Any) -> Array:
    if address % min(size_of(vector), 16):
        raise IndexError(f"{size_of(vector)} bytes at {address:#x} are misaligned")
    return memory(address, size_of(vector)).view(vector[0].dtype)


def _loader(memory: Callable[[int, int], Array]) -> Any:
    return lambda addresses, vector: tuple(tuple(_vector_at(memory, address, vector)) for address in addresses)


def _storer(memory: Callable[[int, int], Array]) -> Any:
    def store(addresses: Any, vectors: Any, live: Any) -> None:
        for place, (address, vector) in enumerate(zip(addresses, vectors, strict=True)):
            if live[place % len(live)]:
                _vector_at(memory, address, vector)[:] = vector

    return store


load, load_shared = _loader(global_bytes), _loader(shared_bytes)
store, store_shared = _storer(global_bytes), _storer(shared_bytes)


def store_in_cluster(rank: int, offset: int, value: Any) -> None:
    _vector_at(partial(shared_bytes, block=_thread().cluster[rank]), offset, (value,))[:] = value


def add_atomically(address: int, value: Any) -> None:
    with _adding, np.errstate(all="ignore"):
        _vector_at(global_bytes, address, (value,))[:] += value


class Simulator(Runtime):
    name = "numba's CUDA simulator"
    cache_note = "they are cached on disk for later runs"
    processors, capability = 1, (9, 0)

    def __init__(self) -> None:
        numba.config.BOUNDSCHECK = 1  # For the arrays of `Device.each`. As an option, it would not reach callees.

    def allocate(self, size: int) -> tuple[Any, int]:
        memory = np.full(size, 0xFF, np.uint8)  # What no kernel wrote reads as NaN.
        with _launching:
            slot = next(slot for slot in itertools.count(1) if slot not in _allocations)
            _allocations[slot] = memory
        return memory, slot << _SLOT_BITS

    def write(self, address: int, data: Array) -> None:
        global_bytes(address, len(data))[:] = data

    def read(self, data: Array, address: int) -> None:
        data[:] = global_bytes(address, len(data))

    def wait(self) -> None:
        """A launch ends before it returns."""

    def is_idle(self) -> bool:
        return True

    def page_locked(self, size: int) -> Array:
        return np.empty(size, np.uint8)

    def await_foreign(self, address: int) -> None:
        if address >> _SLOT_BITS not in _allocations:
            raise ValueError("is not in the simulator's memory")

    def launch(self, kernel: Kernel, blocks: int, threads: int, shared: int, *arguments: Any, cluster: int = 1) -> None:
        """numba runs one block at a time, so each of its blocks stands for a cluster."""
        clusters, members = min(blocks // cluster, MOST_BLOCKS), [_Block(threads, shared) for _ in range(cluster)]
        meeting = threading.Barrier(cluster * threads, timeout=_PATIENCE)

        def run_thread() -> None:
            thread = _thread()
            # The simulator polls this without a pause, which takes the GIL from the threads that it is waiting for.
            thread.is_alive = lambda: thread.join() or False
            rank, thread.index = divmod(thread.threadIdx.x, threads)
            thread.block_index, thread.block_count = thread.blockIdx.x * cluster + rank, clusters * cluster
            thread.block, thread.cluster, thread.cluster_meeting = members[rank], members, meeting
            try:
                kernel.function(*arguments)
            except threading.BrokenBarrierError:
                faults.append(RuntimeError("some threads of a block never reached a barrier"))
            except Exception as error:
                faults.insert(0, error)
                for each_meeting in (meeting, *(block.meeting for block in members)):
                    each_meeting.abort()

        faults: list[Exception] = []
        with _launching:
            cuda.jit(run_thread)[clusters, cluster * threads]()
        if faults:
            raise faults[0]
