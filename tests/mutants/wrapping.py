"""A wrong kernel is a right one with a change to what it reads, to what it writes, or to a setting."""

import numpy as np

from opgold.oracle.backends.invoking import invoke
from opgold.spec.binding import bind
from opgold.spec.call import is_tensor, map_tensors
from opgold.spec.gradients.signature import wanted_inputs


class DormantError(NotImplementedError):
    """The fault changes nothing in this call."""


def outputs_on(backend, call):
    """It leaves the call's own tensors as they were."""
    own = map_tensors(call, np.array) if call.targets else call
    return [np.array(y) for y in invoke(backend, own)]


def rebound(call, changes):
    """It raises an OpError where the fault leaves nothing to compute, such as an index out of range."""
    return bind(call.name, {name: call.written[name] for name in call.chosen} | changes)


def same_bits(before, after):
    return all(x is y or x.tobytes() == y.tobytes() for x, y in zip(before, after, strict=True))


def reading(name, change):
    """`change` gets each tensor of one parameter, and gives what is read in its place."""

    def kernel(run, call):
        given = call.operands(name)
        read = [np.asarray(change(x)) if is_tensor(x) and x.size else x for x in given]
        if same_bits(given, read):
            raise DormantError
        return run(rebound(call, {name: read if isinstance(call[name], list) else read[0]}))

    return kernel


def writing(change):
    """`change` gets each output, and gives what is stored in its place."""

    def kernel(run, call):
        right = run(call)
        stored = [np.asarray(change(y)) if y.size else y for y in right]
        if same_bits(right, stored):
            raise DormantError
        return stored

    return kernel


def only_for(name, faulty):
    """A backward op whose gradient of one parameter has a kernel of its own, which has the fault."""

    def kernel(run, call):
        is_own = [each.param == name for each in wanted_inputs(call)]
        if not any(is_own):
            raise DormantError
        outputs = zip(faulty(run, call), run(call), is_own, strict=True)
        return [wrong if own else right for wrong, right, own in outputs]

    return kernel


def setting(name, change):
    """`change` gets a parameter's value, and gives the one that is used. None stands for the default."""

    def kernel(run, call):
        if name not in call.chosen:
            raise DormantError
        return run(rebound(call, {name: change(call.written[name])}))

    return kernel
