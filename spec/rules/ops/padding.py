"""Rules of the ops that pad a tensor's ends."""

from collections.abc import Callable

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError
from opgold.spec.rules import constraints, shapes


def pad_pairs(rank: int, pad: Shape) -> list[tuple[int, int, int]]:
    """Each axis that changes, with the amounts before and after it."""
    pairs = enumerate(zip(pad[::2], pad[1::2], strict=True))
    return [(rank - 1 - k, before, after) for k, (before, after) in pairs if before or after]


def _checked_pairs(call: Call, x: str, pad: str) -> list[tuple[int, int, int]]:
    rank, amounts = len(call.shape(x)), call[pad]
    if len(amounts) % 2 or len(amounts) > 2 * rank:
        raise ShapeError(call.name, pad, f"must hold a pair for each of up to {rank} axes, but is {list(amounts)}")
    return pad_pairs(rank, amounts)


@shapes.rule
def ends_padded(call: Call, x: str, pad: str) -> Shape:
    shape = list(call.shape(x))
    for axis, before, after in _checked_pairs(call, x, pad):
        if shape[axis] + before + after < 0:
            rule = f"must not crop more than the {shape[axis]} elements of axis {axis}, but is {list(call[pad])}"
            raise ShapeError(call.name, pad, rule)
        shape[axis] += before + after
    return tuple(shape)


def _require_enough(call: Call, x: str, pad: str, most: Callable[[int, int], int]) -> None:
    """`most` is what one end may gain, given the axis's length before and after cropping."""
    for axis, before, after in _checked_pairs(call, x, pad):
        n = call.shape(x)[axis]
        if max(before, after) > (limit := max(most(n, n + min(before, 0) + min(after, 0)), 0)):
            rule = f"must add at most {limit} at each end of axis {axis}, of length {n}, but is {list(call[pad])}"
            raise ShapeError(call.name, pad, rule)


@constraints.rule
def pads_by_reflecting(call: Call, x: str, pad: str) -> None:
    _require_enough(call, x, pad, lambda n, _: n - 1)


@constraints.rule
def pads_by_replicating(call: Call, x: str, pad: str) -> None:
    _require_enough(call, x, pad, lambda n, _: 2**34 if n else 0)


@constraints.rule
def pads_by_wrapping(call: Call, x: str, pad: str) -> None:
    _require_enough(call, x, pad, lambda _, cropped: cropped)


@constraints.rule
def pads_by_mode(call: Call, x: str, pad: str, mode: str) -> None:
    checks = {"reflect": pads_by_reflecting, "replicate": pads_by_replicating, "circular": pads_by_wrapping}
    if check := checks.get(call[mode]):
        check(call, x, pad)
