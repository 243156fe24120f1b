"""Open the GPU or the simulator, or say what is missing."""

from importlib.util import find_spec

from opgold.fast.cuda.machine import SIMULATED
from opgold.fast.cuda.skeletons import Cuda
from opgold.spec.errors import UsageError


def open_device() -> Cuda:
    if not find_spec("numba_cuda"):
        raise UsageError("the `cuda` extra is not installed: in opgold's folder, run pip install '.[cuda]'")
    if SIMULATED:
        from opgold.fast.cuda.simulated import Simulator

        return Cuda(Simulator())
    from opgold.fast.cuda.driver import Gpu

    return Cuda(Gpu())
