"""What varies from case to case. A factor is a length, a parameter or the data, and a level is one of its values."""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

from opgold.oracle.cases.claims.claim import TENSOR, Claim
from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.layouts import CONTIGUOUS, LAYOUTS
from opgold.oracle.cases.data.makers import makers
from opgold.oracle.cases.data.patterns import FOR_INTEGERS, PEPPERED, PLANTED, SALTED
from opgold.oracle.cases.plan.geometry import Symbolic
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.templates import attribute, symbols
from opgold.spec.caching import cached_property, once_for_each
from opgold.spec.dtypes import DTYPES, DType, Kind
from opgold.spec.schema import Op

# The partners that a dtype meets at every depth. NumPy and PyTorch agree on these.
PARTNERS = {
    "f16": ["i8", "bool", "f32"], "bf16": ["f32"], "f32": ["f16", "i16", "bool", "f64"], "f64": ["f32", "i64"],
    "i8": ["u8"], "u8": ["i8"], "i16": ["u8"], "i32": ["i8", "i64"], "i64": ["i32", "bool", "f64"], "bool": ["i8"],
    "complex64": ["f32"], "complex128": ["f64", "complex64"],
}  # fmt: skip
SCALARS: dict[Kind, list[complex]] = {
    Kind.BOOL: [True],
    Kind.INTEGER: [3, -7],
    Kind.FLOAT: [3, -0.1],
    Kind.COMPLEX: [-0.1, 1.5 - 2j],
}
# In f16 and in bf16, this rounds towards zero where -0.1 rounds away, or the other way about.
_OTHER_ROUNDING = 0.7
_NOT_FINITE = ("nan", "inf", "neginf", "infs")  # Data that is there only for such values.
# In a tensor that has such data of its own, `peppered` and `salted` take its place.
_PLAIN_DATA = ("normal", "scale", "positive")
# One value throughout would be invalid, or would make a query read poison.
_NEVER_REPEATED = (
    "sequence_offsets", "cache_slots", "state_slots", "query_offsets", "free_slots", "page_tables", "paged_lengths",
    "paged_rows",
)  # fmt: skip
# Whichever of these an op accepts are tried, beside the values that its entry lists.
_USUAL_VALUES: dict[str, list[Any]] = {
    "axis": [0, 1, -1, -2], "axes": [(0,), (-1,), (1, -1)], "int": [2, 5, -2], "float": [-0.75],
}  # fmt: skip
# A template's value for a parameter of these types is tried in the other templates too.
_LENT = ("int", "ints", "float", "floats", "bool", "enum", "dtype", "scalar", "scalar_or_tensor")


AS_WRITTEN = "as in the form"


class Role(Enum):
    FORM = "form"
    LENGTH = "length"
    ALIGNMENT = "alignment"
    PARAMETER = "parameter"
    DTYPE = "dtype of"
    PARTNER = "mixed dtypes"
    DATA = "data"
    INCOMING = "incoming gradient"


# The factors that can make a call invalid, and that a backend may lack.
_OPTIONS = (Role.PARAMETER, Role.DTYPE, Role.PARTNER, Role.INCOMING)


class Given(NamedTuple):
    """A tensor parameter's level."""

    layout: str

    def __str__(self) -> str:
        return self.layout


class Level:
    def __init__(self, role: Role, name: str, value: Any) -> None:
        """`name` is that of the letter or parameter. For a partner, an empty one leaves the tensor to be drawn."""
        self.role, self.name, self.value = role, name, value
        self.is_option = role in _OPTIONS
        self.is_parameter, self.is_length = role is Role.PARAMETER, role is Role.LENGTH
        self.is_strided = type(value) is Given and value.layout != CONTIGUOUS

    @cached_property
    def factor(self) -> str:
        return self.role.value if self.role in (Role.DATA, Role.PARTNER) else f"{self.role.value} {self.name}".strip()

    def __str__(self) -> str:
        return "none" if self.value is None else str(self.value)


def patterns_of(op: Op, dtype: DType, claim: Claim) -> list[str]:
    """Ordinary data, and then the op's patterns. The first two of those still tell on long axes."""
    # `makers` goes first, since it loads the families' own patterns too.
    suiting = (name for name in op.cases.data if dtype.inexact or name in makers() or name in FOR_INTEGERS)
    names = ["normal", *suiting]
    if dtype.inexact and op.cases.data:
        names += [PEPPERED] + [SALTED] * bool({"nan", "specials"} & set(names))
    return [name for name in names if not (claim.finite and name in _NOT_FINITE)]


def incoming_patterns(op: Op, claim: Claim) -> list[str | None]:
    """For a backward op's `grad`. None gives it ordinary data."""
    return [None, "sparse", "positive", *[SALTED] * (not claim.finite)] if op.forward else []


def takes_any_data(recipe: Recipe, slot: Slot) -> bool:
    """Whether it is an operand, though it may have data of its own, as a bias does."""
    param = recipe.op.params[slot.param]
    if param.indexes or recipe.dtype_in(slot) != recipe.dtype:
        return False
    is_operand = DTYPES[recipe.dtype].inexact and param.promoted and not recipe.op.data_constraints
    return is_operand or (slot.data or param.data) in (None, "normal")


def _planting(recipe: Recipe, pattern: str) -> tuple[Recipe, Sequence[int | None]]:
    """The recipe around a special value, and the tensors that can hold it. None stands for the whole recipe."""
    params = recipe.op.params
    if pattern in (PEPPERED, SALTED):
        takes = ((s.data or params[s.param].data) in _PLAIN_DATA and takes_any_data(recipe, s) for s in recipe.slots)
        slots = (s.replace(data=pattern) if is_taken else s for s, is_taken in zip(recipe.slots, takes, strict=True))
        recipe = recipe.refilled(slots=tuple(slots))
    if pattern not in PLANTED or len(recipe.slots) == 1:
        return recipe, [None]
    places = [i for i, s in enumerate(recipe.slots) if not (params[s.param].indexes or params[s.param].data or s.data)]
    return recipe.refilled(data="sparse") if pattern == "neginf" else recipe, places


def _planted(recipe: Recipe, place: int | None, pattern: str) -> Recipe:
    return recipe.refilled(data=pattern) if place is None else recipe.with_slot(place, data=pattern)


def with_data(recipe: Recipe, pattern: str) -> Iterator[Recipe]:
    """A special value is planted in one tensor at a time."""
    recipe, places = _planting(recipe, pattern)
    return (_planted(recipe, place, pattern) for place in places)


def with_drawn_data(recipe: Recipe, pattern: str, draws: Draws) -> Recipe | None:
    """One of those that `with_data` gives."""
    recipe, places = _planting(recipe, pattern)
    return _planted(recipe, draws.pick(places), pattern) if places else None


def _listed_values(op: Op, dtype: DType, name: str) -> list[Any]:
    param = op.params[name]
    if param.type == "bool":
        return [True, False]
    if param.type in ("scalar", "scalar_or_tensor"):
        negative = [-0.75 if dtype.inexact else -2] * bool(param.tries)
        return (param.tries or SCALARS[dtype.kind]) + negative + [_OTHER_ROUNDING] * (dtype.is_half and not param.inert)
    # An optional dtype only casts, so most other kinds wait for `deep`.
    is_cast = param.type == "dtype" and not param.required
    kinds = (dtype.kind, Kind.COMPLEX if dtype == "f32" else None)
    among = [each for each in param.among if not is_cast or DTYPES[each].kind in kinds]
    return [attribute(param, value) for value in among + param.tries] + _USUAL_VALUES.get(param.type, [])


@once_for_each
def lent_values(op: Op) -> dict[str, list[Any]]:
    """Those that templates give each optional parameter."""
    return {name: list(_lent_values(op, name)) for name in op.params}


def _lent_values(op: Op, name: str) -> Iterator[Any]:
    param = op.params[name]
    for template in op.templates if param.type in _LENT and not param.required else ():
        value = template.get(name)
        if value is not None and not (param.takes_tensors and isinstance(value, list | dict)):
            yield Symbolic(value) if symbols(op, {name: value}, "A-Za-z") else attribute(param, value)


def values_of(op: Op, dtype: DType, claim: Claim, name: str) -> list[Any]:
    """A parameter's levels. None leaves it out."""
    param, claimed = op.params[name], claim.values_of(op, name)
    every = (name for name in (CONTIGUOUS, *LAYOUTS) if name != "broadcast" or param.data not in _NEVER_REPEATED)
    layouts = [Given(layout) for layout in claim.layouts or every] if param.takes_tensors else []
    if claimed is not None:
        return [each for value in claimed for each in (layouts if value == TENSOR else [value])]
    values = [*_listed_values(op, dtype, name), *lent_values(op)[name]]
    default = attribute(param, param.default)
    values = layouts + [value for value in values if param.required or value != default]
    values += [AS_WRITTEN] * (param.type in _USUAL_VALUES and any(name in template for template in op.templates))
    return list({repr(value): value for value in [None] * (bool(values) and not param.required) + values}.values())
