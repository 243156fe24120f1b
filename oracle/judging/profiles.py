"""The built-in profiles, and profile files."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from opgold.reference.arithmetic.functions import FORMULAS, FUNCTIONS
from opgold.reference.arithmetic.model import Profile
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError, unknown
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.made import MAKERS
from opgold.spec.registry import all_names, find_op
from opgold.spec.schema import Op, Strict
from opgold.spec.vocabulary import expand
from opgold.spec.yamlfile import read_yaml

FORMAT = 1
MOST_PARTS = 1024

_LOGARITHMS, _WAVES = ("log", "log2", "log10"), ("sin", "cos", "sinpi")

# The limits of PTX's `approx` instructions, where they are past the standard ones.
_NVIDIA = Profile(
    split_k=16,
    fp8_accumulator=14,
    absolute_error={"log": 3.6e-7, "log2": 2.4e-7, "log10": 1.1e-7} | dict.fromkeys(_WAVES, 6.8e-7),
    relative_error={"tanh": 4.9e-4},
    formulas=("pow", "sigmoid", "tan"),
)
# The limits of WGSL's table of accuracy, likewise.
_WEBGPU = Profile(
    rounding="either",
    flush_f16=True,
    signed_zero=False,
    finite_math=True,
    ulps={"atan": 4096, "atan2": 4096},
    absolute_error=dict.fromkeys(_LOGARITHMS, 4.8e-7)
    | dict.fromkeys(_WAVES, 4.9e-4)
    | {"asin": 6.81e-5, "acos": 6.77e-5, "tanh": 1e-5},
    formulas=FORMULAS,
)
_WEBGPU_IN_F16 = replace(
    _WEBGPU,
    compute="io",
    ulps={},
    absolute_error=dict.fromkeys((*_LOGARITHMS, *_WAVES), 7.9e-3) | {"asin": 3.91e-3, "acos": 3.91e-3, "tanh": 3.91e-3},
)

# In the order in which a failure suggests them.
BUILT_IN = {
    "strict": Profile(
        flush=False, overflow=False, absolute_tails=False, tensor_cores=False, ulps={"div": 0.5, "sqrt": 0.5}
    ),
    "standard": Profile(),
    "nvidia": _NVIDIA,
    "relaxed": Profile(compute="io", tf32=True),
    "webgpu": replace(_WEBGPU, f16=_WEBGPU_IN_F16),
}
_WORDS = {
    "nan_in_max": ("propagate", "ignore", "either"),
    "masked_row": ("zero", "nan", "either"),
    "rounding": ("nearest", "either"),
}
# The keys that give a limit for each function: the least limit, and the functions besides the library's.
_LIMITS = {"ulps": (0.5, ["div"]), "absolute_error": (0, []), "relative_error": (0, [])}


class Changes(Strict, omit_defaults=True):
    compute: str | None = None
    accumulate: str | None = None
    flush: bool | None = None
    overflow: bool | None = None
    absolute_tails: bool | None = None
    tf32: bool | None = None
    ulps: dict[str, float] | None = None
    nan_in_max: str | None = None
    masked_row: str | None = None
    noise: bool | None = None
    subgradients: bool | None = None
    tensor_cores: bool | None = None
    split_k: Annotated[int, Meta(ge=1, le=MOST_PARTS)] | None = None
    fp8_accumulator: Annotated[int, Meta(ge=8, le=24)] | None = None
    flush_f16: bool | None = None
    rounding: str | None = None
    signed_zero: bool | None = None
    finite_math: bool | None = None
    absolute_error: dict[str, float] | None = None
    relative_error: dict[str, float] | None = None
    formulas: list[str] | None = None


class _Section(Changes):
    f16: Changes | None = None


class _File(_Section):
    format: int = FORMAT
    base: str = "standard"
    ops: dict[str, _Section] = {}  # noqa: RUF012


@dataclass(frozen=True)
class Profiles:
    """A profile for all ops, with exceptions for some."""

    name: str
    default: Profile
    by_op: dict[str, Profile] = field(default_factory=dict)

    def of(self, op: Op) -> Profile:
        return self.by_op.get(op.name) or (self.of(op.forward) if op.forward else self.default)


def _op_named(word: str) -> Op:
    if word.removesuffix(SUFFIX) in MAKERS:
        return find_op(word)
    stem = word.lower().removesuffix(SUFFIX)
    return find_op(word.lower() if stem in all_names() else _word("op", word, all_names()))


def _word(what: str, word: str, known: Any) -> str:
    if word.lower() not in known:
        raise UsageError(unknown(what, word, known))
    return word.lower()


def _limits(key: str, given: dict[str, float]) -> dict[str, float]:
    least, others = _LIMITS[key]
    for function, limit in given.items():
        if not least <= limit < float("inf"):
            raise UsageError(f"{key} of {function} must be finite and at least {least}, but is {limit}")
    return {_word("function", function, [*others, *FUNCTIONS]): limit for function, limit in given.items()}


def changed(profile: Profile, changes: Changes) -> Profile:
    """Limits are set function by function. Any other key replaces the profile's value."""
    given = {name: value for name in Changes.__struct_fields__ if (value := getattr(changes, name)) is not None}
    for name in {"compute", "accumulate"} & set(given):
        word = given[name].lower()
        given[name] = word if word in ("auto", "io") else _word(name, dtype_of(word).name, expand(["floats"]))
    for name in set(_WORDS) & set(given):
        given[name] = _word(name, given[name], _WORDS[name])
    for name in set(_LIMITS) & set(given):
        given[name] = {**getattr(profile, name), **_limits(name, given[name])}
    if "formulas" in given:
        given["formulas"] = tuple(sorted({_word("formula", name, FORMULAS) for name in given["formulas"]}))
    return replace(profile, **given, f16=profile.f16 and changed(profile.f16, changes))


def _with_section(profile: Profile, section: _Section) -> Profile:
    profile = changed(profile, section)
    return replace(profile, f16=changed(profile.f16 or profile, section.f16)) if section.f16 else profile


def load_profile(name_or_path: str | PathLike[str]) -> Profiles:
    name = str(name_or_path)
    if name.lower() in BUILT_IN:
        return Profiles(name.lower(), BUILT_IN[name.lower()])
    path = Path(name)
    if not path.suffix and not path.exists():
        raise UsageError(unknown("profile", name, BUILT_IN))
    file = read_yaml(path, _File, FORMAT)
    try:
        default = _with_section(BUILT_IN[_word("base", file.base, BUILT_IN)], file)
        by_op = {_op_named(op).name: _with_section(default, own) for op, own in file.ops.items()}
    except UsageError as error:
        raise UsageError(f"cannot use {path}: {error}") from None
    return Profiles(name, default, by_op)
