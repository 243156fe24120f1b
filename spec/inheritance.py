"""Fill in what a dialect's entry leaves to another of its entries, or to its core op."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import msgspec

from opgold.spec.rules.table import parts
from opgold.spec.schema import Op, Rule

Entry = dict[str, Any]


def _retyped(params: Entry, dtypes: str) -> Entry:
    """The operands get other dtypes. An index or a mask keeps its own, and a scalar loses the values that it tries."""

    def retyped(param: Entry) -> Entry:
        if param["type"] == "scalar":
            return {key: value for key, value in param.items() if key != "tries"}
        return param | {"dtypes": [dtypes]} if param.get("dtypes") and param.get("promoted", True) else param

    return {name: retyped(param) for name, param in params.items()}


def _over(base: Entry, entry: Entry) -> Entry:
    """The entry's keys replace those of the base. A parameter that is only named, and each key of `cases`, stay."""
    if dtypes := entry.get("over"):
        cases = {key: value for key, value in base["cases"].items() if key != "dtypes"}
        base = base | {"params": _retyped(base["params"], dtypes), "cases": cases, "corners": []}
    named: Entry = entry.get("params") or base["params"]
    params = {name: param or base["params"].get(name) for name, param in named.items()}
    own = {key: value for key, value in entry.items() if key not in ("like", "over", "from")}
    return base | own | {"params": params, "cases": base["cases"] | entry.get("cases", {})}


def _core_entry(op: Op, names: Mapping[str, str], returns: list[str]) -> Entry:
    """A core op under a dialect's names. What mentions a parameter that the dialect lacks is left out."""

    def renamed(rule: Rule | None) -> Rule | None:
        name, arguments = parts(rule) if rule else ("", [])
        lacks = any(word in op.params and word not in names for word in arguments)
        return {name: [names.get(word, word) for word in arguments]} if name and not lacks else None

    def param(name: str) -> Entry:
        fields = msgspec.to_builtins(op.params[name])
        return fields | {key: names.get(fields[key]) for key in ("of", "indexes", "along")}

    def written(key: str, value: Any) -> Any:
        fixed = key in op.outputs and op.outputs[key].dtype.get("fixed")
        return {fixed: value} if fixed and not isinstance(value, dict) else value

    keys = {**names, **dict(zip(op.outputs, returns, strict=False)), "as": "as"}
    shapes = [{names[key]: value for key, value in each.items()} for each in op.templates if set(each) <= set(names)]
    example = next((each for each in op.examples if set(each) <= set(keys)), None)
    return {
        "summary": op.summary,
        "formula": re.sub(r"\w+", lambda word: keys.get(word[0], word[0]), op.formula),
        "params": {own: param(name) for name, own in names.items()},
        "mixes": renamed(op.mixes),
        "cases": {"shapes": shapes, "data": op.cases.data, "work": renamed(op.cases.work), "grain": op.cases.grain},
        "examples": [{keys[key]: written(key, value) for key, value in example.items()}] if example else [],
    }


def completed(entries: Mapping[str, Entry], core_op: Callable[[str], Op]) -> dict[str, Entry]:
    """docs/adding-an-op.md describes `like`, `from` and `over`."""

    @cache
    def whole(name: str) -> Entry:
        entry = entries[name]
        if other := entry.get("like"):
            shared = {"maps": None} if "function" in entry else {"function": whole(other).get("function", other)}
            return _over(whole(other) | shared, entry)
        if source := entry.get("from") or ("summary" not in entry and entry.get("maps")):
            core_name, words = parts(source)
            op = core_op(core_name)
            names = {key: word for key, word in zip(op.params, words, strict=False) if word in entry["params"]}
            return _over(_core_entry(op, names, entry.get("returns", ["y"])), entry)
        return entry

    return {name: whole(name) for name in entries}
