"""An op's entry as text, for the terminal and for the op reference."""

import json
from typing import Any

from opgold._checks import why_unchecked_backward
from opgold.oracle.backends.loading import implementers
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.registry import find_op
from opgold.spec.rules.table import parts
from opgold.spec.schema import Op, Output, Param, Rule
from opgold.spec.spellings import spellings
from opgold.spec.vocabulary import expand

DTYPE_SETS = ("all", "numbers", "reals", "floats", "complexes", "integers", "narrow")


def _rule(rule: Rule) -> str:
    name, arguments = parts(rule)
    return f"{name}({', '.join(map(str, arguments))})"


def _in_sets(members: list[str]) -> list[str]:
    names, left = [], members
    for name in DTYPE_SETS:
        if set(whole := expand([name])) <= set(left):
            names.append("any dtype" if name == "all" else name)
            left = [member for member in left if member not in whole]
    return names + left


def _param(param: Param) -> str:
    text = param.type.replace("_", " ") + (f" of {param.of}" if param.of else "")
    if members := _in_sets(param.dtypes + param.among):
        text += f": {', '.join(members)}"
    notes = [
        ", ".join(param.accepts) and f"no case has {', '.join(param.accepts)}, but it takes them",
        param.at_least is not None and f"at least {param.at_least:g}",
        param.indexes and f"points into {param.indexes}",
        param.derive and f"by default {_rule(param.derive)}",
        param.inert and f"changes no value. {param.inert}",
    ]
    return "; ".join([text, *(note for note in notes if note)])


def _output(output: Output) -> str:
    return f"shape {_rule(output.shape)}, dtype {_rule(output.dtype)}" + f"; written into {output.into}" * bool(
        output.into
    )


def _aligned(rows: dict[str, str]) -> list[str]:
    return [f"{key:<{max(map(len, rows))}}  {text}" for key, text in rows.items()]


def _example(example: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}: {json.dumps(value, ensure_ascii=False)}".replace('"', "") for key, value in example.items()
    )


def signature(op: Op) -> str:
    params = (key if param.required else f"{key}={param.default}" for key, param in op.params.items())
    return f"{op.name}({', '.join(params)})"


def details(op: Op) -> dict[str, list[str]]:
    """The sections that are laid out in columns."""
    dtype = "f32" if "f32" in op.cases.dtypes else op.cases.dtypes[0]
    outputs = {key: _output(output) for key, output in op.outputs.items()}
    sections = {
        "Parameters": _aligned({key: _param(param) for key, param in op.params.items()}),
        "Outputs": [", ".join(op.returns)] if op.is_composite else _aligned(outputs),
        "Maps onto": [_rule(op.maps)] if op.maps else [],
        "Constraints": [_rule(rule) for rule in op.constraints + op.data_constraints],
        f"Examples, in {dtype} unless they say otherwise": list(map(_example, op.examples)),
    }
    return {title: lines for title, lines in sections.items() if lines}


def other_names(op: Op) -> list[str]:
    return [f"{alias} is an alias" for alias in op.aliases] + [f"{op.in_place} works in place"] * bool(op.in_place)


def _other_spellings(op: Op) -> list[str]:
    words = {name: [word for word, own in spellings(op).items() if own == name] for name in op.params}
    return _aligned({name: ", ".join(own) for name, own in words.items() if own})


def indented(sections: dict[str, list[str]]) -> list[str]:
    return [line for title, own in sections.items() if own for line in ("", title, *(f"  {each}" for each in own))]


def gradient_lines(name: str) -> list[str]:
    if reason := why_unchecked_backward(name):
        return [f"none: {reason}"]
    backward = find_op(name + SUFFIX)
    return [signature(backward), backward.formula]


def entry_text(name: str) -> str:
    op = find_op(name)
    more = {"Assumes": op.assumes, "Other names": other_names(op), "Other spellings": _other_spellings(op)}
    more["Gradient"] = [] if op.forward else gradient_lines(op.name)
    more["Backends"] = [" ".join(implementers(name))]
    head = [f"{signature(op)}  [{op.family}]", f"  {op.summary}", f"  {op.formula}"]
    return "\n".join([*head, *indented(details(op) | more)])
