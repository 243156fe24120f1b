"""Work out a call's launches once, from its shapes and strides, and then run them without returning to Python."""

from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from typing import Any, NamedTuple

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel
from opgold.fast.cpu.device import Cpu, address_of
from opgold.fast.cpu.indexing import guard
from opgold.fast.cpu.team import SHARES
from opgold.fast.cpu.threads import RECORDER, LaunchError, perform
from opgold.fast.run import open_device, results_on
from opgold.spec.binding import index_range
from opgold.spec.call import Call
from opgold.spec.composite import Value
from opgold.spec.dtypes import Array, Shape, dtype_of

# A plan holds all of its buffers at once, and its tables for good. A call that needs more gains little from one.
MOST_BYTES, MOST_TABLE_BYTES, MOST_LAUNCHES = 1 << 26, 1 << 18, 256
_SPAN = 1 << 44


class _NoPlanError(Exception):
    """The call reads its data on the host, or is too large."""


class _Place(int):
    """An address in a buffer that does not exist yet. Each buffer starts at a multiple of a span, counting from 1."""

    def __add__(self, offset: int) -> "_Place":
        return _Place(int(self) + offset)

    def split(self) -> tuple[int, int]:
        buffer, offset = divmod(self + _SPAN // 2, _SPAN)
        return buffer, offset - _SPAN // 2


class _Output(NamedTuple):
    buffer: int
    offset: int
    shape: Shape
    dtype: np.dtype[Any]
    strides: Shape


class Plan(NamedTuple):
    words: Array  # Of the launches, with offsets in place of addresses.
    buffers: Array  # For each word, the buffer that it points into, or 0. Inputs come first.
    sizes: list[int]  # Of the buffers after the inputs.
    outputs: list[_Output]
    shares: int
    tables: list[Any]  # Constants that the words point into.
    trusts_data: bool = False  # Whether the caller must check the data. Otherwise a bad index fails the first launches.

    def run(self, inputs: Sequence[Array]) -> list[Array] | None:
        """The inputs are aligned, with the planned shapes, strides and dtypes. It gives None if a launch fails."""
        addresses = [0, *[address_of(x) if x.flags.carray else x.ctypes.data for x in inputs]]
        owners: list[Any] = [None] * len(addresses)
        for size in self.sizes:
            owners.append(np.empty(size + 64, np.uint8))
            addresses.append(address_of(owners[-1]) + 63 & -64)
        try:
            perform(self.words + np.array(addresses, np.int64).take(self.buffers), self.shares)
        except LaunchError:
            return None
        return [
            np.ndarray(shape, dtype, owners[buffer], -address_of(owners[buffer]) % 64 + offset, strides)
            for buffer, offset, shape, dtype, strides in self.outputs
        ]


class _Planner(Cpu):
    """It runs nothing, and has no data."""

    def __init__(self) -> None:
        self.sizes: list[int] = [0]
        self.launches: list[tuple[Kernel, list[Any]]] = []
        self.tables: list[Any] = []

    def stand_in(self, x: Array) -> Value:
        strides = tuple(stride // x.itemsize for stride in x.strides)
        return Value(x.shape, x.dtype, Tensor(*self.allocate(0), dtype_of(x.dtype), x.shape, strides))

    def record(self, kernel: Kernel, words: list[Any], arguments: tuple[Any, ...]) -> None:
        self.launches.append((kernel, words))
        self.tables += [argument for argument in arguments if isinstance(argument, np.ndarray)]
        if len(self.launches) > MOST_LAUNCHES:
            raise _NoPlanError

    def allocate(self, size: int) -> tuple[Any, int]:
        self.sizes.append(size)
        return None, _Place(_SPAN * (len(self.sizes) - 1))

    def upload(self, array: Array) -> Tensor:
        """Each run gets its own copy, which it may write to."""
        self.tables.append((table := super().upload(array)).owner)
        return self.copy(table)

    def download(self, _: Tensor) -> Array:
        raise _NoPlanError

    def kept(self, make: Callable[[Device], Tensor]) -> Tensor:
        return Context().run(open_device("cpu").kept, make)


def _packed(planner: _Planner, results: list[Tensor], inputs: int) -> Plan:
    places = [_Place(y.address).split() for y in results]
    if any(buffer <= inputs or not y.size for (buffer, _), y in zip(places, results, strict=True)):
        raise _NoPlanError  # A view of an input, or nothing at all.
    # Each output's buffer is allocated on its own, so that it keeps no more alive. The rest share the last.
    own = list(dict.fromkeys(buffer for buffer, _ in places))
    homes = {old: (new, 0) for new, old in enumerate([*range(inputs + 1), *own])}
    shared, used = len(homes), 0
    for buffer, size in enumerate(planner.sizes):
        if buffer not in homes:
            homes[buffer], used = (shared, used), used + size + 63 & -64
    if used > MOST_BYTES or sum(table.nbytes for table in planner.tables) > MOST_TABLE_BYTES:
        raise _NoPlanError
    frames, buffers = [], []
    for kernel, words in planner.launches:
        for position, word in enumerate(words):
            buffer, offset = word.split() if isinstance(word, _Place) else (0, 0)
            words[position] = homes[buffer][1] + offset if buffer else word
            buffers.append(homes[buffer][0])
        frames.append(kernel.layout.pack(*words))
    outputs = [
        _Output(homes[buffer][0], offset, y.shape, y.dtype.dtype, tuple(stride * y.itemsize for stride in y.strides))
        for (buffer, offset), y in zip(places, results, strict=True)
    ]
    sizes = [planner.sizes[buffer] for buffer in own] + [used] * (len(homes) > shared)
    shares = max((words[SHARES] for _, words in planner.launches), default=0)
    return Plan(
        np.frombuffer(b"".join(frames), np.int64), np.array(buffers, np.intp), sizes, outputs, shares, planner.tables
    )


def plan_of(call: Call, names: Sequence[str]) -> Plan | None:
    """`names` are those of the call's arrays, in the order in which the plan will take them."""
    if call.targets or ("seed" in call.op.params and call["seed"] is None):
        return None
    planner, context = _Planner(), copy_context()
    context.run(RECORDER.set, planner.record)
    values = {name: planner.stand_in(call[name]) for name in names}
    indices = [name for name in names if call.op.params[name].indexes]
    guarded = [name for name in indices if call[name].dtype.kind == "i" and call[name].flags.c_contiguous]
    try:
        for name in guarded:
            context.run(guard, values[name].held, *index_range(call, name))
        plan = _packed(planner, context.run(results_on, planner, call.on(values)), len(names))
        return plan._replace(trusts_data=bool(call.op.data_constraints) or guarded != indices)
    except _NoPlanError:
        return None
