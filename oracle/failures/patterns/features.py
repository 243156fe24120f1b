"""What can be said of a case without its data: its sizes, layouts and attributes, each under a name in words."""

from collections.abc import Iterator
from itertools import permutations
from math import prod

from opgold.oracle.cases.data.layouts import placement
from opgold.oracle.cases.recipe import Recipe, Slot, mixed_length
from opgold.spec.call import UNKNOWN, Call, first_output, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.rules.mixing import mixing_of

RESULT = "the result"
LONGER = " is longer than "
EMPTY = "an input is empty"
OF_LAYOUTS = ("contiguous", "stride", "in memory", "address")  # A fact on a layout has one of these words.
MOST_COMPARED = 8


def main_sizes(recipe: Recipe, call: Call) -> dict[str, int]:
    """Baselines hold these names, and those of `setting_facts`."""
    shapes = [slot.shape for slot in recipe.slots] or [first_output(call)]
    return {
        "the axis" if mixing_of(call).axes else "the last axis": mixed_length(call),
        "the rank": max(map(len, shapes)),
        "the number of elements": max(map(prod, shapes)),
        "the number of rows": abs(prod(first_output(call)[:-1])),
    }


def setting_facts(recipe: Recipe, call: Call) -> set[str]:
    facts = {f"{name} is left at its default" for name in call.op.params if name not in call.chosen}
    for slot in recipe.slots:
        if slot.dtype:
            facts |= {f"{slot.param} is {slot.dtype}", "the dtypes are mixed"}
    for name in call.chosen:
        param, value = call.op.params[name], call.written[name]
        if not param.required:
            facts.add(f"{name} is given")
        if not is_tensor(value) and not isinstance(value, list):
            facts.add(f"{name} is a scalar" if param.takes_tensors else f"{name} is {value}")
    mixing = mixing_of(call)
    if any(axes and axes[0] != len(call.shape(name)) - 1 for name, axes in list(mixing.axes.items())[:1]):
        facts.add("the axis is not the last")
    if mixing.separable and not mixing.axes and len({slot.shape for slot in recipe.slots}) > 1:
        facts.add("an operand is broadcast")
    return facts


def _shapes(recipe: Recipe, call: Call) -> dict[str, Shape]:
    """Of a list of tensors, the first."""
    shapes = {slot.param: call.shape(slot.param) for slot in recipe.slots if call.op.params[slot.param].type != "index"}
    return shapes | ({RESULT: first_output(call)} if call.outputs and UNKNOWN not in first_output(call) else {})


def _axis_name(place: int, tensor: str) -> str:
    return f"the {'last' if place else 'first'} axis of {tensor}" if place >= -1 else f"axis {place} of {tensor}"


def sizes_of(recipe: Recipe, call: Call) -> dict[str, int]:
    """The plainest names come first."""
    sizes, shapes = main_sizes(recipe, call), _shapes(recipe, call)
    if UNKNOWN in first_output(call):
        sizes = {name: size for name, size in sizes.items() if name not in ("the last axis", "the number of rows")}
    for tensor, shape in shapes.items():
        places = [*range(-1, -min(len(shape), 4) - 1, -1), *[0] * bool(shape)]
        sizes |= {_axis_name(place, tensor): shape[place] for place in places}
        sizes |= {f"the size of {tensor}": prod(shape), f"the rank of {tensor}": len(shape)}
    for name, param in call.op.params.items():
        if param.type == "axis" and call[name] is not None and call[name] < len(shape := shapes.get(str(param.of), ())):
            sizes[f"axis {name} of {param.of}"] = shape[call[name]]
    return sizes


def _layout_facts(slot: Slot) -> Iterator[str]:
    """The stride of an axis of length 1 means nothing."""
    all_strides, offset, _ = placement(slot.layout, slot.shape)
    axes = [(length, stride) for length, stride in zip(slot.shape, all_strides, strict=True) if length > 1]
    lengths, strides = [length for length, _ in axes], [stride for _, stride in axes]
    is_contiguous = not prod(slot.shape) or strides == [prod(lengths[axis + 1 :]) for axis in range(len(axes))]
    yield f"is {'not ' * (not is_contiguous)}contiguous"
    facts = {
        "has a last stride other than 1": strides[-1:] not in ([], [1]),
        "has its axes out of order in memory": 0 not in strides and strides != sorted(strides, reverse=True),
        "has gaps in memory": sum((length - 1) * stride for length, stride in axes) >= prod(slot.shape),
        "has a stride of 0": 0 in strides,
        "starts at an unaligned address": offset % 4 != 0,
    }
    yield from (fact for fact, holds in facts.items() if holds and all(slot.shape))


def _attribute_facts(call: Call) -> Iterator[str]:
    for name, param in call.op.params.items():
        value = call.written[name]
        numbers = [n for n in (value if isinstance(value, tuple) else [value]) if type(n) in (int, float)]
        if param.of and call[name] is not None:
            last = len(call.shape(param.of)) + param.new_axes - 1
            yield f"{name} is {'not ' * (call[name] not in (last, (last,)))}the last axis"
        elif param.type in ("int", "ints") and any(number > 1 for number in numbers):
            yield f"{name} is above 1"
        if any(number < 0 for number in numbers):
            yield f"{name} is negative"


def _telling_settings(recipe: Recipe, call: Call) -> list[str]:
    """An axis has several spellings, and a list of numbers follows the rank, so neither's value is a trigger."""
    loose = (name for name, param in call.op.params.items() if param.of or isinstance(call.written[name], tuple))
    facts = setting_facts(recipe, call) - {f"{name} is {call.written[name]}" for name in loose}
    return sorted(facts, key=lambda fact: ("given" not in fact, fact))


def facts_of(recipe: Recipe, call: Call, sizes: dict[str, int]) -> list[str]:
    """The plainest come first."""
    layouts = [(slot.param, fact) for slot in recipe.slots for fact in _layout_facts(slot)]
    facts = [f"{name} {fact}" for name, fact in layouts]
    facts += [f"an input {fact}" for _, fact in layouts if fact != "is contiguous"]
    facts += ["every input is contiguous"] * ("an input is not contiguous" not in facts)
    facts += [*_telling_settings(recipe, call), *_attribute_facts(call)]
    facts += [EMPTY] * any(0 in slot.shape for slot in recipe.slots)
    axes = [name for name in sizes if name.startswith(("the last axis of", "axis -2 of"))][:MOST_COMPARED]
    return facts + [one + LONGER + other for one, other in permutations(axes, 2) if sizes[one] > sizes[other]]
