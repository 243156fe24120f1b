"""The form of the YAML files. docs/adding-an-op.md explains each field."""

from typing import Any, Literal

from msgspec import UNSET, Struct, field

from opgold.spec.caching import cached_property

# One rule's name, mapped to its argument or to a list of them.
Rule = dict[str, Any]

# The shapes of an op's tensors in symbols, with the attributes that go with them.
Template = dict[str, Any]
# A corner's key for the dtypes that it is tried in.
ONLY_IN = "only_in"

ParamType = Literal[
    "tensor", "tensors", "scalar_or_tensor", "index", "scalar", "axis", "axes", "shape", "int", "ints", "float",
    "floats", "bool", "enum", "dtype", "text", "value",
]  # fmt: skip


class Strict(Struct, forbid_unknown_fields=True, kw_only=True):
    """A mistyped key is an error."""


class Param(Strict, dict=True):
    type: ParamType
    default: Any = UNSET
    derive: Rule | None = None
    dtypes: list[str] = []
    among: list[str] = []
    accepts: list[str] = []
    of: str | None = None
    new_axes: int = 0
    as_listed: bool = False
    at_least: float | None = None
    promoted: bool = True
    indexes: str | None = None
    along: str | None = None
    flat: bool = False
    wraps: bool = False
    data: str | None = None
    tries: list[Any] = []
    repeatable: bool = False
    on_request: bool = False
    inert: str | None = None

    @cached_property
    def required(self) -> bool:
        return self.default is UNSET

    @cached_property
    def takes_tensors(self) -> bool:
        return self.type in ("tensor", "tensors", "scalar_or_tensor", "index")


class Output(Strict):
    shape: Rule
    dtype: Rule
    into: str | None = None
    in_place: str | None = None


class Cases(Strict):
    shapes: list[str | Template]
    data: list[str] = []
    dtypes: list[str] = []
    work: Rule | None = None
    grain: int = 1


class Op(Strict, dict=True):
    summary: str
    formula: str
    params: dict[str, Param]
    cases: Cases
    examples: list[dict[str, Any]]
    corners: list[Template] = []
    outputs: dict[str, Output] = {}
    maps: Rule | None = None
    function: str | None = None
    returns: list[str] = field(default_factory=lambda: ["y"])
    works_in: Rule | None = None
    constraints: list[Rule] = []
    data_constraints: list[Rule] = []
    mixes: Rule | None = None
    judge: Rule | None = None
    unchecked_values: str | None = None
    view: Literal["always", "if_possible"] | None = None
    assumes: list[str] = []
    aliases: list[str] = []
    in_place: str | None = None
    # Filled in by the loader.
    name: str = ""
    family: str = ""
    templates: list[Template] = field(default_factory=list)

    @cached_property
    def tensor_params(self) -> list[str]:
        """The names of the parameters that take tensors."""
        return [name for name, param in self.params.items() if param.takes_tensors]

    @property
    def dialect(self) -> str | None:
        return self.family if "." in self.name else None

    @property
    def is_composite(self) -> bool:
        """Whether it is made of core ops, from which its outputs, intervals and kernels follow."""
        return self.dialect is not None

    @property
    def forward(self) -> "Op | None":
        """For a backward op, the one that it is derived from."""
        return None


class Vocabulary(Strict):
    sets: dict[str, list[str]]
    promotion: dict[str, list[str]]
    shapes: dict[str, list[Template]]
