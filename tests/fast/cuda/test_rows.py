"""Rows that one block cannot hold, and ragged ones: on the simulator, and on a GPU if there is one."""

import sys

import numpy as np
import pytest

from cuda_runs import assert_conforms_on_cuda, launches, needs_extra, needs_gpu, normal, simulate
from opgold.fast.run import open_device

pytestmark = needs_extra


def with_special_rows(x):
    x[0, : x.shape[1] // 2], x[1, -1] = -np.inf, 60
    return x


def sample(scale):
    """Each call, with how often a GPU with clusters reads its input. At a scale of 1 a block holds 256 f32 elements."""
    n = 256 * scale
    yield "softmax", {"x": with_special_rows(normal("f32", 4, 2 * n + 4))}, 1
    yield "log_softmax", {"x": with_special_rows(normal("bf16", 3, 3 * n + 3))}, 1
    yield "softmax", {"x": normal("f32", 5, n - 3)}, 1
    yield "layer_norm", {"x": normal("f32", 2, 5 * n) + 100, "weight": normal("f32", 5 * n)}, 1
    yield "rms_norm", {"x": normal("f16", 2, 3 * n), "weight": normal("f16", 3 * n)}, 1
    yield "softmax", {"x": with_special_rows(normal("f32", 2, 9 * n + 1))}, 2
    yield "softmin", {"x": normal("f32", 2, 4 * n)[:, ::2]}, 2
    yield "log_softmax", {"x": with_special_rows(normal("f32", 4, 2 * n)).T.copy(), "dim": 0}, 2
    yield "layer_norm", {"x": np.sort(normal("f32", 1, 9 * n + 1)) + 100, "bias": normal("f32", 9 * n + 1)}, 2
    yield "group_norm", {"x": normal("f32", 1, 4, n), "num_groups": 2, "weight": normal("f32", 4)}, 2
    yield "normalize", {"x": normal("f32", 2, 2 * n)}, 2
    yield "var", {"x": normal("f32", 4 * n, 4) + 100, "dims": [0]}, 1
    yield "logsumexp", {"x": with_special_rows(normal("f32", 2, 9 * n)), "dims": [1]}, 1


def run_sample(scale, capability):
    with launches(capability) as seen:
        for op, arguments, _ in sample(scale):
            assert_conforms_on_cuda(op, **arguments)
    assert any(each.cluster > 1 for each in seen) == (capability >= (9, 0))


def count_reads(capability):
    """Of an element in the middle: past the end of a row, lanes read its last one again."""
    from opgold.fast.cuda import simulated

    device, vector_at, addresses, uploads = open_device("cuda"), simulated._vector_at, [], {}
    upload = device.upload

    def watched(memory, address, vector):
        addresses.append(range(address, address + simulated.size_of(vector)))
        return vector_at(memory, address, vector)

    simulated._vector_at = watched
    device.upload = lambda array: uploads.setdefault(id(array), (upload(array), array))[0]
    with launches(capability):
        for op, arguments, reads in sample(1):
            addresses.clear()
            assert_conforms_on_cuda(op, **arguments)
            x = uploads[id(arguments["x"])][0]
            middle = x.address + sum(n // 2 * stride for n, stride in zip(x.shape, x.strides, strict=True)) * x.itemsize
            count = sum(middle in each for each in addresses)
            assert count == reads if capability >= (9, 0) else 1 <= count <= 2, (op, x.shape, count)


@pytest.mark.parametrize("major", [8, 9])
def test_they_conform_and_are_read_at_most_twice_on_the_simulator(major):
    simulate(__file__, str(major))


@needs_gpu
def test_they_conform_on_a_gpu():
    for capability in {(8, 0), open_device("cuda").runtime.capability}:
        run_sample(64, capability)


if __name__ == "__main__":
    count_reads((int(sys.argv[1]), 0))
