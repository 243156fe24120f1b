"""The tensor-core kernels of both generations: on the simulator, and on a GPU if there is one."""

import sys

import numpy as np
import pytest

import opgold
from cuda_runs import ATTENTION, assert_conforms_on_cuda, launches, needs_extra, needs_gpu, normal, random, simulate
from opgold.fast.run import open_device
from opgold.spec.dtypes import dtype_of

pytestmark = needs_extra
CAPABILITIES = {"warps": (8, 0), "groups": (9, 0)}


def whole(dtype, *shape):
    """Their products add up exactly, so that a misplaced one cannot hide."""
    return random.integers(-3, 4, shape).astype(dtype_of(dtype))


def flipped(x):
    """The same matrices, dense along their other axis."""
    return np.ascontiguousarray(x.swapaxes(-1, -2)).swapaxes(-1, -2)


def products(scale):
    yield "matmul", {"x": whole("f16", 2, 9 * scale, 70)[..., 1:], "other": whole("f16", 69, 67 * scale)}
    yield "matmul", {"x": whole("bf16", 120 * scale, 328), "other": whole("bf16", 328, 248 * scale)}
    yield "matmul", {"x": flipped(whole("f16", 104 * scale, 72)), "other": flipped(whole("f16", 72, 112 * scale))}
    yield "linear", {"x": normal("bf16", 5 * scale, 24), "weight": normal("bf16", 12, 24), "bias": normal("bf16", 12)}
    yield "bmm", {"x": whole("f16", 2, 3, 0), "other": whole("f16", 2, 0, 5)}


def convolutions(scale):
    image, weight = whole("f16", scale, 16, 9, 10 * scale), whole("f16", 6, 8, 3, 3)
    yield "conv2d", {"x": image, "weight": weight, "bias": whole("f16", 6), "groups": 2, "padding": 1}
    image, weight = whole("bf16", scale, 8, 260 * scale), whole("bf16", 72, 8, 2)
    yield "conv1d", {"x": image, "weight": weight, "stride": 2, "dilation": 5}
    yield "conv2d", {"x": whole("bf16", scale, 3, 6, 7), "weight": whole("bf16", 4, 3, 2, 3)}


def attentions(scale):
    def heads(dtype, count, queries, keys, width, value_width):
        shapes = (count, queries, width), (1, keys, width), (1, keys, value_width)
        return {
            name: normal(dtype, *shape, spread=1) for name, shape in zip(("x", "key", "value"), shapes, strict=True)
        }

    yield ATTENTION, {**heads("f16", scale, 140 * scale, 140 * scale, 20, 24), "is_causal": True}
    mask = np.where(random.random((9, 70 * scale)) < 0.2, -np.inf, normal("f32", 9, 70 * scale)).astype(np.float32)
    yield ATTENTION, {**heads("bf16", 2, 9, 70 * scale, 72, 8), "attn_mask": mask}
    yield ATTENTION, {**heads("bf16", scale, 3, 40 * scale, 136, 130), "q_scale": -0.125}


SAMPLES = {"products": products, "convolutions": convolutions, "attentions": attentions}


def run_sample(sample, generation, scale):
    with pytest.MonkeyPatch.context() as patch, launches(CAPABILITIES[generation]) as seen:
        patch.setattr(open_device("cuda"), "tensor_cores", True)
        for op, arguments in SAMPLES[sample](scale):
            assert_conforms_on_cuda(op, **arguments)
    own = [each.kernel for each in seen if "tensor_cores" in each.kernel.function.__code__.co_filename]
    assert len(own) == len(list(SAMPLES[sample](scale)))
    assert any(kernel.architecture_specific for kernel in own) == (generation == "groups")


@pytest.mark.parametrize("generation", CAPABILITIES)
@pytest.mark.parametrize("sample", SAMPLES)
def test_they_conform_on_the_simulator(sample, generation):
    simulate(__file__, sample, generation)


@needs_gpu
@pytest.mark.parametrize("scale", [1, 13])
@pytest.mark.parametrize("generation", CAPABILITIES)
@pytest.mark.parametrize("sample", SAMPLES)
def test_they_conform_on_a_gpu(sample, generation, scale, monkeypatch):
    runtime = open_device("cuda").runtime
    if generation == "groups" and runtime.capability != CAPABILITIES[generation]:
        pytest.skip("needs compute capability 9.0")
    monkeypatch.setattr(runtime, "processors", 1)  # So that these sizes get the largest tiles.
    run_sample(sample, generation, scale)


def test_a_setting_selects_them(monkeypatch):
    from types import SimpleNamespace

    from opgold.fast.cuda.skeletons import Cuda

    for setting, is_on in {"": False, "1": True, "0": False}.items():
        monkeypatch.setenv("OPGOLD_TENSOR_CORES", setting)
        assert Cuda(SimpleNamespace(cache_note="")).multiplies_narrow(dtype_of("f16")) == is_on
    monkeypatch.setenv("OPGOLD_TENSOR_CORES", "no")
    with pytest.raises(opgold.UsageError, match="OPGOLD_TENSOR_CORES must be 0 or 1"):
        Cuda(SimpleNamespace(cache_note=""))


if __name__ == "__main__":
    run_sample(*sys.argv[1:], 1)
