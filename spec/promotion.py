"""The dtype in which mixed operands meet. It follows `torch.result_type`."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from opgold.spec.dtypes import BOOL, COMPLEX64, COMPLEX128, DTYPES, F32, F64, I64, DType, Kind, dtype_of
from opgold.spec.vocabulary import vocabulary

WEAK = {bool: BOOL, int: I64, float: F32, complex: COMPLEX64}


class PromotionError(TypeError):
    """Two dtypes have no common type."""


@cache
def _reachable(name: str) -> frozenset[str]:
    return frozenset({name}).union(*map(_reachable, vocabulary().promotion.get(name, [])))


@cache
def join(a: DType, b: DType) -> DType:
    """The least type that both promote to."""
    common = _reachable(a.name) & _reachable(b.name)
    least = [name for name in common if _reachable(name) == common]
    # u16, u32 and u64 reach only the floats, and two integers never meet in a float.
    if not least or (DTYPES[least[0]].inexact and not (a.inexact or b.inexact)):
        raise PromotionError(f"{a} and {b} have no common dtype")
    return DTYPES[least[0]]


def _overrule(strong: DType, weak: DType) -> DType:
    """A weaker operand matters only when it is of a higher kind."""
    if weak.kind <= strong.kind:
        return strong
    if strong.kind is Kind.FLOAT:
        return COMPLEX128 if strong is F64 else COMPLEX64
    return weak


def promote(operands: Iterable[Any]) -> DType:
    """Tensors with axes outrank rank-0 tensors, which outrank Python scalars."""
    tiers: list[DType | None] = [None, None, None]
    for operand in operands:
        if weak := WEAK.get(type(operand)):
            tier, dtype = 0, weak
        else:
            tier, dtype = 2 if operand.shape else 1, dtype_of(operand.dtype)
        so_far = tiers[tier]
        tiers[tier] = dtype if so_far is None or so_far is dtype else join(so_far, dtype)
    found, *stronger = filter(None, tiers)
    for dtype in stronger:
        found = _overrule(dtype, found)
    return found
