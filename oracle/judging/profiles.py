"""The three built-in profiles, and profile files."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from opgold.reference.arithmetic.functions import FUNCTIONS
from opgold.reference.arithmetic.model import Profile
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError, unknown
from opgold.spec.registry import all_names, find_op
from opgold.spec.schema import Op, Strict
from opgold.spec.vocabulary import expand
from opgold.spec.yamlfile import read_yaml

FORMAT = 1

# From the tightest to the loosest.
BUILT_IN = {
    "strict": Profile(flush=False, overflow=False, absolute_tails=False, ulps={"div": 0.5, "sqrt": 0.5}),
    "standard": Profile(),
    "relaxed": Profile(compute="io", tf32=True),
}
_WORDS = {"nan_in_max": ("propagate", "ignore", "either"), "masked_row": ("zero", "nan", "either")}


class _Changes(Strict):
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


class _File(_Changes):
    format: int = FORMAT
    base: str = "standard"
    ops: dict[str, _Changes] = {}  # noqa: RUF012


@dataclass(frozen=True)
class Profiles:
    """A profile for all ops, with exceptions for some."""

    name: str
    default: Profile
    by_op: dict[str, Profile] = field(default_factory=dict)

    def of(self, op: Op) -> Profile:
        return self.by_op.get(op.name, self.default)

    def looser(self) -> list[str]:
        """The built-in profiles that may accept what this one refuses."""
        names = list(BUILT_IN)
        return names[names.index(self.name) + 1 :] if self.name in names else names[1:]


def _word(what: str, word: str, known: Any) -> str:
    if word.lower() not in known:
        raise UsageError(unknown(what, word, known))
    return word.lower()


def _changed(profile: Profile, changes: _Changes) -> Profile:
    given = {name: value for name in _Changes.__struct_fields__ if (value := getattr(changes, name)) is not None}
    for name in {"compute", "accumulate"} & set(given):
        word = given[name].lower()
        given[name] = word if word in ("auto", "io") else _word(name, dtype_of(word).name, expand(["floats"]))
    for name in set(_WORDS) & set(given):
        given[name] = _word(name, given[name], _WORDS[name])
    ulps = dict(profile.ulps)
    for function, limit in given.get("ulps", {}).items():
        if not 0.5 <= limit < float("inf"):
            raise UsageError(f"ulps of {function} must be finite and at least 0.5, but is {limit}")
        ulps[_word("function", function, ["div", *FUNCTIONS])] = limit
    return replace(profile, **{**given, "ulps": ulps})


def load_profile(name_or_path: str | PathLike[str]) -> Profiles:
    name = str(name_or_path)
    if name.lower() in BUILT_IN:
        return Profiles(name.lower(), BUILT_IN[name.lower()])
    path = Path(name)
    if not path.suffix and not path.exists():
        raise UsageError(unknown("profile", name, BUILT_IN))
    file = read_yaml(path, _File, FORMAT)
    try:
        default = _changed(BUILT_IN[_word("base", file.base, BUILT_IN)], file)
        by_op = {find_op(_word("op", op, all_names())).name: _changed(default, own) for op, own in file.ops.items()}
    except UsageError as error:
        raise UsageError(f"cannot use {path}: {error}") from None
    return Profiles(name, default, by_op)
