"""What scalar functions are made of. A Python literal would promote f32 arithmetic to f64, so constants are typed."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

# Division by zero follows IEEE, and does not raise.
scalar: Callable[[Callable[..., Any]], Callable[..., Any]] = register_jitable(error_model="numpy", forceinline=True)


def _instruction(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    return result(*arguments), lambda context, builder, _, values: emit(context, builder, *values)


@intrinsic
def like(_: Any, x: Any, number: Any) -> Any:
    """The number in x's type."""
    return _instruction(x, (x, number), lambda context, builder, _, value: context.cast(builder, value, number, x))


@intrinsic
def by_width(_: Any, x: Any, for_32: Any, for_64: Any) -> Any:
    """One of two values, as x has 32 or 64 bits."""
    place = x.bitwidth == 64
    return _instruction((for_32, for_64)[place], (x, for_32, for_64), lambda _, __, *values: values[1 + place])


@intrinsic
def select(_: Any, condition: Any, a: Any, b: Any) -> Any:
    """A choice without a branch, in a's type."""
    return _instruction(a, (types.boolean, a, a), lambda _, builder, *values: builder.select(*values))


def _multiply_add(instruction: str, a: Any) -> Any:
    def emit(_: Any, builder: Any, *values: Any) -> Any:
        kind = values[0].type
        name = f"llvm.{instruction}.f{a.bitwidth}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name), values
        )

    return _instruction(a, (a, a, a), emit)


@intrinsic
def mostly(_: Any, condition: Any) -> Any:
    """A condition that seldom fails. It stays a branch, so that what follows need not wait for it."""

    def emit(_: Any, builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(value.type, [value.type] * 2)
        expect = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
        return builder.call(expect, [value, cgutils.true_bit])

    return _instruction(types.boolean, (condition,), emit)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c in a's type, fused where the hardware can."""
    return _multiply_add("fmuladd", a)


@intrinsic
def exact_fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """The same, rounded once on any hardware."""
    return _multiply_add("fma", a)


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a·b for floats. A loop's sum of them may go in any order, and so vectorises."""

    def emit(_: Any, builder: Any, own: Any, *factors: Any) -> Any:
        return builder.fadd(own, builder.fmul(*factors, flags=["contract"]), flags=["reassoc", "contract"])

    return _instruction(total, (total, total, total), emit)


@intrinsic
def to_bits(_: Any, x: Any) -> Any:
    """A float's bits, as a signed integer of its width."""
    bits = getattr(types, f"int{x.bitwidth}")
    return _instruction(bits, (x,), lambda _, builder, value: builder.bitcast(value, ir.IntType(x.bitwidth)))


@intrinsic
def from_bits(_: Any, x: Any, bits: Any) -> Any:
    """The float of x's type that has the low bits of an integer."""
    arguments = (x, getattr(types, f"int{x.bitwidth}"))
    return _instruction(x, arguments, lambda _, builder, own, value: builder.bitcast(value, own.type))


@intrinsic
def unravel(_: Any, item: Any, grid: Any) -> Any:
    """The position of an item in a row-major grid. A grid is a tuple of extents, or one extent."""

    def emit(context: Any, builder: Any, rest: Any, extents: Any) -> Any:
        if not isinstance(grid, types.BaseTuple):
            return rest
        position = []
        for extent in cgutils.unpack_tuple(builder, extents)[:0:-1]:
            position.append(builder.urem(rest, extent))
            rest = builder.udiv(rest, extent)
        return context.make_tuple(builder, grid, [rest, *position[::-1]])

    return _instruction(grid, (types.int64, grid), emit)


@intrinsic(prefer_literal=True)
def on_stack(_: Any, example: Any, count: Any) -> Any:
    """A pointer to a fixed number of values of the example's type."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        element = context.get_value_type(example)
        array = cgutils.alloca_once(builder, ir.ArrayType(element, count.literal_value))
        array.align = 64
        return builder.bitcast(array, element.as_pointer())

    return types.CPointer(example)(example, count), emit


def _from_c_library(name: str, builder: Any, *values: Any) -> Any:
    """On a GPU it is libdevice's. numba has no one spelling that compiles for both."""
    kind = values[0].type
    symbol = "__nv_" * builder.module.triple.startswith("nvptx") + name + "f" * isinstance(kind, ir.FloatType)
    signature = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, symbol), values)


@intrinsic
def fmod(_: Any, a: Any, b: Any) -> Any:
    return _instruction(a, (a, a), lambda _, builder, *values: _from_c_library("fmod", builder, *values))


@intrinsic
def trunc(_: Any, x: Any) -> Any:
    return _instruction(x, (x,), lambda _, builder, value: _from_c_library("trunc", builder, value))


@intrinsic
def rint(_: Any, x: Any) -> Any:
    return _instruction(x, (x,), lambda _, builder, value: _from_c_library("rint", builder, value))


@scalar
def polynomial(x: Any, coefficients: Any) -> Any:
    """Horner's rule, from the highest power down."""
    total = like(x, coefficients[0])
    for i in range(1, len(coefficients)):
        total = fma(total, x, coefficients[i])
    return total


def by_type(name: str, **variants: Callable[..., Any]) -> Callable[..., Any]:
    """One function of several, chosen by its first argument: by its type, such as `float32`, or its kind.

    The kinds are `float`, `complex` and `integer`, and the first variant that fits is taken.
    """

    def function(*_: Any) -> Any:
        raise TypeError(f"{name} runs only in compiled code")

    def choose(*arguments: Any) -> Any:
        kind = arguments[0]
        return next(variant for key, variant in variants.items() if key in (kind.name, type(kind).__name__.lower()))

    function.__name__ = function.__qualname__ = name
    overload(function, strict=False, jit_options={"error_model": "numpy", "forceinline": True})(choose)
    return function
