"""Work out a call's launches once, from its shapes and strides, and then run them without returning to Python."""

import secrets
from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from functools import partial
from struct import pack
from typing import Any

import numpy as np

from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import indexing
from opgold.fast.cpu.compiling import Kernel
from opgold.fast.cpu.device import Cpu
from opgold.fast.cpu.guards import guards_constraint, guards_range
from opgold.fast.cpu.overwriting import Launches, Step, points_into, spares_result
from opgold.fast.cpu.replaying import FEW_WORDS, KEY, Plan
from opgold.fast.cpu.team import ITEMS, SHARES
from opgold.fast.cpu.threads import RECORDER, own_team
from opgold.fast.run import open_device, results_on
from opgold.spec.binding import forward_call, index_range
from opgold.spec.call import Call, map_tensors
from opgold.spec.composite import Value
from opgold.spec.dtypes import Array, DType, Shape, dtype_of
from opgold.spec.schema import Rule

# A plan holds all of its buffers at once, and its tables for good. A call that needs more gains little from one.
MOST_BYTES, MOST_TABLE_BYTES, MOST_LAUNCHES = 1 << 26, 1 << 18, 256
MOST_COUNTED_BYTES = 1 << 22  # A result whose length depends on the data is copied out of its buffer.
_SPAN = 1 << 44


class _NoPlanError(Exception):
    """The call reads its data on the host, or is too large."""


class _UnknownExtentError(Exception):
    """The kernel needs a number that is not known yet. The argument is the tensor that will hold it."""


class _Place(int):
    """An address in a buffer that does not exist yet. Each buffer starts at a multiple of a span, counting from 1."""

    def __add__(self, offset: int) -> "_Place":
        return _Place(int(self) + offset)

    __radd__ = __add__

    def __sub__(self, other: int) -> int:
        return int(self) - int(other) if isinstance(other, _Place) else self + -other

    def split(self) -> tuple[int, int]:
        buffer, offset = divmod(self + _SPAN // 2, _SPAN)
        return buffer - 1, offset - _SPAN // 2


def _arrays_in(argument: Any) -> list[Array]:
    if isinstance(argument, tuple):
        return [array for item in argument for array in _arrays_in(item)]
    return [argument] if isinstance(argument, np.ndarray) else []


class _Planner(Cpu):
    """It runs nothing, and has no data."""

    def __init__(self, is_one_kernel: bool, extents: Sequence[int]) -> None:
        self.is_one_kernel, self.extents = is_one_kernel, list(extents)
        # By the address, size and limit of some indices: the least that they may be, and the words of their guard.
        self.index_guards: dict[tuple[int, int, int], tuple[int, list[Any]]] = {}
        self.count: Tensor | None = None  # Of the result's rows, where the data decides it.
        self.counted: list[Tensor] = []
        self.sizes: list[int] = []
        self.launches: Launches = []
        self.steps: list[Step] = []
        self.tables: list[Any] = []
        self.keys: list[np.uint64] = []

    def stand_in(self, x: Array) -> Value:
        strides = tuple(stride // x.itemsize for stride in x.strides)
        return Value(x.shape, x.dtype, Tensor(*self.allocate(0), dtype_of(x.dtype), x.shape, strides))

    def record(self, kernel: Kernel, words: list[Any], arguments: tuple[Any, ...]) -> None:
        self.launches.append((kernel, words))
        self.tables += _arrays_in(arguments)
        if len(self.launches) > MOST_LAUNCHES:
            raise _NoPlanError

    def copy_into(self, out: Tensor, x: Tensor) -> None:
        first = len(self.launches)
        super().copy_into(out, x)
        self.steps.append(Step(range(first, len(self.launches)), out, None, (x,)))

    def map_into(self, out: Tensor, function: Scalar, operands: Sequence[Tensor | complex]) -> None:
        first = len(self.launches)
        super().map_into(out, function, operands)
        self.steps.append(Step(range(first, len(self.launches)), out, function, tuple(operands)))

    def run_each(self, function: Scalar, grid: int | Shape, arguments: tuple[Any, ...], work: int) -> None:
        first = len(self.launches)
        super().run_each(function, grid, arguments, work)
        self.steps.append(Step(range(first, len(self.launches))))

    def guards_indices(self, index: Tensor, least: int, limit: int) -> bool:
        if is_guarded := guards_range(index, least, limit):
            self.index_guards[index.address, index.size, limit] = least, self.launches[-1][1]
        return is_guarded

    def gather_into(self, out: Tensor, x: Tensor, index: Tensor) -> None:
        """It tests the indices as it goes. So their guard has nothing to do, unless an earlier launch reads them."""
        least, guard = self.index_guards.get((index.address, index.size, x.shape[1]), (0, None))
        others = (word for _, words in self.launches if words is not guard for word in words)
        if guard is None or any(points_into(word, index) for word in others):
            super().gather_into(out, x, index)
        else:
            guard[ITEMS] = guard[SHARES] = 0
            indexing.gather(out, x, index, wraps=least < 0)

    def deliver(self, result: Tensor, target: Tensor) -> None:
        is_alike = (result.shape, result.dtype) == (target.shape, target.dtype) and isinstance(result.address, _Place)
        if not (is_alike and result.size and result.is_contiguous and target.is_contiguous):
            raise _NoPlanError
        buffer, offset = _Place(result.address).split()
        if offset or self.sizes[buffer] != result.size * result.itemsize:
            raise _NoPlanError
        if spares_result(self, self.launches, self.steps, result, target):
            self.sizes[buffer] = 0

    def allocate(self, size: int) -> tuple[Any, int]:
        self.sizes.append(size)
        return None, _Place(_SPAN * len(self.sizes))

    def upload(self, array: Array) -> Tensor:
        """Each run gets its own copy, which it may write to."""
        self.tables.append((table := super().upload(array)).owner)
        return self.copy(table)

    def download(self, _: Tensor) -> Array:
        raise _NoPlanError

    def extent_from(self, number: Tensor) -> int:
        if self.keys:  # The next run would draw another.
            raise _NoPlanError
        if not self.extents:
            raise _UnknownExtentError(number)
        return self.extents.pop(0)

    def counted_result(self, count: Tensor, most: int, row: Shape, dtype: DType) -> Tensor:
        out, self.count = self.empty((most, *row), dtype), count
        self.counted.append(out)
        if not self.is_one_kernel or out.size * out.itemsize > MOST_COUNTED_BYTES:
            raise _NoPlanError
        guards_range(count, 0, most + 1)
        return out

    def require(self, status: Tensor, otherwise: Exception) -> None:
        del otherwise  # The usual way raises it.
        guards_range(status, 0, 1)

    def fresh_key(self) -> np.uint64:
        self.keys.append(key := super().fresh_key())
        return key

    def kept(self, make: Callable[[Device], Tensor]) -> Tensor:
        return Context().run(open_device("cpu").kept, make)


def _homes(sizes: list[int], inputs: int, own: list[int], used: int) -> tuple[dict[int, tuple[int, int]], int]:
    """Where each planned buffer lies in a run's, and the size of the last of those, which has `used` bytes already.

    Each output's buffer is allocated on its own, so that it keeps no more alive. The rest share the last.
    """
    homes = {old: (new, 0) for new, old in enumerate([*range(inputs), *own])}
    for buffer, size in enumerate(sizes):
        if buffer not in homes:
            start = used + 63 & -64
            homes[buffer], used = (inputs + len(own), start), start + size
    return homes, used


def _output_row(y: Tensor, buffer: int, offset: int, rank: int) -> list[int]:
    layout = *y.shape, *(stride * y.itemsize for stride in y.strides)
    return [buffer, offset, id(y.dtype.dtype), y.ndim, *layout, *[0] * (2 * rank - len(layout))]


def _packed(planner: _Planner, results: list[Tensor], inputs: int, returns_tuple: bool) -> Plan:
    if not all(isinstance(y.address, _Place) for y in results):
        raise _NoPlanError
    places = [_Place(y.address).split() for y in results]
    own = list(dict.fromkeys(buffer for buffer, _ in places if buffer >= inputs))
    words = [word for _, launch in planner.launches for word in launch]
    homes, used = _homes(planner.sizes, inputs, own, 8 * len(words) if len(words) > FEW_WORDS else 0)
    if used > MOST_BYTES or sum(table.nbytes for table in planner.tables) > MOST_TABLE_BYTES:
        raise _NoPlanError
    if not all(any(word is key for word in words) for key in planner.keys):
        raise _NoPlanError
    pointers = [(position, KEY) for key in planner.keys for position, word in enumerate(words) if word is key]
    for position, word in enumerate(words):
        if isinstance(word, _Place):
            buffer, offset = word.split()
            pointers.append((position, homes[buffer][0]))
            words[position] = homes[buffer][1] + offset
    packed = pack("".join(kernel.layout.format for kernel, _ in planner.launches), *words)
    sizes = [planner.sizes[buffer] + 64 for buffer in own] + [used + 64] * (used > 0 or len(homes) > inputs + len(own))
    rank = max((y.ndim for y in results), default=0)
    outputs = [_output_row(y, homes[buffer][0], at, rank) for y, (buffer, at) in zip(results, places, strict=True)]
    team, shares = own_team(), max((launch[SHARES] for _, launch in planner.launches), default=0)
    settings = team.lead_address, team.board, team.gather(shares), shares > 0, returns_tuple
    draw = partial(secrets.randbits, 63) if planner.keys else None
    tables = sizes, np.frombuffer(packed, np.int64), pointers, outputs, settings
    return Plan._make([*(np.array(table, np.int64) for table in tables), draw, planner.tables, (), False, False])


def _guards_data(planner: _Planner, call: Call, constraints: Sequence[Rule]) -> bool:
    """Launch guards for its indices and those constraints, and say whether they leave nothing unchecked."""
    call = forward_call(call) if call.op.forward else call
    indices = [(name, x) for name, x in call.tensors() if call.op.params[name].indexes and isinstance(x, Value)]
    has_indices_guarded = all(planner.guards_indices(x.held, *index_range(call, name)) for name, x in indices)
    return has_indices_guarded and all(guards_constraint(planner, call, constraint) for constraint in constraints)


def plan_of(
    call: Call,
    arrays: Sequence[Array],
    constraints: Sequence[Rule],
    target: int | None = None,
    extents: Sequence[int] = (),
) -> Plan | None:
    """The plan takes these arrays of the call, in this order. Any other tensor in the call is a constant.

    `constraints` are those of the op's that depend on the arrays' data. With a `target`, the plan returns nothing, and
    leaves the call's one result in the array at that position, which must overlap no other.

    `extents` are what the kernel gets from `extent_from`, in turn. If it needs one more, the plan `asks` for that.
    """
    if not all(x.flags.aligned and not any(step % x.itemsize for step in x.strides) for x in arrays):
        return None
    planner, context = _Planner(not call.op.is_composite, extents), copy_context()
    context.run(RECORDER.set, planner.record)
    values = {id(x): planner.stand_in(x) for x in arrays}
    call = map_tensors(call, lambda x: values.get(id(x), x))
    try:
        is_guarded = context.run(_guards_data, planner, call, constraints)
        try:
            results = context.run(results_on, planner, call)
        except _UnknownExtentError as unknown:
            question = _packed(planner, list(unknown.args), len(arrays), False)
            return question._replace(is_guarded=is_guarded, asks=True) if target is None else None
        if target is not None:
            context.run(planner.deliver, results.pop(), values[id(arrays[target])].held)
        counts = [] if planner.count is None else [planner.count]
        plan = _packed(planner, results + counts, len(arrays), len(results + counts) != 1 or call.returns_list)
    except _NoPlanError:
        return None
    counted = tuple(any(y.address == room.address for room in planner.counted) for y in results)
    return plan._replace(counted=counted, is_guarded=is_guarded)
