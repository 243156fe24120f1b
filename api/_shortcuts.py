"""Make the function that runs a bound call again on other arrays, and refuses what binding would."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opgold.fast.cpu.launch_plans import plan_of
from opgold.fast.cpu.replaying import Plan, replayer
from opgold.fast.run import open_device, results_on
from opgold.oracle.programs.machines import Resident
from opgold.spec import rules
from opgold.spec.binding import check_data, forward_call
from opgold.spec.call import Call, map_tensors
from opgold.spec.dtypes import Array
from opgold.spec.schema import Rule

Shortcut = Callable[[list[Array]], Any]

MOST_EXTENTS = 16


@dataclass(slots=True)
class _Slot:
    """It stands for one of the arrays, so that a shortcut keeps none alive."""

    position: int


class _Watched(Resident):
    was_read = False

    @property
    def data(self) -> Array:
        self.was_read = True
        return super().data


def _reads_data(call: Call, constraint: Rule) -> bool:
    """Many do so only for some dtypes, as when an integer divisor must not be zero."""
    cpu = open_device("cpu")
    watched = map_tensors(call, lambda x: _Watched(cpu, cpu.upload(x)))
    rules.CONSTRAINTS.apply(constraint, forward_call(watched) if call.op.forward else watched)
    return any(x.was_read for _, x in watched.tensors())


def _filled(held: Any, arrays: list[Array]) -> Any:
    if type(held) is list:
        return [_filled(item, arrays) for item in held]
    return arrays[held.position] if type(held) is _Slot else held


def _on(call: Call, names: list[str], arrays: list[Array]) -> Call:
    return call.on({name: _filled(call[name], arrays) for name in names})


def _unplanned(call_on: Callable[[list[Array]], Call], arrays: list[Array]) -> Any:
    call, cpu = call_on(arrays), open_device("cpu")
    try:
        outputs = [cpu.download(y) for y in results_on(cpu, call)]
    except MemoryError:
        return None
    return outputs[0] if len(outputs) == 1 and not call.returns_list else tuple(outputs)


def _by_extent(ask: Shortcut, plan_for: Callable[..., Shortcut], otherwise: Shortcut) -> Shortcut:
    """The first few values of an extent that the data decides each get a plan of their own."""
    runs: dict[int, Shortcut] = {}

    def run(arrays: list[Array]) -> Any:
        if (answer := ask(arrays.copy())) is None:
            return None
        if (extent := answer.item()) not in runs and len(runs) < MOST_EXTENTS:
            runs[extent] = plan_for([x.view() for x in arrays], extent)  # One array may have been given twice.
        return runs.get(extent, otherwise)(arrays)

    return run


def _checked(call_on: Callable[[list[Array]], Call], run: Shortcut, arrays: list[Array]) -> Any:
    check_data(call_on(arrays))
    return run(arrays)


def _delivered(targets: dict[int, int], run: Shortcut, arrays: list[Array]) -> Any:
    """No target is written before every result is known, so the arrays may overlap in any way."""
    if (result := run(arrays)) is None:
        return None
    outputs = list(result) if type(result) is tuple else [result]
    for output, position in targets.items():
        arrays[position][...] = outputs[output]
        outputs[output] = arrays[position]
    return tuple(outputs) if type(result) is tuple else outputs[0]


def _overwritten(position: int, run: Shortcut, otherwise: Shortcut, arrays: list[Array]) -> Any:
    target = arrays[position]
    for own, x in enumerate(arrays):
        if own != position and np.may_share_memory(x, target):
            return otherwise(arrays)
    return None if run(arrays) is None else target


def shortcut_for(call: Call, arrays: list[Array]) -> Shortcut | None:
    """`arrays` are the caller's, each an object of its own. The shortcut gives None where the usual way must run."""
    slots = {id(x): _Slot(position) for position, x in enumerate(arrays)}
    if not slots.keys() <= {id(x) for _, x in call.tensors()}:
        return None  # Binding read an array as a setting, stacked it with others, or changed its byte order.
    if any(id(call[name]) not in slots for name in call.targets.values()):
        return None
    constraints = [constraint for constraint in call.op.data_constraints if _reads_data(call, constraint)]
    plan, names = plan_of(call, arrays, constraints), list(dict(call.tensors()))
    if (plan is None or plan.asks) and any(id(x) not in slots for _, x in call.tensors()):
        return None  # A result might be a view of the constant that binding made from a list.
    call_on = partial(_on, map_tensors(call, lambda x: slots.get(id(x), x)), names)

    def unchecked(plan: Plan | None, *extents: int) -> Shortcut:
        def plan_for(own: list[Array], extent: int) -> Shortcut:
            return unchecked(plan_of(call_on(own), own, constraints, extents=(*extents, extent)), *extents, extent)

        if plan and plan.asks:
            return _by_extent(replayer(plan), plan_for, unchecked(None))
        return replayer(plan) if plan else partial(_unplanned, call_on)

    def running(plan: Plan | None) -> Shortcut:
        run = unchecked(plan)
        return run if plan and plan.is_guarded else partial(_checked, call_on, run)

    targets = {output: slots[id(call[name])].position for output, name in call.targets.items()}
    if not targets:
        return running(plan)
    buffered = partial(_delivered, targets, running(plan))
    if plan and len(call.outputs) == 1 and not call.returns_list:
        direct = plan_of(call, arrays, constraints, targets[0])
        return partial(_overwritten, targets[0], running(direct), buffered) if direct else buffered
    return buffered
