"""The `cuda` backend: on the simulator, through the assembler, against a faulty driver, and on a GPU if there is one.

numba chooses the simulator as it is imported, so that sample runs this file as a script.
"""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

import opgold
from opgold.fast.run import open_device, run
from opgold.oracle.backends.loading import default_backends
from opgold.spec.binding import bind
from opgold.spec.dtypes import dtype_of

pytestmark = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda extra")
needs_gpu = pytest.mark.skipif("cuda" not in default_backends(), reason="needs a GPU")

ATTENTION = "scaled_dot_product_attention"
KERNELS = "map", "hold", "sweep", "matmul", "attend", "gather", "scatter_atomically", "scatter_in_order", "merge"
random = np.random.default_rng(0)


def normal(dtype: str, *shape: int) -> Any:
    return (4 * random.standard_normal(shape)).astype(dtype_of(dtype))


def sample(scale: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """At a scale of 1 the sizes cross the simulator's blocks, and at 64 a GPU's."""
    n, side = 8 * scale, round(scale**0.5)
    yield "add", {"x": normal("f16", 25 * n + 3), "other": normal("f16", 25 * n + 3)}
    yield "add", {"x": normal("f32", 9, n), "other": normal("f32", 9, 1)}
    yield "add", {"x": normal("f32", 2, 3, 2, 3, 2, scale).T[::-1], "other": 0.5}
    yield "exp", {"x": normal("f32", 9 * n + 1)[1:]}
    yield "cast", {"x": normal("f32", 5, n)[:, ::-1], "target": "i8"}
    yield "softmax", {"x": normal("f32", 7, 5 * n)}
    yield "softmax", {"x": normal("f32", 1, 80 * n + 1)}
    yield "softmax", {"x": normal("f32", 5, 3 * n + 1)}
    yield "softmax", {"x": normal("f32", 9, 3 * n), "dim": 0}
    yield "layer_norm", {"x": normal("bf16", 5, 3 * n), "weight": normal("f32", 3 * n), "bias": normal("f32", 3 * n)}
    yield "sum", {"x": normal("f32", 100 * n).round()[1:]}
    yield "var", {"x": normal("f32", 3, 7, n + 1), "dims": [1]}
    yield "matmul", {"x": normal("f32", 2, 17 * side, 5), "other": normal("f32", 2, 5, 18 * side)}
    yield "matmul", {"x": normal("f32", 3, 9 * side).T, "other": normal("f32", 3, 5)}
    keys = {"key": normal("f32", 1, 10 * side, 3), "value": normal("f32", 1, 10 * side, 9 * side)}
    mask = normal("f32", 10 * side, 10 * side)
    yield ATTENTION, {"x": normal("f32", 2, 10 * side, 3), **keys, "attn_mask": mask, "is_causal": True}
    along = {"x": normal("f32", 2, 5, 3), "dim": 1, "index": random.integers(5, size=(2, n, 3))}
    yield "gather", along
    for deterministic in (False, True):
        yield "scatter_add", {**along, "src": normal("f32", 2, n, 3), "deterministic": deterministic}
    yield "topk", {"x": normal("f32", 2, 2 * n + 5).round(), "k": 5}


def run_sample(scale: int) -> None:
    runtime, spread = open_device("cuda").runtime, set()
    launch = runtime.launch

    def recording(kernel: Any, blocks: int, *arguments: Any) -> None:
        spread.update([kernel.function.__code__.co_name[1:]] * (blocks > 1))
        launch(kernel, blocks, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "launch", recording)
        for op, arguments in sample(scale):
            opgold.assert_conforms(op, opgold.evaluate(op, backend="cuda", **arguments), **arguments)
    assert spread == set(KERNELS)


def test_every_kernel_conforms_on_several_simulated_blocks() -> None:
    settings = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    done = subprocess.run([sys.executable, "-P", __file__], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@needs_gpu
def test_every_kernel_conforms_on_a_gpu() -> None:
    run_sample(64)


@needs_gpu
def test_a_gpu_indexes_past_32_bits() -> None:
    x = np.zeros((1 << 16 | 1, 1 << 16), np.uint8)
    x[-1, -3:] = 1, 2, 3
    assert opgold.evaluate("add", x, 1, backend="cuda")[-1, -4:].tolist() == [1, 2, 3, 4]
    assert opgold.evaluate("transpose", x, 0, 1, backend="cuda")[-4:, -1].tolist() == [0, 1, 2, 3]


@needs_gpu
def test_a_deterministic_scatter_repeats_its_bits() -> None:
    arguments = normal("f32", 7), 0, random.integers(7, size=100_000), normal("f32", 100_000), True
    assert len({opgold.evaluate("scatter_add", *arguments, backend="cuda").tobytes() for _ in range(5)}) == 1


def ptx_of(op: str, arguments: dict[str, Any], capability: tuple[int, int], patch: pytest.MonkeyPatch) -> list[str]:
    """Of each kernel that the call launches."""
    from numba.cuda import dispatcher

    from opgold.fast.cuda.compiling import compile_ptx
    from opgold.fast.cuda.skeletons import Cuda

    patch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=capability))
    launches: dict[Any, Any] = {}
    runtime = SimpleNamespace(
        cache_note="",
        processors=2,
        allocate=lambda _: (None, 256),
        write=lambda *_: None,
        read=lambda *_: None,
        launch=lambda kernel, *rest: launches.setdefault(kernel, rest[3:]),
    )
    run(Cuda(runtime), bind(op, arguments))
    return [compile_ptx(kernel, own, capability) for kernel, own in launches.items()]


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


ROWS, INDEX = normal("f32", 256, 256), np.zeros((256, 256), np.int64)
HOT = {
    "add": ("add", {"x": ROWS, "other": ROWS}),
    "gelu f16": ("gelu", {"x": normal("f16", 4096)}),
    "softmax": ("softmax", {"x": ROWS}),
    "layer_norm bf16": ("layer_norm", {"x": normal("bf16", 8, 256), "weight": ROWS[0], "bias": ROWS[0]}),
    "mean": ("mean", {"x": ROWS, "dims": [0]}),
    "matmul": ("matmul", {"x": ROWS, "other": ROWS}),
    "attention": (ATTENTION, {"x": ROWS, "key": ROWS, "value": ROWS}),
    "scatter_add": ("scatter_add", {"x": ROWS, "dim": 0, "index": INDEX, "src": ROWS}),
}
OTHERS = {
    "floor division": ("div", {"x": ROWS[0], "other": 3, "rounding_mode": "floor"}),
    "complex tanh": ("tanh", {"x": normal("complex64", 3)}),
    "ordered scatter": ("scatter_add", {**HOT["scatter_add"][1], "deterministic": True}),
    "topk": ("topk", {"x": normal("f64", 3), "k": 1}),
}


@pytest.mark.parametrize("name", [*HOT, *OTHERS])
def test_kernels_assemble_without_a_driver(name: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for capability in ((8, 0), (9, 0)):
        kernels = ptx_of(*{**HOT, **OTHERS}[name], capability, monkeypatch)
        assert kernels
        for ptx in kernels:
            spilled = spills(ptx, "-arch=sm_{}{}".format(*capability), tmp_path)
            if name in HOT:
                assert not spilled
                assert ".f64" not in ptx


def test_the_disk_cache_spares_a_compilation_and_survives_damage(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    from opgold.fast.cuda import compiling
    from opgold.fast.cuda.runtime import kernel

    compiled: list[Any] = []
    monkeypatch.setattr(compiling, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(compiling, "compile_ptx", lambda *given: compiled.append(given) or f"code for {given[2]}")

    def fetch(capability: tuple[int, int]) -> tuple[str, int]:
        return compiling.cached_ptx(kernel(run_sample, 1), (), capability, 13000), len(compiled)

    assert fetch((9, 0)) == fetch((9, 0)) == ("code for (9, 0)", 1)
    (path,) = tmp_path.iterdir()
    path.write_text(path.read_text()[:-3])
    assert fetch((9, 0)) == ("code for (9, 0)", 2)
    assert fetch((8, 0)) == ("code for (8, 0)", 3)


class FakeDriver:
    """Every call succeeds, apart from those that are given an error code."""

    def __init__(self, **codes: int) -> None:
        self.codes = codes

    def cuDeviceGetAttribute(self, value: Any, *_: Any) -> int:
        value._obj.value = self.codes.get("attribute", 9)
        return 0

    def __getattr__(self, name: str) -> Any:
        return lambda *_: self.codes.get(name, 0)


def open_with(library: Any, patch: pytest.MonkeyPatch) -> Any:
    from opgold.fast.cuda import device, driver

    def load(_: str) -> Any:
        if library is None:
            raise OSError
        return library

    patch.setattr(driver, "ctypes", SimpleNamespace(**{**vars(ctypes), "CDLL": load}))
    return device.open_device()


@pytest.mark.parametrize(
    ("library", "message"),
    [(None, "no NVIDIA driver"), (FakeDriver(cuInit=100), "no GPU"), (FakeDriver(attribute=7), "too old")],
    ids=["driver", "gpu", "old"],
)
def test_opening_says_what_is_missing(library: Any, message: str, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(opgold.UsageError, match=message):
        open_with(library, monkeypatch)


def test_opening_names_the_missing_extra(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("opgold.fast.cuda.device.find_spec", lambda _: None)
    with pytest.raises(opgold.UsageError, match=r"pip install .*\[cuda\]"):
        open_with(FakeDriver(), monkeypatch)


@pytest.mark.parametrize("sticky", [False, True])
def test_only_a_sticky_error_loses_the_device(sticky: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    device = open_with(FakeDriver(cuMemcpyDtoH_v2=700, cuCtxSynchronize=700 * sticky), monkeypatch)
    with pytest.raises(RuntimeError, match="CUDA error 700"):
        device.download(device.upload(np.ones(3)))
    assert device.lost == sticky


if __name__ == "__main__":
    run_sample(1)
