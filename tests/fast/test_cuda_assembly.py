"""Kernels compile to PTX and assemble, without a driver. With OPGOLD_TEST_DEPTH=standard, those of every op do."""

import os
import re
import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from opgold.fast import scans
from opgold.fast.run import results_on
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.primitives import like, scalar
from opgold.oracle.backends.loading import implementers
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan import plan
from opgold.oracle.profiles import load_profile
from opgold.oracle.trial import Trial
from opgold.spec.binding import bind
from opgold.spec.dtypes import BF16, F32
from opgold.spec.registry import all_names

pytestmark = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda extra")

CAPABILITIES = (8, 0), (9, 0)
# Small tensors share a kernel for each register type, so these reach every op's arithmetic.
REGISTERS = "f32", "f64", "i64", "u64", "complex64"


class Recorder:
    """A runtime that only notes each kernel, with the arguments of its first launch. Their results read as zero."""

    cache_note, processors = "", 2

    def __init__(self):
        self.launches, self._written, self._addresses, self.guessed = {}, {}, count(256, 1 << 32), False

    def allocate(self, _):
        return None, next(self._addresses)

    def write(self, address, data):
        self._written[address] = data.copy()

    def read(self, data, address):
        known = address in self._written
        data[:] = self._written[address][: len(data)] if known else 0
        self.guessed |= not known

    def launch(self, kernel, _blocks, _threads, _shared, *arguments):
        self.launches.setdefault(kernel, arguments)


@pytest.fixture
def device():
    from opgold.fast.cuda.skeletons import Cuda

    return Cuda(Recorder())


@cache  # Many ops share their copies and casts.
def spills(ptx: str, architecture: str, folder: Path) -> list[str]:
    """Assemble a kernel. Without ptxas, nvJitLink does; but it keeps calls to division, so its spills say nothing."""
    if ptxas := shutil.which("ptxas"):
        (folder / "kernel.ptx").write_text(ptx)
        done = subprocess.run([ptxas, "-v", architecture, "kernel.ptx"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0 and "spill" in done.stderr, done.stderr
        return re.findall(r"\b[1-9]\d* bytes (?:stack frame|spill)", done.stderr)
    from cuda.bindings import nvjitlink

    linker = nvjitlink.create(1, [architecture])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "kernel")
    nvjitlink.complete(linker)
    nvjitlink.destroy(linker)
    return []


@pytest.fixture
def assemble(device, tmp_path_factory, monkeypatch):
    """Gives the PTX and the spills of all that the device has launched, for each architecture."""
    from numba.cuda import dispatcher

    from opgold.fast.cuda.compiling import cached_ptx
    from opgold.fast.cuda.driver import parameter_layout

    def assemble_launches():
        results = []
        for capability in CAPABILITIES:
            card = SimpleNamespace(compute_capability=capability)
            monkeypatch.setattr(dispatcher, "get_current_device", lambda card=card: card)
            for kernel, arguments in device.runtime.launches.items():
                ptx = cached_ptx(kernel, arguments, capability, 0)
                declared = re.findall(r"\.param \.([a-z])(\d+)", ptx.partition(".entry")[2].partition(")")[0])
                packed = [np.dtype(code) for code in parameter_layout(arguments).format]
                assert [(kind == "f", int(bits)) for kind, bits in declared] == [
                    (dtype.kind == "f", 8 * dtype.itemsize) for dtype in packed
                ]
                results.append((ptx, spills(ptx, "-arch=sm_{}{}".format(*capability), tmp_path_factory.getbasetemp())))
        return results

    return assemble_launches


def assert_lean(results):
    assert results
    for ptx, spilled in results:
        assert not spilled
        assert ".f64" not in ptx


ROWS, INDEX = np.ones((256, 256), F32), np.zeros((256, 256), np.int64)
HOT = {
    "add": {"x": ROWS, "other": ROWS},
    "gelu": {"x": ROWS.astype(np.float16)},
    "erfc": {"x": ROWS},
    "atan2": {"x": ROWS, "other": ROWS},
    "pow": {"x": ROWS, "exponent": ROWS},
    "fmod": {"x": ROWS, "other": ROWS},
    "softmax": {"x": ROWS},
    "layer_norm": {"x": ROWS.astype(BF16), "weight": ROWS[0], "bias": ROWS[0]},
    "mean": {"x": ROWS, "dims": [0]},
    "matmul": {"x": ROWS, "other": ROWS},
    "scaled_dot_product_attention": {"x": ROWS, "key": ROWS, "value": ROWS},
    "scatter_add": {"x": ROWS, "dim": 0, "index": INDEX, "src": ROWS},
}


@pytest.mark.parametrize("op", HOT)
def test_hot_kernels_have_no_spills_and_no_f64(op, device, assemble):
    results_on(device, bind(op, HOT[op]))
    assert_lean(assemble())


def test_a_product_with_coded_weights_assembles(device, assemble):
    results_on(device, bind("qlinear_woq", {"x": ROWS[0], "weight": ROWS.astype(np.int8), "scale": 0.5}))
    assert any("fma" in ptx for ptx, _ in assemble())


def test_a_scan_has_no_spills_and_no_f64(device, assemble):
    scans.scan(device, add, device.upload(ROWS), 1)
    assert_lean(assemble())


@scalar
def use_all(at, out, x, nothing, numbers):
    a, b, c, d, e = numbers
    out[at] = x[at[0]][at[1]] * b + like(b, a + c.real + d + e + (nothing is None))


def test_every_kind_of_argument_is_packed_as_declared(device, assemble):
    numbers = 1, np.float32(2), 3j, np.uint64(4), 5.0
    device.each(use_all, ROWS.shape, [device.empty(ROWS.shape, F32)], device.upload(ROWS), None, numbers)
    assert assemble()


def chosen_ops():
    if os.environ.get("OPGOLD_TEST_DEPTH", "quick") == "quick":
        return [("remainder", "f32"), ("tanh", "complex64"), ("scatter_add", "f64"), ("topk", "i64")]
    ops = [op for name, op in all_names().items() if name == op.name and "cuda" in implementers(name) and op.outputs]
    return [(op.name, d) for op in ops for d in [d for d in REGISTERS if d in op.cases.dtypes] or op.cases.dtypes[:1]]


@pytest.mark.parametrize(("op", "dtype"), chosen_ops(), ids=str)
def test_the_kernels_of_an_op_assemble(op, dtype, device, assemble):
    profiles = load_profile("standard")
    trials = [Trial(build(recipe), profiles) for recipe in plan(op, dtype, "quick", 0) if recipe.elements < 2048]
    calls = [trial.call for trial in trials if trial.call]
    for call in calls:
        device.runtime.guessed = False
        try:
            results_on(device, call)
        except Exception:
            if not device.runtime.guessed:  # An op whose shapes depend on the data may stumble over the zeros.
                raise
    assert calls and len(assemble()) == len(CAPABILITIES) * len(device.runtime.launches)
