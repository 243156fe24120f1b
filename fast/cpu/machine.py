"""Instructions that numba does not offer."""

import platform
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic


@cache
def has_feature(name: str) -> bool:
    """Of the CPU that numba compiles for, which the environment may override."""
    chosen = numba.config.CPU_FEATURES
    return f"+{name}" in (get_host_cpu_features() if chosen is None else chosen).split(",")


def converts_f16() -> bool:
    """Elsewhere LLVM calls a library function that is not linked."""
    return has_feature("f16c") or platform.machine() in ("arm64", "aarch64")


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call a C function on a tuple of integers and addresses. It must be given those that it uses."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words = [
            context.cast(builder, builder.extract_value(values[1], i), kind, types.intp)
            for i, kind in enumerate(arguments)
        ]
        function = ir.FunctionType(ir.VoidType(), [word.type for word in words])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), words)
        return context.get_dummy_value()

    return types.void(address, arguments), emit


@intrinsic
def at(_: Any, address: Any, example: Any) -> Any:
    """An address as a pointer to the example's type."""
    pointer = types.CPointer(example)
    return pointer(address, example), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(pointer)
    )


@intrinsic
def uncounted(_: Any, arguments: Any) -> Any:
    """Nested tuples whose arrays have no owner. Otherwise every view of one costs two atomic updates of its count."""

    def disown(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        if not isinstance(kind, types.BaseTuple):
            return value
        items = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [disown(context, builder, *item) for item in items])

    return arguments(arguments), lambda context, builder, _, values: disown(context, builder, arguments, values[0])


def _prefetcher(will_write: bool) -> Any:
    @intrinsic
    def fetch(_: Any, pointer: Any, index: Any) -> Any:
        """Start to fetch a cache line. Any index is harmless."""

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            purpose, keep_close, data = map(ir.IntType(32), (int(will_write), 3, 1))
            line = builder.bitcast(builder.gep(values[0], [values[1]]), cgutils.voidptr_t)
            arguments = [line, purpose, keep_close, data]
            kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
            return context.get_dummy_value()

        return types.void(pointer, types.intp), emit

    return fetch


prefetch, prefetch_to_write = _prefetcher(False), _prefetcher(True)


@intrinsic
def pointers_do_not_overlap(_: Any) -> Any:
    """C's `restrict`, on every pointer argument of the calling function. Those that it only reads may be equal."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        for argument in builder.function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")
        return context.get_dummy_value()

    return types.void(), emit


@intrinsic
def stream_line(_: Any, target: Any, target_index: Any, source: Any, source_index: Any) -> Any:
    """Copy 64 aligned bytes past the cache, which then need not read them first. A `fence` must follow the last."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        line = ir.VectorType(ir.FloatType(), 16).as_pointer()
        to, origin = (builder.bitcast(builder.gep(values[i], [values[i + 1]]), line) for i in (0, 2))
        store = builder.store(builder.load(origin, align=64), to, align=64)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))
        return context.get_dummy_value()

    return types.void(target, types.intp, source, types.intp), emit


@intrinsic
def fence(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return types.void(), emit


@intrinsic
def larger_or_nan(_: Any, a: Any, b: Any) -> Any:
    """Of floats. Either zero will do, which saves instructions."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type] * 2)
        maximum = cgutils.get_or_insert_function(builder.module, kind, f"llvm.maximum.f{a.bitwidth}")
        return builder.call(maximum, values, fastmath=["nsz"])

    return a(a, a), emit


@intrinsic
def f32_of_f16(_: Any, code: Any) -> Any:
    return types.float32(code), lambda _, builder, __, values: builder.fpext(
        builder.bitcast(values[0], ir.HalfType()), ir.FloatType()
    )


@intrinsic
def f16_of_f32(_: Any, x: Any) -> Any:
    return types.uint16(x), lambda _, builder, __, values: builder.bitcast(
        builder.fptrunc(values[0], ir.HalfType()), ir.IntType(16)
    )
