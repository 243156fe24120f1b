"""The `cuda` backend: on the simulator, and on a GPU if there is one."""

from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

import opgold
from cuda_runs import ATTENTION, assert_conforms_on_cuda, launches, needs_extra, needs_gpu, normal, random, simulate
from opgold.fast.run import open_device

pytestmark = needs_extra
KERNELS = "map transpose hold sweep matmul attend gather scatter_atomically scatter_in_order merge"


def sample(scale: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """At a scale of 1 the sizes cross the simulator's blocks, and at 64 a GPU's."""
    n, side = 8 * scale, round(scale**0.5)
    yield "add", {"x": normal("f16", 25 * n + 3), "other": normal("f16", 25 * n + 3)}
    yield "add", {"x": normal("f32", 9, n), "other": normal("f32", 9, 1)}
    yield "add", {"x": normal("f32", 2, 3, 2, 3, 2, scale).T[::-1], "other": 0.5}
    yield "exp", {"x": normal("f32", 9 * n + 1)[1:]}
    yield "cast", {"x": normal("f32", 5, n)[:, ::-1], "target": "i8"}
    yield "isinf", {"x": np.arange(n, dtype=np.int32)}  # Its result is a constant.
    yield "transpose", {"x": normal("bf16", 3, 9 * side + 1, 11 * side)[:, ::-1], "dim0": 1, "dim1": 2}
    yield "full", {"shape": [9 * n + 1], "value": 3, "dtype": "f16"}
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
    along = {"x": normal("f32", 2, 5, 3 * scale), "dim": 1, "index": random.integers(5, size=(2, n, 3 * scale))}
    yield "gather", along
    for deterministic in (False, True):
        yield "scatter_add", {**along, "src": normal("f32", 2, n, 3 * scale), "deterministic": deterministic}
    yield "topk", {"x": normal("f32", 2, 2 * n + 5).round(), "k": 5}


def run_sample(scale: int) -> None:
    with launches() as seen:
        for op, arguments in sample(scale):
            assert_conforms_on_cuda(op, **arguments)
    assert {each.name for each in seen if each.blocks > 1} >= set(KERNELS.split())


def check_borrowing() -> None:
    """Memory that another library owns is read in place, and an index in it is still checked."""
    device = open_device("cuda")

    def foreign(array: Any) -> Any:
        x = device.upload(array)
        interface = {"shape": x.shape, "typestr": array.dtype.str, "data": (x.address, True), "strides": array.strides}
        return SimpleNamespace(owner=x, __cuda_array_interface__=interface)

    x = normal("f32", 3, 4).T[::-1]
    lent = foreign(x)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "upload", None)
        np.testing.assert_array_equal(opgold.evaluate("add", lent, lent, backend="cuda"), x + x)
    assert opgold.evaluate("gather", lent, 0, foreign(np.array([[3]])), backend="cuda") == x[3, 0]
    with pytest.raises(opgold.DataError):
        opgold.evaluate("gather", lent, 0, foreign(np.array([[4]])), backend="cuda")
    lent.__cuda_array_interface__["data"] = (x.ctypes.data, True)
    with pytest.raises(opgold.ArgumentError, match="is not"):
        opgold.evaluate("exp", lent, backend="cuda")


def test_every_tuned_kernel_conforms_on_several_simulated_blocks() -> None:
    simulate(__file__)


def test_the_general_skeletons_work_on_the_simulator() -> None:
    simulate("-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).parents[1] / "core/test_skeletons.py")


@needs_gpu
def test_every_kernel_conforms_on_a_gpu() -> None:
    run_sample(64)


@needs_gpu
def test_a_gpu_borrows_foreign_memory() -> None:
    check_borrowing()
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA build of PyTorch")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.arange(6, device="cuda", dtype=torch.bfloat16).reshape(2, 3).T
        assert opgold.evaluate("add", x, 1, backend="cuda").tolist() == [[1, 4], [2, 5], [3, 6]]
        assert torch.equal(torch.from_dlpack(opgold.evaluate("add", x, 1, backend="cuda", on_device=True)), x + 1)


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


if __name__ == "__main__":
    run_sample(1)
    check_borrowing()
