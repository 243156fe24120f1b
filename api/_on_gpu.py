"""`evaluate` on `cuda`: arguments that lie on the GPU, and results that stay there."""

import sys
from typing import Any

from opgold.fast.cuda.foreign_tensors import borrowed
from opgold.fast.run import open_device, results_on
from opgold.oracle.programs.instructions import replaced
from opgold.spec.call import Call
from opgold.spec.errors import ArgumentError


def in_place_on_gpu(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with opgold's and other libraries' tensors taken where they lie."""
    if handles := sys.modules.get("opgold._tensor.handle"):
        given = replaced(given, handles.Handle, lambda x: x._view.strided() if x.device == "cuda" else x)
    return borrowed(name, given)


def results_on_gpu(call: Call) -> list[Any]:
    from opgold._tensor.dispatch import owning
    from opgold._tensor.tensor import Tensor
    from opgold.oracle.programs.machines import Resident

    for name in call.targets.values():
        raise ArgumentError(call.name, name, "is written in place, so the result cannot stay on the device")
    device: Any = open_device("cuda")
    operands = [x for _, x in call.tensors()]
    results = [Tensor._of(owning("cuda", Resident(device, y), operands)) for y in results_on(device, call)]
    device.runtime.wait()  # The caller may now free or change the arguments, on any stream.
    return results
