"""Tensors and programs on `cuda`. With a GPU they run there, and else on the simulator."""

import os
import subprocess
import sys

import numpy as np
import pytest

import opgold
from opgold import Tensor
from opgold.oracle.backends.loading import default_backends

HAS_GPU = "cuda" in default_backends()


def handles_work():
    x = Tensor([[1, 2], [3, 4]], "f32").to("cuda")
    x.transpose(0, 1)[1].mul_(10)
    x.add_(x.transpose(0, 1))
    assert x.device == "cuda" and x.synchronize().is_complete() and x.tolist() == [[2, 23], [23, 80]]
    assert (1 - Tensor.ones([1], "f32", "cuda")).to("cpu", "i32").tolist() == [0]

    blob = Tensor.from_blob(x.device_mutable_data_ptr(), [4], "f32", "cuda")
    shared = Tensor.from_dlpack(x[1])
    assert shared.device == "cuda" and shared.is_alias_of(x) and blob.is_alias_of(x)
    shared.copy_(Tensor([5, 6]))
    assert blob.tolist() == [2, 23, 5, 6] and np.from_dlpack(x, device="cpu").tolist() == x.tolist()

    with opgold.tracing():
        later = (x + Tensor([1, 1], "f32").to("cuda")).copy_to_cpu()
    assert later.status() == "unscheduled" and later.tolist() == [[3, 24], [6, 7]]

    pinned = later.pin_memory("cuda")
    assert pinned.is_pinned() and pinned.pin_memory().is_same(pinned) and pinned.tolist() == later.tolist()
    for wrong in (x.const_data_ptr, x.pin_memory, lambda: x + later):
        with pytest.raises(opgold.ArgumentError):
            wrong()


def results_can_stay_on_the_device():
    from opgold.fast.cuda.skeletons import Cuda

    x = Tensor([[1, 2], [3, 4]], "bf16").to("cuda")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cuda, "download", None)
        doubled = opgold.evaluate("add", x, x, backend="cuda", on_device=True)
        turned = opgold.evaluate("transpose", doubled, 0, 1, backend="cuda", on_device=True)
        values, places = opgold.evaluate("topk", turned, 1, backend="cuda", on_device=True)
    assert turned.device == values.device == "cuda" and not turned.is_alias_of(doubled)
    assert (turned.tolist(), values.tolist(), places.tolist()) == ([[2, 6], [4, 8]], [[6], [8]], [[1], [1]])
    assert opgold.evaluate("concat", [x, turned], 0, backend="cuda").tolist() == [[1, 2], [3, 4], [2, 6], [4, 8]]
    for target in (x, np.ones(2)):
        with pytest.raises(opgold.ArgumentError, match=r"in place|writable"):
            opgold.evaluate("add_", target, 1, backend="cuda", on_device=True)
    with pytest.raises(opgold.ArgumentError, match="writable"):
        opgold.evaluate("add_", x, 1, backend="cuda")
    with pytest.raises(opgold.UsageError, match="on_device needs"):
        opgold.evaluate("exp", np.ones(2), on_device=True)


def programs_read_back_only_indices_and_outputs():
    from opgold.fast.cuda.skeletons import Cuda

    downloads, download = [], Cuda.download
    Cuda.download = lambda device, x: downloads.append(x.shape) or download(device, x)
    x, index = np.float32([1, 2, 3]), np.int64([1, 0])
    program = opgold.Program.trace(lambda x, i: (x / x.neg()).add_(x).index_select(0, i + 1), x, index)
    assert program.run([x, index], "cuda")["y"].tolist() == [2, 1] and downloads == [(2,), (2,)]
    with pytest.raises(opgold.DataError, match="but holds 3"):
        program.run([x, index + 1], "cuda")


def test_tensors_and_programs_stay_on_the_device():
    pytest.importorskip("numba_cuda")
    settings = {**os.environ, "NUMBA_ENABLE_CUDASIM": "0" if HAS_GPU else "1"}
    done = subprocess.run([sys.executable, "-P", __file__], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(HAS_GPU or os.environ.get("NUMBA_ENABLE_CUDASIM") == "1", reason="there is a GPU")
def test_without_a_gpu_the_error_says_what_is_missing():
    x = Tensor([1.0])
    for needs_gpu in (lambda: x.to("cuda"), x.pin_memory, lambda: Tensor.zeros([1], pinned_for="cuda")):
        with pytest.raises(opgold.UsageError, match=r"driver|GPU|`cuda` extra"):
            needs_gpu()
    with pytest.raises(opgold.UsageError, match="unknown device 'metal'"):
        x.to(device="metal")


if __name__ == "__main__":
    handles_work()
    results_can_stay_on_the_device()
    programs_read_back_only_indices_and_outputs()
