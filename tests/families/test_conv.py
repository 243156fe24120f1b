"""What PyTorch lacks, against ONNX, and identities between the ops."""

import numpy as np
import pytest
from onnx_nodes import assert_agrees, run_node

import opgold


def whole_numbers(*shape):
    return np.random.default_rng(len(shape)).integers(-9, 10, shape).astype("f8")


def test_deform_conv_agrees_with_onnx_runtime():
    def outside(call):
        if call["x"].ndim != 4 or call["weight"].ndim != 4 or call["activation"]:
            raise NotImplementedError
        return run_node(
            "DeformConv", [call[name] for name in ("x", "weight", "offset", "bias", "mask")],
            strides=call["stride"], pads=call["padding"] * 2, dilations=call["dilation"], group=call["groups"],
            offset_group=call["offset_groups"],
        )  # fmt: skip

    assert_agrees("deform_conv", outside, at_least=50, depth="standard")


def test_fold_agrees_with_onnx_runtime_on_three_axes():
    def outside(call):
        if len(call["output_size"]) != 3 or call["mode"] != "constant" or call["value"]:
            raise NotImplementedError
        inputs = [call["x"], np.array(call["output_size"]), np.array(call["kernel_size"])]
        return run_node("Col2Im", inputs, strides=call["stride"], pads=call["padding"] * 2, dilations=call["dilation"])

    assert_agrees("fold", outside, at_least=3, depth="standard")


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_fold_is_the_transpose_of_unfold(mode):
    x, window = whole_numbers(2, 3, 4, 5, 3), {"kernel_size": [2, 3, 2], "padding": [1, 2, 2], "stride": [1, 2, 1]}
    columns = opgold.evaluate("unfold", x, mode=mode, **window)
    y = whole_numbers(*columns.shape)
    assert (columns * y).sum() == (x * opgold.evaluate("fold", y, x.shape[2:], mode=mode, **window)).sum() != 0


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_whole_offsets_move_the_image(rank):
    x, weight = whole_numbers(1, 2, *[5] * rank), whole_numbers(3, 2, *[2] * rank)
    offset = np.zeros((1, 2**rank, rank, *[4] * rank))
    offset[:, :, 0] = 1
    moved = np.concatenate([x[:, :, 1:], 0 * x[:, :, :1]], 2)
    y = opgold.evaluate("deform_conv", x, weight, offset.reshape(1, -1, *[4] * rank))
    np.testing.assert_array_equal(y, opgold.evaluate("conv", moved, weight))
