"""Read a case id back into its recipe."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from opgold.oracle.cases.data.layouts import NAMED_LAYOUTS, OVERLAPS
from opgold.oracle.cases.data.makers import INVALIDS, makers
from opgold.oracle.cases.data.patterns import PATTERNS
from opgold.oracle.cases.recipe import INDEX_WORDS, TIMES, Recipe, Slot, seed_key, unnamed_params, work
from opgold.spec.dtypes import DTYPES, dtype_of
from opgold.spec.errors import UsageError, unknown
from opgold.spec.registry import find_op
from opgold.spec.schema import Op, Param

MAX_ELEMENTS = 1 << 28


def _parse_item(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    if text in INDEX_WORDS:
        return INDEX_WORDS[text]
    if "_" in text:
        return slice(*(int(end) if end else None for end in text.split("_", 2)))
    return int(text) if text.lstrip("-").isdigit() else complex(text) if text.endswith("j") else float(text)


def _parse_value(param: Param, text: str) -> Any:
    if param.type in ("axes", "shape", "ints", "floats", "index"):
        return tuple(_parse_item(item) for item in text.split(":") if item)
    if param.type == "value":
        return json.loads(unquote(text))
    return unquote(text) if param.type in ("enum", "dtype", "text") else _parse_item(text)


def _parse_slots(op: Op, text: str, attrs: dict[str, Any]) -> Iterator[Slot]:
    unnamed = unnamed_params(op, attrs)
    for item in text.split(",") if text != "none" else ():
        name, _, rest = item.rpartition("=")
        name = name or (unnamed[0] if op.params[unnamed[0]].type == "tensors" else unnamed.pop(0))
        shape, *extras = rest.split(":")
        slot = Slot(name, () if shape == "0d" else tuple(int(n) for n in shape.split("x")))
        for extra in extras:
            fields = {**dict.fromkeys(NAMED_LAYOUTS + OVERLAPS, "layout"), **dict.fromkeys(DTYPES, "dtype")}
            least, between, most = extra.partition("..")
            changes: dict[str, Any] = {fields.get(extra) or "data": extra}
            if extra.startswith(TIMES):
                changes = {"repeats": int(extra.removeprefix(TIMES))}
            slot = slot.replace(bounds=(int(least), int(most))) if between else slot.replace(**changes)
        if not op.params[name].takes_tensors or min(slot.shape, default=0) < 0 or slot.repeats < 1:
            raise ValueError(item)
        yield slot


def parse_id(case_id: str) -> tuple[Recipe, str]:
    """The recipe, and the hash of the content that it must give."""
    try:
        name, dtype, data, tensors, *options, digest = case_id.strip().split("/")
        op = find_op(name)
        texts = dict(item.split("=") for part in options for item in part.split(","))
        seed, finite = int(texts.pop(seed_key(op), 0)), texts.pop("finite", "") == "true"
        attrs = {key: _parse_value(op.params[key], text) for key, text in texts.items()}
        recipe = Recipe(name, dtype_of(dtype).name, data, tuple(_parse_slots(op, tensors, attrs)), attrs, seed, finite)
    except UsageError:
        raise
    except (ValueError, LookupError, RecursionError):
        raise UsageError(f"{case_id!r} is not a case id, which reads op/dtype/data/shapes[/attributes]/hash") from None
    for pattern in filter(None, (data, *(slot.data for slot in recipe.slots))):
        if pattern not in (*makers(), *PATTERNS, *INVALIDS):
            raise UsageError(unknown("data pattern", pattern, PATTERNS))
    outline = recipe.outline()
    if max(recipe.elements, work(outline) if outline else 0) > MAX_ELEMENTS:
        raise UsageError(f"the case {case_id} has more than {MAX_ELEMENTS:,} elements")
    return recipe, digest
