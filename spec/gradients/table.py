"""The table of gradient rules, and of the ops that have no gradient."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.schema import Op

F = TypeVar("F", bound=Callable[..., Any])
# It names what it needs: forward parameters, saved tensors, `grad` or `grads`, `outputs`, `core`, `call`, `get`,
# and `handed`, which gives a saved tensor only if the caller did.
Formula = Callable[..., Any]
Template = dict[str, Any]

NOT_WRITTEN = "nobody has written its rule yet"
TAKES_NO_FLOAT, GIVES_NO_FLOAT = "it takes no real floating-point tensor", "it gives no floating-point tensor"


class Ties(NamedTuple):
    """For an op that picks elements. Among equal ones a gradient may be split in any way that adds up."""

    among: tuple[str, ...] = ("x",)
    # The axes of the first of those along which elements compete, if the op's `mixes` rule does not say.
    axes: Callable[[Call], Shape] | None = None


@dataclass(frozen=True)
class GradientRule:
    formula: Formula
    saves: Mapping[str, Formula | None]  # None stands for the forward op's output of that name, or its first.
    constants: Sequence[str]  # The float tensors that get no gradient.
    ties: Ties | None
    data: Sequence[str]  # Patterns that its cases have besides those of the forward op.
    makers: Mapping[str, str]  # By parameter: the data that takes the place of the forward op's.
    corners: Sequence[Template]  # Besides those of the forward op.
    work: Callable[[Call], int]  # The size of its largest term, where that may pass the forward op's work.

    @property
    def text(self) -> str:
        return " ".join((self.formula.__doc__ or "").split())

    @property
    def takes_list(self) -> bool:
        return "grads" in names_of(self.formula)


_RULES: dict[str, GradientRule] = {}
_REASONS: dict[str, str] = {}


@cache
def names_of(formula: Formula) -> list[str]:
    return list(inspect.signature(formula).parameters)


def rule(
    *names: str,
    saves: Mapping[str, Formula | None] | None = None,
    constants: Sequence[str] = (),
    ties: Ties | None = None,
    data: Sequence[str] = (),
    makers: Mapping[str, str] | None = None,
    corners: Callable[[str], Sequence[Template]] = lambda _: (),
    work: Callable[[Call], int] = lambda _: 0,
) -> Callable[[F], F]:
    """For the ops of these names, or else of the function's. Its docstring is the formula that `opgold show` prints."""

    def register(formula: F) -> F:
        outputs: dict[str, Formula | None] = {name: None for name in ("y", "indices") if name in names_of(formula)}
        for name in names or [formula.__name__.rstrip("_")]:
            if name in _RULES or name in _REASONS:
                raise ValueError(f"{name} has two gradient rules")
            _RULES[name] = GradientRule(
                formula, {**outputs, **(saves or {})}, constants, ties, data, makers or {}, corners(name), work
            )
        return formula

    return register


def no_gradient(reason: str, *names: str) -> None:
    _REASONS.update(dict.fromkeys(names, reason))


@cache
def _load(family: str) -> None:
    if find_spec(module := f"opgold.spec.gradients.rules.{family}"):
        import_module(module)


def rule_of(op: Op) -> GradientRule | None:
    """A composite has none, since it is differentiated through its parts."""
    if op.is_composite:
        return None
    _load(op.family)
    return _RULES.get(op.name)


def is_real_float(dtype: Any) -> bool:
    return dtype_of(dtype).name in ("f16", "bf16", "f32", "f64")


def why_no_gradient(op: Op) -> str | None:
    """None for an op that has a backward op."""
    if rule_of(op):
        return None
    if op.name in _REASONS and op.family != "fused":  # A user's program may have any name.
        return _REASONS[op.name]
    if op.forward:
        return "it is a backward op, and second derivatives are not covered"
    if not any(is_real_float(name) for param in op.params.values() for name in param.dtypes):
        return TAKES_NO_FLOAT
    if op.is_composite:
        return None if any(map(is_real_float, op.cases.dtypes)) else TAKES_NO_FLOAT
    fixed = [output.dtype.get("fixed") for output in op.outputs.values()]
    return GIVES_NO_FLOAT if all(n and not is_real_float(n) for n in fixed) else NOT_WRITTEN
