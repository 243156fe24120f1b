"""An op's entry as text."""

from collections.abc import Iterator

from opgold.oracle.backends.loading import implementers
from opgold.spec.registry import find_op
from opgold.spec.rules.table import parts
from opgold.spec.schema import Param, Rule


def _rule(rule: Rule) -> str:
    name, arguments = parts(rule)
    return f"{name}({', '.join(map(str, arguments))})"


def _param(param: Param) -> str:
    text = param.type.replace("_", " ") + (f" of {param.of}" if param.of else "")
    if members := param.dtypes + param.among:
        text += f": {' '.join(members)}"
    return text + (f"; by default {_rule(param.derive)}" if param.derive else "")


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield from ("", title, *(f"  {line}" for line in lines))


def entry_text(name: str) -> str:
    op = find_op(name)
    signature = ", ".join(key if param.required else f"{key}={param.default}" for key, param in op.params.items())
    width = max(map(len, [*op.params, *op.outputs]))
    outputs = [f"{key:<{width}}  shape {_rule(out.shape)}, dtype {_rule(out.dtype)}" for key, out in op.outputs.items()]
    names = [f"{alias} is an alias" for alias in op.aliases] + [f"{op.in_place} works in place"] * bool(op.in_place)
    examples = [", ".join(f"{key}: {value}" for key, value in example.items()) for example in op.examples]
    lines = [
        f"{op.name}({signature})  [{op.family}]",
        f"  {op.summary}",
        f"  {op.formula}",
        *_section("Parameters", [f"{key:<{width}}  {_param(param)}" for key, param in op.params.items()]),
        *_section("Outputs", outputs),
        *_section("Constraints", [_rule(rule) for rule in op.constraints + op.data_constraints]),
        *_section("Assumes", op.assumes),
        *_section("Examples, in f32 unless they say otherwise", examples),
        *_section("Other names", names),
        *_section("Backends", [" ".join(implementers(name))]),
    ]
    return "\n".join(lines)
