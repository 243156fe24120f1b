"""Give lengths to the letters in a template.

A length is a number, or arithmetic on letters and integer parameters, such as `(N-1)*s+k` or `N//block_size`.
`scheme_size` and `scheme_bytes` are the elements and the bytes in one block of the call's `scheme`.
"""

import ast
import operator
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from string import ascii_uppercase
from typing import Any

from opgold.oracle.cases.recipe import INDEX_WORDS, Place, Slot
from opgold.spec.errors import UsageError
from opgold.spec.quantization import SCHEMES
from opgold.spec.schema import Op, Param, Template

_SYMBOLIC = ("tensor", "tensors", "scalar_or_tensor", "index", "shape", "int", "ints", "value")
_OPERATORS: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda length, part: length // max(part, 1),  # The op itself refuses a part of 0.
    ast.USub: operator.neg,
}
_ARITHMETIC = re.compile(r"[-+*/()\w ]+")
LONG_LETTER = "N"
_MOST_SOLVED = 1 << 20
_Formula = Callable[[dict[str, int]], Any]


def symbols(op: Op, template: Template, letters: str = "A-Z") -> list[str]:
    text = " ".join(str(value) for name, value in template.items() if op.params[name].type in _SYMBOLIC)
    return list(dict.fromkeys(re.findall(rf"\b[{letters}]\b", text)))


def shape_in(op: Op, template: Template, name: str) -> list[Any] | None:
    """A tensor's shape, still in letters. For a list of tensors, it is the first one's."""
    value, kind = template.get(name), op.params[name].type
    value = value[0] if kind == "tensors" and value else value
    value = value["shape"] if kind != "value" and isinstance(value, dict) else value
    return value if kind in ("tensor", "tensors", "scalar_or_tensor") and isinstance(value, list) else None


def letters_in(lengths: list[Any]) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\b[A-Za-z]\b", " ".join(map(str, lengths)))))


def last_letter(op: Op, template: Template, name: str) -> str | None:
    """The letter that sets the length of a tensor's last axis."""
    letters = re.findall(r"\b[A-Z]\b", str((shape_in(op, template, name) or [""])[-1]))
    return LONG_LETTER if LONG_LETTER in letters else next(iter(letters), None)


def substituted(op: Op, template: Template, replacements: Mapping[str, Any]) -> Template:
    """With other letters, or arithmetic, in the place of some letters."""

    def replacement(match: re.Match[str]) -> str:
        text = str(replacements.get(match[0], match[0]))
        return text if text.isalnum() else f"({text})"

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(changed, value))
        return re.sub(r"\b[A-Za-z]\b", replacement, value) if isinstance(value, str) else value

    return {name: changed(value) if op.params[name].type in _SYMBOLIC else value for name, value in template.items()}


def lettered(shapes: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """A user's shapes with a capital for each name, such as `batch`. The first tensor's last name is the long one."""
    names = [re.findall(r"[A-Za-z_]\w*", " ".join(map(str, shape))) for shape in shapes.values()]
    every = list(dict.fromkeys(chain(*names)))
    long = LONG_LETTER if LONG_LETTER in every else next((own[-1] for own in names if own), LONG_LETTER)
    spare = [letter for letter in ascii_uppercase if letter != LONG_LETTER]
    if len(others := [name for name in every if name != long]) > len(spare):
        raise UsageError(f"shapes may name at most {len(ascii_uppercase)} axes, but name {len(every)}")
    letters = {long: LONG_LETTER, **dict(zip(others, spare, strict=False))}
    return {
        tensor: [re.sub(r"[A-Za-z_]\w*", lambda name: letters[name[0]], n) if isinstance(n, str) else n for n in shape]
        for tensor, shape in shapes.items()
    }


def _formula(node: Any) -> _Formula:
    if isinstance(node, ast.BinOp):
        binary, left, right = _OPERATORS[type(node.op)], _formula(node.left), _formula(node.right)
        return lambda extents: binary(left(extents), right(extents))
    if isinstance(node, ast.UnaryOp):
        unary, operand = _OPERATORS[type(node.op)], _formula(node.operand)
        return lambda extents: unary(operand(extents))
    return operator.itemgetter(node.id) if isinstance(node, ast.Name) else lambda _: node.value


@cache
def _parsed(text: str) -> _Formula:
    """It raises KeyError for a name that has no length. Text that is no arithmetic stands for itself."""
    if not _ARITHMETIC.fullmatch(text):
        return lambda _: text
    return _formula(ast.parse(text.strip(), mode="eval").body)


def evaluated(value: Any, extents: dict[str, int], sequence: type = tuple) -> Any:
    if isinstance(value, str):
        try:
            return _parsed(value)(extents)
        except KeyError:
            return value
    if isinstance(value, list):
        # Most items are lone letters.
        return sequence([(type(n) is str and extents.get(n)) or evaluated(n, extents, sequence) for n in value])
    if isinstance(value, dict):
        return {key: evaluated(item, extents, sequence) for key, item in value.items()}
    return value


@lru_cache(4096)
def solved(text: str, letter: str, number: int, others: tuple[tuple[str, int], ...]) -> int | None:
    """The least length of a letter at which arithmetic that grows with it comes to a number."""

    def value(length: int) -> Any:
        return evaluated(text, {**dict(others), letter: length})

    if not isinstance(value(1), int):
        return None
    length = bisect_left(range(_MOST_SOLVED), number, 1, key=value)
    return length if value(length) == number else None


def named_parameters(op: Op, template: Template) -> list[str]:
    """Those on which the template's lengths depend by name."""
    text = " ".join(map(str, template.values())).replace("scheme_", "scheme ")
    words = set(re.findall(r"[a-z]\w+", text))
    return [name for name, param in op.params.items() if name in words and (param.type == "int" or name == "scheme")]


def extents_from(name: str, value: Any, extents: dict[str, int]) -> dict[str, int]:
    """What a parameter's value gives to the lengths that name it. Where it has none, they get 0."""
    if name == "scheme":
        scheme = SCHEMES.get(value)
        return {"scheme_size": scheme.size if scheme else 0, "scheme_bytes": scheme.nbytes if scheme else 0}
    number = evaluated(value, extents)
    return {name: number if isinstance(number, int) else 0}


def _slot(name: str, tensor: Any) -> Slot:
    """From a shape, or from a shape with a dtype or data of its own."""
    if isinstance(tensor, dict):
        return _slot(name, tensor["shape"]).replace(**{key: tensor[key] for key in tensor if key != "shape"})
    return Slot(name, tensor if not tensor or min(tensor) >= 0 else tuple(max(n, 0) for n in tensor))


def _entries(entries: tuple[Any, ...], extents: dict[str, int]) -> Iterator[Any]:
    for entry in entries:
        if isinstance(entry, tuple | dict):
            yield Place.TENSOR
        elif isinstance(entry, str) and ":" in entry:
            yield slice(*(evaluated(end, extents) if end else None for end in entry.split(":")))
        else:
            yield INDEX_WORDS[entry] if isinstance(entry, str) else entry


def attribute(param: Param, value: Any) -> Any:
    """A value from the spec, in the form that a recipe holds."""
    return tuple(value) if isinstance(value, list) and param.type != "value" else value


def instantiate(op: Op, template: Template, extents: dict[str, int]) -> tuple[tuple[Slot, ...], dict[str, Any]]:
    slots: list[Slot] = []
    attrs = {}
    for name, param in op.params.items():
        if name not in template:
            continue
        value, kind = template[name], param.type
        if kind in _SYMBOLIC:
            value = evaluated(value, extents, list if kind == "value" else tuple)
        if kind == "index":
            slots += [_slot(name, entry) for entry in value if isinstance(entry, tuple | dict)]
            attrs[name] = tuple(_entries(value, extents))
        elif not (param.takes_tensors and isinstance(value, (tuple, dict))):
            attrs[name] = attribute(param, value)
        elif kind == "tensors":
            slots += [_slot(name, tensor) for tensor in value]
        else:
            slots.append(_slot(name, value))
    return tuple(slots), attrs
