"""Change the launches of an in-place call, so that they leave its result in the target.

The target overlaps no other argument. A plan that fails is run again in the usual way, so no launch that can fail may
follow a write to the target.
"""

from typing import Any, NamedTuple

from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel

Launches = list[tuple[Kernel, list[Any]]]


class Step(NamedTuple):
    """A use of a skeleton whose launches cannot fail: a map, a copy, which has no function, or `each`."""

    launches: range
    out: Tensor | None = None
    function: Scalar | None = None
    operands: tuple[Any, ...] = ()


def _is_all_of(x: Tensor | None, whole: Tensor) -> bool:
    return (
        x is not None and x.is_contiguous and (x.address, x.size, x.dtype) == (whole.address, whole.size, whole.dtype)
    )


def points_into(word: Any, x: Tensor) -> bool:
    """Whether it is a planned address in the buffer of x."""
    start: Any = x.address
    return type(word) is type(start) and word.split()[0] == start.split()[0]


def _maps_into(device: Device, launches: Launches, steps: list[Step], result: Tensor, target: Tensor) -> bool:
    """A map that comes last can write to the target, if it reads each of its elements only for that one's result."""
    if not steps or steps[-1].launches.stop < len(launches):
        return False
    own, out, function, operands = steps[-1]
    read = [x for x in operands if isinstance(x, Tensor) and points_into(x.address, target)]
    if not (out and function and _is_all_of(out, result) and all(_is_all_of(x, target) for x in read)):
        return False
    del launches[own.start :]
    device.map_into(out._replace(address=target.address), function, operands)
    return True


def _updates(launches: Launches, steps: list[Step], result: Tensor, target: Tensor) -> bool:
    """A kernel that copies the target, and from then on works only on the copy, can work on the target itself."""
    copies = (step for step in steps if _is_all_of(step.out, result) and not step.function)
    if not (copy := next((step for step in copies if _is_all_of(step.operands[0], target)), None)):
        return False
    later = range(copy.launches.stop, len(launches))
    if not set(later) <= {launch for step in steps for launch in step.launches}:
        return False
    for some, x in ((launches[: copy.launches.start], result), (launches[later.start :], target)):
        if any(points_into(word, x) for _, words in some for word in words):
            return False
    shift = target.address - result.address
    launches[copy.launches.start :] = [
        (kernel, [word + shift if points_into(word, result) else word for word in words])
        for kernel, words in launches[later.start :]
    ]
    return True


def spares_result(device: Device, launches: Launches, steps: list[Step], result: Tensor, target: Tensor) -> bool:
    """Say whether the launches now do without the result's buffer. If not, they end in a copy of it.

    The device records to `launches`. Both tensors are contiguous, and the result fills a buffer of its own.
    """
    if _maps_into(device, launches, steps, result, target) or _updates(launches, steps, result, target):
        return True
    device.copy_into(target, result)
    return False
