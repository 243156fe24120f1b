"""What kernels ask of a GPU. simulated.py has the same names.

Memory moves in vectors: flat bundles that lie side by side, aligned to their size or to 16 bytes.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.cuda.assembly import (
    LONG,
    WORD,
    global_pointer,
    inline_ptx,
    nvvm_call,
    ptx_statement,
    shared_pointer,
    shared_word,
)
from opgold.fast.cuda.bundles import each, flattened, fold, transposed
from opgold.fast.scalar import arithmetic
from opgold.fast.scalar.primitives import by_type, scalar, unravel
from opgold.spec.dtypes import BF16, F16

__all__ = ["each", "flattened", "fold", "transposed"]

WARP = 32
SIDE = 16  # A block is this many threads squared.
MOST_BLOCKS = 2**31 - 1
# Smaller tensors do not repay a kernel of their own dtype.
VECTORS_FROM = 2048


def _special_register(name: str) -> Any:
    @intrinsic
    def read(_: Any) -> Any:
        return types.int64(), lambda _, builder, *__: builder.zext(
            nvvm_call(builder, f"read.ptx.sreg.{name}", WORD), LONG
        )

    return read


thread_index, block_index, block_count = map(_special_register, ("tid.x", "ctaid.x", "nctaid.x"))


@intrinsic
def barrier(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        nvvm_call(builder, "barrier0", ir.VoidType())
        return context.get_dummy_value()

    return types.void(), emit


def statement(text: str) -> Any:
    """PTX without operands, as a function."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        ptx_statement(builder, text)
        return context.get_dummy_value()

    def typed(_: Any) -> Any:
        return types.void(), emit

    return intrinsic(typed)


# From compute capability 9.0, the blocks of a cluster run at once, and can write to each other's shared memory.
cluster_barrier = statement("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;")
# This one does not wait for earlier writes to land.
relaxed_cluster_barrier = statement("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;")


def _suffix_and_constraint(register: Any) -> tuple[str, str]:
    return {"float32": ("f32", "f"), "float64": ("f64", "d")}.get(register.name, ("u64", "l"))


@intrinsic
def store_in_cluster(_: Any, _rank: Any, _offset: Any, value: Any) -> Any:
    """A real number goes to the shared memory of the cluster's block of this rank."""
    suffix, constraint = _suffix_and_constraint(value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        own, rank = shared_word(builder, values[1]), builder.trunc(values[0], WORD)
        remote = inline_ptx(builder, WORD, "mapa.shared::cluster.u32 $0, $1, $2;", "=r,r,r", own, rank)
        ptx_statement(builder, f"st.shared::cluster.{suffix} [$0], $1;", f"r,{constraint}", remote, values[2])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, value), emit


def _bits(vector: Any) -> int:
    return int(len(vector) * vector.dtype.bitwidth)


def _paths(vector: Any) -> list[list[int]]:
    """Where a vector's real numbers are."""
    parts = [[0], [1]] if isinstance(vector.dtype, types.Complex) else [[]]
    return [[place, *part] for place in range(len(vector)) for part in parts]


def _lanes(context: Any, vector: Any) -> Any:
    real = context.get_value_type(getattr(vector.dtype, "underlying_float", vector.dtype))
    return ir.VectorType(real, len(_paths(vector)))


def _is_in_pairs(vector: Any) -> bool:
    """Through a bit cast, NVVM would move 16-bit elements only four at a time."""
    return vector.dtype.bitwidth == 16 and len(vector) > 2


def _as_words(context: Any, builder: Any, vector: Any, value: Any) -> Any:
    lanes, kind = [builder.extract_value(value, path) for path in _paths(vector)], _lanes(context, vector)
    if _is_in_pairs(vector):
        pairs, kind = zip(lanes[::2], lanes[1::2], strict=True), _words(vector)
        lanes = [inline_ptx(builder, WORD, "mov.b32 $0, {$1, $2};", "=r,h,h", *pair) for pair in pairs]
    packed = ir.Constant(kind, ir.Undefined)
    for place, lane in enumerate(lanes):
        packed = builder.insert_element(packed, lane, WORD(place))
    return builder.bitcast(packed, _words(vector))


def _of_words(context: Any, builder: Any, vector: Any, words: Any) -> Any:
    value = context.get_constant_undef(vector)
    for place, path in enumerate(_paths(vector)):
        if _is_in_pairs(vector):
            pair = builder.extract_element(words, WORD(place // 2))
            lane = builder.trunc(builder.lshr(pair, WORD(place % 2 * 16)), ir.IntType(16))
        else:
            lane = builder.extract_element(builder.bitcast(words, _lanes(context, vector)), WORD(place))
        value = builder.insert_value(value, lane, path)
    return value


def _words(vector: Any) -> Any:
    return ir.VectorType(WORD, _bits(vector) // 32) if _bits(vector) > 32 else ir.IntType(_bits(vector))


def _alignment(vector: Any) -> int:
    return min(_bits(vector) // 8, 16)


def _loader(pointer: Callable[..., Any]) -> Any:
    @intrinsic
    def load(_: Any, addresses: Any, vector: Any) -> Any:
        """From each address, a vector of the same type as this one."""
        result = types.UniTuple(vector, len(addresses))

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            sources = [pointer(builder, at, _words(vector)) for at in cgutils.unpack_tuple(builder, values[0])]
            loaded = [builder.load(source, align=_alignment(vector)) for source in sources]
            return context.make_tuple(builder, result, [_of_words(context, builder, vector, x) for x in loaded])

        return result(addresses, vector), emit

    return load


def _storer(pointer: Callable[..., Any]) -> Any:
    @intrinsic
    def store(_: Any, addresses: Any, vectors: Any, live: Any) -> Any:
        """Each vector to its address, where it is live. One flag may stand for all."""
        vector = vectors.dtype

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            for place in range(len(addresses)):
                words = _as_words(context, builder, vector, builder.extract_value(values[1], place))
                target = pointer(builder, builder.extract_value(values[0], place), words.type)
                with builder.if_then(builder.extract_value(values[2], place % len(live))):
                    builder.store(words, target, align=_alignment(vector))
            return context.get_dummy_value()

        return types.void(addresses, vectors, live), emit

    return store


load, load_shared = _loader(global_pointer), _loader(shared_pointer)
store, store_shared = _storer(global_pointer), _storer(shared_pointer)


@intrinsic
def size_of(_: Any, vector: Any) -> Any:
    """In bytes."""
    return types.int64(vector), lambda *_: LONG(_bits(vector) // 8)


@intrinsic
def shuffled(_: Any, vector: Any, _distance: Any) -> Any:
    """The vector of the thread in this warp whose index differs by this bit."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        count, bit = _bits(vector) // 32, builder.trunc(values[1], WORD)
        words = builder.bitcast(_as_words(context, builder, vector, values[0]), ir.VectorType(WORD, count))
        for place in map(WORD, range(count)):
            own = builder.extract_element(words, place)
            other = inline_ptx(builder, WORD, "shfl.sync.bfly.b32 $0, $1, $2, 31, -1;", "=r,r,r", own, bit, pure=False)
            words = builder.insert_element(words, other, place)
        return _of_words(context, builder, vector, words)

    return vector(vector, types.int64), emit


@intrinsic
def add_atomically(_: Any, _address: Any, value: Any) -> Any:
    suffix, constraint = _suffix_and_constraint(value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        ptx_statement(builder, f"red.global.add.{suffix} [$0], $1;", f"l,{constraint}", *values)
        return context.get_dummy_value()

    return types.void(types.int64, value), emit


@intrinsic
def divided(_: Any, _a: Any, _b: Any) -> Any:
    """`divmod` for counts, without the corrections for signs and zero."""
    pair = types.UniTuple(types.int64, 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        quotient = builder.udiv(*values)
        return context.make_tuple(builder, pair, [quotient, builder.sub(values[0], builder.mul(quotient, values[1]))])

    return pair(types.int64, types.int64), emit


@scalar
def visit(function: Any, item: int, grid: Any, arguments: Any) -> None:
    function(unravel(item, grid), *arguments)


def instruction(name: str, result: Any, *operands: Any) -> Any:
    """A PTX instruction on f32 and 16-bit registers, as a function of a tuple."""
    kinds = (result, *operands)
    text = f"{name} {', '.join(f'${place}' for place in range(len(kinds)))};"
    constraints = "=" + ",".join("f" if kind == types.float32 else "h" for kind in kinds)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        arguments = cgutils.unpack_tuple(builder, values[0])
        return inline_ptx(builder, context.get_value_type(result), text, constraints, *arguments)

    def typed(_: Any, arguments: Any) -> Any:
        return result(arguments), emit

    return intrinsic(typed)


_f32_of_f16 = instruction("cvt.f32.f16", types.float32, types.uint16)
_f16_of_f32 = instruction("cvt.rn.f16.f32", types.uint16, types.float32)
_bf16_of_f32 = instruction("cvt.rn.bf16.f32", types.uint16, types.float32)
_larger_f32 = instruction("max.NaN.f32", types.float32, types.float32, types.float32)

# Conversions to and from f32 that the hardware has.
DECODERS = {F16: scalar(lambda code: _f32_of_f16((code,)))}
ENCODERS = {
    F16: scalar(lambda x: _f16_of_f32((x,))),
    BF16: scalar(lambda x: _bf16_of_f32((x,))),
}
larger = by_type(
    "larger", float32=scalar(lambda a, b: _larger_f32((a, b))), float=arithmetic.maximum, integer=arithmetic.maximum
)
quotient = scalar(lambda a, b: divided(a, b)[0])
