"""Load and validate the op entries, and find them by name."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path

import msgspec

from opgold.spec import rules
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import UnknownOpError, UsageError, unknown
from opgold.spec.gradients.entry import backward_entry
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.gradients.table import why_no_gradient
from opgold.spec.inheritance import Entry, completed
from opgold.spec.made import MADE, made_op
from opgold.spec.rules.table import Rules, parts
from opgold.spec.schema import ONLY_IN, Op, Param, Rule
from opgold.spec.vocabulary import ROOT, expand, vocabulary
from opgold.spec.yamlfile import read_yaml


@cache
def _misfit(function: Callable[..., object], count: int) -> str | None:
    """Why a rule cannot take the call and so many arguments."""
    try:
        inspect.signature(function).bind(*range(1 + count))
    except TypeError as error:
        return str(error)
    return None


def _is_known(op: Op, word: str) -> bool:
    if word in op.params or word in DTYPES or word in vocabulary().sets:
        return True
    return any(word in param.among for param in op.params.values())


def _rule_faults(op: Op, table: Rules, rule: Rule | None) -> Iterator[str]:
    if rule is None:
        return
    if len(rule) != 1:
        yield f"a rule has exactly one name, but {rule} has {len(rule)}"
        return
    name, arguments = parts(rule)
    if name not in table:
        yield unknown("rule", name, table)
        return
    if misfit := _misfit(table[name], len(arguments)):
        yield f"rule {name}: {misfit}"
    for word in arguments:
        if isinstance(word, str) and not _is_known(op, word):
            yield f"rule {name}: {unknown('name', word, op.params)}"


def _param_faults(op: Op, param: Param) -> Iterator[str]:
    needs = {"axis": "of", "axes": "of", "enum": "among", "dtype": "among"}.get(param.type)
    if needs := "dtypes" if param.takes_tensors else needs:
        yield from () if getattr(param, needs) else [f"a parameter of type {param.type} needs `{needs}`"]
    dtypes = param.dtypes + param.accepts + (param.among if param.type == "dtype" else [])
    yield from (unknown("dtype", name, [*DTYPES, *vocabulary().sets]) for name in dtypes if name not in DTYPES)
    for name in (param.of, param.indexes, param.along):
        if name is not None and name not in op.params:
            yield unknown("parameter", name, op.params)
    yield from _rule_faults(op, rules.DEFAULTS, param.derive)


def _faults(op: Op) -> Iterator[str]:
    for name, param in op.params.items():
        yield from (f"{name}: {fault}" for fault in _param_faults(op, param))
    for output in op.outputs.values():
        yield from _rule_faults(op, rules.SHAPES, output.shape)
        yield from _rule_faults(op, rules.DTYPES, output.dtype)
        yield from (
            unknown("parameter", n, op.params) for n in (output.into, output.in_place) if n and n not in op.params
        )
    if not (op.outputs or op.is_composite):
        yield "it needs `outputs`"
    if op.maps and not op.is_composite:
        yield "only a dialect's op has `maps`"
    if op.outputs and op.is_composite:
        yield "a dialect's op has no `outputs`: they follow from its mapping"
    yield from _rule_faults(op, rules.WORK, op.cases.work)
    for constraint in op.constraints + op.data_constraints:
        yield from _rule_faults(op, rules.CONSTRAINTS, constraint)
    yield from _rule_faults(op, rules.DTYPES, op.works_in)
    yield from _rule_faults(op, rules.MIXES, op.mixes)
    for shapes in op.cases.shapes:
        if isinstance(shapes, str) and shapes not in vocabulary().shapes:
            yield unknown("set of shapes", shapes, vocabulary().shapes)
    for key in [*chain(*op.templates), *(key for key in chain(*op.corners) if key != ONLY_IN)]:
        yield from () if key in op.params else [f"cases: {unknown('parameter', key, op.params)}"]
    outputs = [name.rstrip("[]") for name in op.returns] if op.is_composite else op.outputs
    for example in op.examples:
        keys = [*op.params, *outputs, "as", "raises"]
        yield from (f"examples: {unknown('key', key, keys)}" for key in example if key not in keys)
    if not op.examples:
        yield "it needs a worked example"


def _dialect_entries(path: Path) -> dict[str, Op]:
    """A large dialect is a folder of files."""
    written: dict[str, Entry] = {}
    for file in sorted(path.glob("*.yaml")) or [path]:
        entries = read_yaml(file, dict[str, Entry], most_nodes=None)
        for name in entries.keys() & written.keys():
            raise UsageError(f"cannot read {file}: {name} is defined twice")
        written |= entries
    ops = {}
    for name, entry in completed(written, find_op).items():
        try:
            ops[f"{path.stem}.{name}"] = msgspec.convert(entry, Op, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"cannot read {path}: {name}: {error}") from None
    return ops


def load_family(path: Path) -> dict[str, Op]:
    is_dialect = path.parent == ROOT / "dialects"
    entries = _dialect_entries(path) if is_dialect else read_yaml(path, dict[str, Op], most_nodes=None)
    for name, op in entries.items():
        op.name, op.family = name, path.stem
        op.cases.data = expand(op.cases.data)
        for shapes in op.cases.shapes:
            op.templates += vocabulary().shapes.get(shapes, []) if isinstance(shapes, str) else [shapes]
        for param in op.params.values():
            param.dtypes, param.among, param.accepts = map(expand, (param.dtypes, param.among, param.accepts))
        first = next((param.dtypes for param in op.params.values() if param.takes_tensors), [])
        op.cases.dtypes = expand(op.cases.dtypes) or first
        for fault in _faults(op):
            raise UsageError(f"cannot read {path}: {name}: {fault}")
    return entries


def families() -> list[str]:
    return sorted(path.stem for path in (ROOT / "ops").glob("*.yaml"))


@cache
def dialects() -> list[str]:
    folder = ROOT / "dialects"
    return sorted({path.relative_to(folder).parts[0].removesuffix(".yaml") for path in folder.rglob("*.yaml")})


def _file_of(family: str) -> Path:
    file = ROOT / ("dialects" if family in dialects() else "ops") / f"{family}.yaml"
    return file if file.exists() else file.with_suffix("")


@cache
def names_in(family: str) -> dict[str, Op]:
    """Every callable name of a family or dialect, aliases and in-place names included."""
    ops = load_family(_file_of(family)).values()
    return {name: op for op in ops for name in (op.name, *op.aliases, op.in_place) if name}


@cache
def all_names() -> dict[str, Op]:
    found: dict[str, Op] = {}
    for family in families() + dialects():
        for name, op in names_in(family).items():
            if found.setdefault(name, op) is not op:
                raise UsageError(f"{name} is defined in both {found[name].family} and {family}")
    return found


@cache
def _declared() -> dict[str, str]:
    """Which family has a name. Finding out from the text spares a run of one op from parsing every entry."""
    declares = re.compile(r"\n(?:(\w+):|  (?:in_place|aliases): (.*))")
    lines = (
        (family, "".join(line))
        for family in families()
        for line in declares.findall("\n" + _file_of(family).read_text("utf-8"))
    )
    return {name: family for family, line in lines for name in re.findall(r"\w+", line)}


_MADE_BACKWARD: dict[str, Op] = {}


@contextmanager
def named(op: Op) -> Iterator[None]:
    """Within this block, an op that was made at run time goes by its name."""
    op = op.forward or op
    latest = {op.name: MADE[op.name]} if op.name in MADE else {}
    if op.family == "fused":
        MADE[op.name] = op
    try:
        yield
    finally:
        MADE.pop(op.name, None)
        MADE.update(latest)


def find_op(name: str) -> Op:
    if not MADE:
        return _listed_op(name)
    if not made_op(name) and name.endswith(SUFFIX) and (forward := made_op(name.removesuffix(SUFFIX))):
        if name not in _MADE_BACKWARD or _MADE_BACKWARD[name].forward is not forward:
            _MADE_BACKWARD[name] = backward_entry(forward)
        return _MADE_BACKWARD[name]
    return made_op(name) or _listed_op(name)


@cache
def _gradient_steps() -> dict[str, Op]:
    return {name: op for file in (ROOT / "gradients").glob("*.yaml") for name, op in load_family(file).items()}


@cache
def _backward_of(name: str) -> Op:
    return backward_entry(_listed_op(name))


def why_no_backward(name: str) -> str | None:
    """None for a name that has a backward op."""
    op = find_op(name)
    return f"it works in place; {op.name} does not" if name == op.in_place != op.name else why_no_gradient(op)


def _unlisted_op(name: str) -> Op | None:
    """A backward op, or a step of a gradient rule."""
    if not name.endswith(SUFFIX):
        return _gradient_steps().get(name)
    try:
        forward = _listed_op(stem := name.removesuffix(SUFFIX))
    except UnknownOpError:
        return None
    if reason := why_no_backward(stem):
        raise UnknownOpError(name, "name", f"{name} is no op, since {stem} has no gradient: {reason}")
    return _backward_of(forward.name)


@cache
def _listed_op(name: str) -> Op:
    dialect = name.partition(".")[0]
    family = dialect if dialect in dialects() else _declared().get(name)
    if (op := (names_in(family) if family else {}).get(name) or _unlisted_op(name) or all_names().get(name)) is None:
        raise UnknownOpError(name, "name", unknown("op", name, all_names()))
    return op
