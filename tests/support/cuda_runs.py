"""Run calls on `cuda`, and see which kernels they launch."""

import os
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pytest

import opgold
from opgold.fast.run import open_device
from opgold.oracle.backends.loading import default_backends
from opgold.spec.dtypes import dtype_of

ATTENTION = "scaled_dot_product_attention"
needs_extra = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda extra")
needs_gpu = pytest.mark.skipif("cuda" not in default_backends(), reason="needs a GPU")
random = np.random.default_rng(0)


def normal(dtype, *shape, spread=4):
    return (spread * random.standard_normal(shape)).astype(dtype_of(dtype))


class Launch(NamedTuple):
    name: str
    kernel: object
    blocks: int
    cluster: int


@contextmanager
def launches(capability=None):
    """With a capability, the GPU or simulator gets the kernels that an older card would."""
    runtime, seen = open_device("cuda").runtime, []
    launch = runtime.launch

    def recording(kernel, blocks, *arguments, cluster=1):
        seen.append(Launch(kernel.function.__code__.co_name[1:], kernel, blocks, cluster))
        launch(kernel, blocks, *arguments, cluster=cluster)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "launch", recording)
        patch.setattr(runtime, "capability", capability or runtime.capability)
        yield seen


def assert_conforms_on_cuda(op, **arguments):
    opgold.assert_conforms(op, opgold.evaluate(op, backend="cuda", **arguments), **arguments)


def simulate(*words):
    """numba chooses the simulator as it is imported, so this takes another process."""
    settings = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-P", *words], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
