"""What tensor-core kernels ask of a GPU. simulated.py has the same names, and machine.py describes the layouts."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.cuda.assembly import LONG, WORD, inline_ptx, ptx_statement, shared_word
from opgold.fast.cuda.instructions import instruction, statement
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import DType

_FRAGMENT = types.UniTuple(types.uint32, 4)
_exp2 = instruction("ex2.approx.ftz.f32", types.float32, types.float32)

power_of_two = scalar(lambda x: _exp2((x,)))
commit_copies = statement("cp.async.commit_group;")


def _registers(first: int, count: int) -> str:
    return "{" + ", ".join(f"${first + place}" for place in range(count)) + "}"


def _giving(builder: Any, kind: Any, count: int, text: str, constraints: Sequence[Any], *values: Any) -> list[Any]:
    """PTX with several results. A number among the operands' constraints ties the operand to that result."""
    outputs = ["=r" if kind == WORD else "=f"] * count
    joined = ",".join(map(str, [*outputs, *constraints]))
    results = inline_ptx(builder, ir.LiteralStructType([kind] * count), text, joined, *values, pure=False)
    return [builder.extract_value(results, place) for place in range(count)]


def _updated(builder: Any, patch: Any, paths: list[list[int]], text: str, constraints: str, *values: Any) -> Any:
    """PTX whose first operands are these sums of a patch, which it reads and writes."""
    sums = [builder.extract_value(patch, path) for path in paths]
    results = _giving(builder, ir.FloatType(), len(sums), text, [*range(len(sums)), *constraints], *sums, *values)
    for path, result in zip(paths, results, strict=True):
        patch = builder.insert_value(patch, result, path)
    return patch


def _paths(first_row: int, tiles: Sequence[int]) -> list[list[int]]:
    """The sums of 16 rows, in the order in which the instructions take them."""
    return [[first_row + half, tile, place] for tile, half, place in product(tiles, range(2), range(2))]


@intrinsic
def copy_async(_: Any, targets: Any, sources: Any, sizes: Any) -> Any:
    """Start copies of 16 bytes to shared memory. Each reads only its size, and fills the rest with zeros."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        for place in range(len(targets)):
            target, source = (builder.extract_value(bundle, place) for bundle in values[:2])
            size = builder.trunc(builder.extract_value(values[2], place % len(sizes)), WORD)
            text = "cp.async.cg.shared.global [$0], [$1], 16, $2;"
            ptx_statement(builder, text, "r,l,r", shared_word(builder, target), source, size)
        return context.get_dummy_value()

    return types.void(targets, sources, sizes), emit


def copy_waiter(pending: int, for_groups: bool) -> Any:
    """`wait()` leaves at most so many of this thread's commits on their way. Warpgroups' products need a fence too."""
    return statement(f"cp.async.wait_group {pending};" + " fence.proxy.async.shared::cta;" * for_groups)


def fragment_loader(transposed: bool) -> Any:
    """`load(offsets)` gives a fragment for each. Lane 8q + r points at row r of quarter q in shared memory."""
    text = f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * transposed}.shared.b16 {_registers(0, 4)}, [$4];"

    @intrinsic
    def load(_: Any, offsets: Any) -> Any:
        result = types.UniTuple(_FRAGMENT, len(offsets))

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            rows = [shared_word(builder, offset) for offset in cgutils.unpack_tuple(builder, values[0])]
            loaded = [context.make_tuple(builder, _FRAGMENT, _giving(builder, WORD, 4, text, "r", row)) for row in rows]
            return context.make_tuple(builder, result, loaded)

        return result(offsets), emit

    return load


def fragment_packer(dtype: DType) -> Any:
    """`pack(patch)` rounds it to a left operand: for each 16 columns, a fragment for each 16 rows."""
    text = f"cvt.rn.{dtype.name}x2.f32 $0, $2, $1;"

    @intrinsic
    def pack(_: Any, patch: Any) -> Any:
        steps, bands = len(patch.dtype) // 2, len(patch) // 2
        result = types.UniTuple(types.UniTuple(_FRAGMENT, bands), steps)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            packed = context.get_constant_undef(result)
            for step, band, word in product(range(steps), range(bands), range(4)):
                pair = builder.extract_value(values[0], [2 * band + word % 2, 2 * step + word // 2])
                rounded = inline_ptx(builder, WORD, text, "=r,f,f", *cgutils.unpack_tuple(builder, pair))
                packed = builder.insert_value(packed, rounded, [step, band, word])
            return packed

        return result(patch), emit

    return pack


def warp_product(dtype: DType) -> Any:
    """`multiply(patch, lefts, rights)` adds the product of each left fragment with each right one."""
    sums = _registers(0, 4)
    name = f"mma.sync.aligned.m16n8k16.row.col.f32.{dtype.name}.{dtype.name}.f32"
    text = f"{name} {sums}, {_registers(8, 4)}, {_registers(12, 2)}, {sums};"

    @intrinsic
    def multiply(_: Any, patch: Any, lefts: Any, rights: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            totals = values[0]
            for tile, band in product(range(2 * len(rights)), range(len(lefts))):
                left = [builder.extract_value(values[1], [band, word]) for word in range(4)]
                right = [builder.extract_value(values[2], [tile // 2, tile % 2 * 2 + word]) for word in range(2)]
                totals = _updated(builder, totals, _paths(2 * band, [tile]), text, "r" * 6, *left, *right)
            return totals

        return patch(patch, lefts, rights), emit

    return multiply


@intrinsic
def shared_address(_: Any, _offset: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.zext(shared_word(builder, values[0]), LONG)


def group_product(dtype: DType, left_transposed: bool, right_transposed: bool) -> Any:
    """`multiply(patch, lefts, rights)` starts a warpgroup's products, for 16 steps of depth each, and commits them.

    Operands are descriptors of tiles in shared memory, or on the left, bundles of one fragment. It needs sm_90a.
    """

    @intrinsic
    def multiply(_: Any, patch: Any, lefts: Any, rights: Any) -> Any:
        paths, in_registers = _paths(0, range(len(patch.dtype))), isinstance(lefts.dtype, types.UniTuple)
        first = 2 * len(paths)
        operands = f"{_registers(first, 4)}, ${first + 4}" if in_registers else f"${first}, ${first + 1}"
        flips = ", ".join(str(int(flip)) for flip in [left_transposed, right_transposed][in_registers:])
        name = f"wgmma.mma_async.sync.aligned.m64n{8 * len(patch.dtype)}k16.f32.{dtype.name}.{dtype.name}"
        text = f"{name} {_registers(0, len(paths))}, {operands}, 1, 1, 1, {flips};"

        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            totals = _updated(builder, values[0], paths, "wgmma.fence.sync.aligned;", "")
            for step in range(len(rights)):
                left, right = (builder.extract_value(bundle, step) for bundle in values[1:])
                own = cgutils.unpack_tuple(builder, builder.extract_value(left, 0)) if in_registers else [left]
                totals = _updated(builder, totals, paths, text, "rrrrl" if in_registers else "ll", *own, right)
            ptx_statement(builder, "wgmma.commit_group.sync.aligned;")
            return totals

        return patch(patch, lefts, rights), emit

    return multiply


def product_waiter(pending: int) -> Any:
    """`wait(patch)` leaves at most so many commits of products running, and gives the patch back."""

    @intrinsic
    def wait(_: Any, patch: Any) -> Any:
        paths, text = _paths(0, range(len(patch.dtype))), f"wgmma.wait_group.sync.aligned {pending};"
        return patch(patch), lambda _, builder, __, values: _updated(builder, values[0], paths, text, "")

    return wait
