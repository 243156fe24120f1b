"""Bundles: nested tuples of numbers. Work on them is unrolled as it is compiled, so they stay in registers."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _is_bundle(kind: Any) -> bool:
    return isinstance(kind, types.BaseTuple)


def _extent(kinds: Any) -> int:
    return max((len(kind) for kind in kinds if _is_bundle(kind)), default=0)


def _kinds_at(kinds: Any, place: int) -> tuple[Any, ...]:
    return tuple(kind[place % len(kind)] if _is_bundle(kind) else kind for kind in kinds)


def _result_type(typing: Any, function: Any, kinds: Any) -> Any:
    if count := _extent(kinds):
        return types.UniTuple(_result_type(typing, function, _kinds_at(kinds, 0)), count)
    return types.unliteral(function.get_call_type(typing, tuple(map(types.unliteral, kinds)), {}).return_type)


def _emit_each(context: Any, builder: Any, function: Any, kinds: Any, values: Any) -> Any:
    if count := _extent(kinds):
        results = []
        for place in range(count):
            own = [
                builder.extract_value(value, place % len(kind)) if _is_bundle(kind) else value
                for kind, value in zip(kinds, values, strict=True)
            ]
            results.append(_emit_each(context, builder, function, _kinds_at(kinds, place), own))
        return context.make_tuple(builder, _result_type(context.typing_context, function, kinds), results)
    signature = function.get_call_type(context.typing_context, tuple(map(types.unliteral, kinds)), {})
    last = len(signature.args) - 1
    if isinstance(signature.args[last], types.StarArgTuple | types.StarArgUniTuple):
        rest = signature.args[last]
        kinds, values = (*kinds[:last], rest), (*values[:last], context.make_tuple(builder, rest, values[last:]))
    arguments = [context.cast(builder, *each) for each in zip(values, kinds, signature.args, strict=True)]
    return context.get_function(function, signature)(builder, arguments)


@intrinsic
def each(typing: Any, function: Any, *operands: Any) -> Any:
    """Apply a scalar function. Operands line up from their outermost axis; a number or an axis of one repeats."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        own = [builder.extract_value(values[1], place) for place in range(len(operands))]
        return _emit_each(context, builder, function, operands, own)

    return _result_type(typing, function, operands)(function, types.StarArgTuple.from_types(operands)), emit


@intrinsic
def fold(_: Any, function: Any, bundle: Any) -> Any:
    """Fold the outermost axis away, in pairs."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        items = [builder.extract_value(values[1], place) for place in range(len(bundle))]
        while len(items) > 1:
            items = [*items[2:], _emit_each(context, builder, function, [bundle.dtype] * 2, items[:2])]
        return items[0]

    return bundle.dtype(function, bundle), emit


@intrinsic
def transposed(_: Any, bundle: Any) -> Any:
    rows, columns = len(bundle), len(bundle.dtype)
    result = types.UniTuple(types.UniTuple(bundle.dtype.dtype, rows), columns)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        lines = [[builder.extract_value(values[0], [i, j]) for i in range(rows)] for j in range(columns)]
        return context.make_tuple(builder, result, [context.make_tuple(builder, result.dtype, line) for line in lines])

    return result(bundle), emit


@intrinsic
def flattened(_: Any, bundle: Any) -> Any:
    """The two outermost axes as one."""
    rows, columns = len(bundle), len(bundle.dtype)
    result = types.UniTuple(bundle.dtype.dtype, rows * columns)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        items = [builder.extract_value(values[0], [i, j]) for i in range(rows) for j in range(columns)]
        return context.make_tuple(builder, result, items)

    return result(bundle), emit
