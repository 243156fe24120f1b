"""Kernels compile to PTX and assemble, without a driver. With OPGOLD_TEST_DEPTH=standard, those of every op do."""

import os
import re
import subprocess
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cuda_runs import ATTENTION, needs_extra
from opgold.fast.algorithms import scans
from opgold.fast.run import results_on
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.primitives import like, scalar
from opgold.oracle.backends.loading import implementers
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import plan
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.running.trial import Trial
from opgold.spec.binding import bind
from opgold.spec.dtypes import BF16, F16, F32
from opgold.spec.registry import all_names
from system_packages import is_at_least

pytestmark = needs_extra

HAS_PTXAS = is_at_least("ptxas", "13.0")  # An older one rejects the PTX of the cuda extra.
CAPABILITIES = (8, 0), (9, 0)
# Small tensors share a kernel for each register type, so these reach every op's arithmetic.
REGISTERS = "f32", "f64", "i64", "u64", "complex64"


class Recorder:
    """A runtime that only notes each kernel, with the arguments of its first launch. Their results read as zero."""

    cache_note, processors = "", 2

    def __init__(self, capability):
        self.capability, self.shared = capability, {}
        self.launches, self._written, self._addresses, self.guessed = {}, {}, count(256, 1 << 32), False

    def allocate(self, _):
        return None, next(self._addresses)

    def write(self, address, data):
        self._written[address] = data.copy()

    def read(self, data, address):
        known = address in self._written
        data[:] = self._written[address][: len(data)] if known else 0
        self.guessed |= not known

    def launch(self, kernel, _blocks, _threads, shared, *arguments, **_):
        self.shared[kernel] = shared
        self.launches.setdefault(kernel, arguments)


@pytest.fixture(params=CAPABILITIES, ids=["sm_80", "sm_90"])
def device(request):
    from opgold.fast.cuda.skeletons import Cuda

    return Cuda(Recorder(request.param))


@cache  # Many ops share their copies and casts.
def spills(ptx: str, architecture: str, folder: Path) -> list[str]:
    """Assemble a kernel. Without ptxas, nvJitLink does; but it keeps calls to division, so its spills say nothing."""
    if HAS_PTXAS:
        (folder / "kernel.ptx").write_text(ptx)
        done = subprocess.run(["ptxas", "-v", architecture, "kernel.ptx"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0 and "spill" in done.stderr and "Performance Loss" not in done.stderr, done.stderr
        return re.findall(r"\b[1-9]\d* bytes (?:stack frame|spill)", done.stderr)
    from cuda.bindings import nvjitlink

    linker = nvjitlink.create(1, [architecture])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "kernel")
    nvjitlink.complete(linker)
    nvjitlink.destroy(linker)
    return []


@pytest.fixture
def assemble(device, tmp_path_factory, monkeypatch):
    """Gives the PTX and the spills of all that the device has launched."""
    from numba.cuda import dispatcher

    from opgold.fast.cuda.compiling import cached_ptx
    from opgold.fast.cuda.driver import parameter_layout

    def assemble_launches():
        results, capability = [], device.runtime.capability
        monkeypatch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=capability))
        for kernel, arguments in device.runtime.launches.items():
            ptx = cached_ptx(kernel, arguments, capability, 0)
            declared = re.findall(r"\.param \.([a-z])(\d+)", ptx.partition(".entry")[2].partition(")")[0])
            packed = [np.dtype(code) for code in parameter_layout(arguments).format]
            assert [(kind == "f", int(bits)) for kind, bits in declared] == [
                (dtype.kind == "f", 8 * dtype.itemsize) for dtype in packed
            ]
            architecture = "-arch=sm_{}{}".format(*capability) + "a" * kernel.architecture_specific
            results.append((ptx, spills(ptx, architecture, tmp_path_factory.getbasetemp())))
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


def half(*shape, dtype=BF16):
    return np.zeros(shape, dtype)


def heads(width, dtype=BF16):
    return dict.fromkeys(("x", "key", "value"), half(2, 256, width, dtype=dtype))


ON_TENSOR_CORES = {
    "large product": ("matmul", {"x": half(256, 64), "other": half(64, 256)}),
    "transposed product": ("matmul", {"x": half(64, 256, dtype=F16).T, "other": half(128, 64, dtype=F16).T}),
    "small product": ("linear", {"x": half(8, 64), "weight": half(8, 64), "bias": half(8)}),
    "convolution": ("conv2d", {"x": half(2, 8, 16, 16), "weight": half(128, 8, 3, 3), "padding": 1}),
    "narrow attention": (ATTENTION, heads(64, F16)),
    "attention": (ATTENTION, heads(128)),
    "wide attention": (ATTENTION, heads(256)),
    **{f"masked attention {n}": (ATTENTION, {**heads(n), "attn_mask": ROWS}) for n in (64, 128, 256)},
}


@pytest.mark.parametrize("name", ON_TENSOR_CORES)
def test_tensor_core_kernels_have_no_spills_and_fit_shared_memory(name, device, assemble):
    device.tensor_cores = True
    results_on(device, bind(*ON_TENSOR_CORES[name]))
    results = assemble()
    assert_lean(results)
    is_hopper = device.runtime.capability == (9, 0)
    instruction = "wgmma.mma_async" if is_hopper and name != "small product" else "mma.sync"
    assert any(instruction in ptx for ptx, _ in results)
    assert max(device.runtime.shared.values()) <= (227 if is_hopper else 99) << 10


LONG_ROWS = {
    "held": ("softmax", {"x": half(2, 1 << 17)}),
    "ragged": ("log_softmax", {"x": half(2, 50257)}),
    "weighted": ("layer_norm", {"x": half(2, 1 << 16), "weight": half(1 << 16), "bias": half(1 << 16)}),
    "split": ("layer_norm", {"x": half(1, 1 << 20), "weight": half(1 << 20), "bias": half(1 << 20)}),
    "columns": ("softmax", {"x": half(1 << 16, 8), "dim": 0}),
    "statistics": ("group_norm", {"x": half(1, 4, 1 << 16), "num_groups": 2}),
}


@pytest.mark.parametrize("name", LONG_ROWS)
def test_kernels_for_long_rows_have_no_spills(name, device, assemble):
    results_on(device, bind(*LONG_ROWS[name]))
    assert_lean(assemble())


def test_a_long_complex_row_assembles(device, assemble):
    results_on(device, bind("rms_norm", {"x": np.ones((16, 1 << 14), np.complex64)}))
    assert assemble()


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
    core = [op for name, op in all_names().items() if name == op.name and not op.is_composite]
    ops = [op for op in core if "cuda" in implementers(op.name)]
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
    assert calls and len(assemble()) == len(device.runtime.launches)
