"""Functions that have a quick formula for nearly all arguments, and a slow one for the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple

from opgold.fast.scalar.primitives import by_type, scalar


class Shortcut(NamedTuple):
    applies: Callable[..., Any]
    quick: Callable[..., Any]


_SHORTCUTS: dict[tuple[Callable[..., Any], str], Shortcut] = {}


def with_shortcut(
    general: Callable[..., Any], registers: tuple[str, ...], applies: Callable[..., Any], quick: Callable[..., Any]
) -> Callable[..., Any]:
    """`quick` where the first argument is a float of those types and `applies` holds, and otherwise `general`.

    A vectorised loop would pay for both formulas. So the CPU's map asks for the shortcut, and tests a block at a time.
    Neither `applies` nor `quick` may have a branch or a call.
    """
    either = scalar(lambda *x: quick(*x) if applies(*x) else general(*x))
    other = scalar(lambda *x: general(*x))
    variants = {f"float{name[1:]}": either for name in registers}
    function = by_type(general.__name__, **variants, float=other, complex=other, integer=other)
    _SHORTCUTS.update({(function, name): Shortcut(applies, quick) for name in registers})
    return function


def shortcut_of(function: Callable[..., Any], register: str) -> Shortcut | None:
    return _SHORTCUTS.get((function, register))
