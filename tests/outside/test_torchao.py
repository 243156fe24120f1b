import numpy as np
import pytest
import torch
from onnx_nodes import assert_agrees
from seeded import normal
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.prototype.mx_formats.mx_tensor import to_dtype, to_mx
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor, nvfp4_quantize
from torchao.prototype.mx_formats.utils import to_blocked

import opgold
from opgold.oracle.backends.arrays import to_numpy

ELEMENTS = {
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "f6e2m3": "fp6_e2m3",
    "f6e3m2": "fp6_e3m2",
    "u8": torch.float4_e2m1fn_x2,
}
BACKENDS = pytest.mark.parametrize("backend", ["reference", "cpu"])


def spread_out(seed, shape):
    x, sizes = normal(seed, shape, (shape[0], 1))
    return torch.from_numpy(x * np.exp2(3 * sizes)).bfloat16()


def same_bytes(ours, theirs):
    return [each.tobytes() for each in ours] == [to_numpy(each.view(torch.uint8)).tobytes() for each in theirs]


@BACKENDS
@pytest.mark.parametrize("rule", ["floor", "ceil", "rceil", "even"])
@pytest.mark.parametrize("dtype", ELEMENTS)
def test_mx_quantizers_give_the_same_bytes(dtype, rule, backend):
    x = spread_out(0, (130, 160))
    scale, codes = to_mx(x, ELEMENTS[dtype], 32, ScaleCalculationMode(rule), is_swizzled_scales=True)
    ours = opgold.evaluate("quantize_blocks", x, (1, 32), dtype, rule, scale_layout="swizzled", backend=backend)
    assert same_bytes(ours, (codes, scale))


@pytest.mark.parametrize("has_second_level", [False, True])
def test_the_nvfp4_quantizer_passes(has_second_level):
    x = spread_out(1, (130, 160))
    second = x.float().abs().max() / 2688 if has_second_level else None
    scale, pairs = nvfp4_quantize(x, 16, second)
    options = {"block": (1, 16), "scale_rule": "nvfp4", "global_scale": second}
    opgold.assert_conforms(
        "quantize_blocks", (pairs.view(torch.float4_e2m1fn_x2), scale), x, out_dtype="f4e2m1", **options
    )
    opgold.assert_conforms(
        "quantize_blocks", (pairs, to_blocked(scale)), x, out_dtype="u8", scale_layout="swizzled", **options
    )


def test_its_quantizers_pass_the_cases():
    def outside(call):
        x, dtype, rule, (height, width) = call["x"], call["out_dtype"], call["scale_rule"], call["block"]
        is_nvfp4 = (rule, dtype, width) == ("nvfp4", "u8", 16)
        is_mx = rule not in ("amax", "nvfp4") and dtype in ELEMENTS and width == 32
        if not (is_nvfp4 or is_mx) or height != 1 or call.chosen & {"min_scale", "max_amax"}:
            raise NotImplementedError
        padded = torch.from_numpy(np.pad(x, [(0, 0), (0, -x.shape[1] % width)])).contiguous()
        if is_mx:
            scale, codes = to_mx(padded, ELEMENTS[dtype.name], 32, ScaleCalculationMode(rule))
        else:
            scale, codes = nvfp4_quantize(padded, 16, call["global_scale"] and torch.tensor(call["global_scale"]))
        scale = to_blocked(scale) if call["scale_layout"] == "swizzled" else scale
        return to_numpy(codes).view(dtype)[:, : call.outputs[0].shape[1]], to_numpy(scale)

    assert_agrees("quantize_blocks", outside, at_least=40, depth="standard")


@BACKENDS
@pytest.mark.parametrize("dtype", ELEMENTS)
def test_an_mx_product_is_that_of_its_dequantized_operands(dtype, backend):
    pairs = [to_mx(spread_out(seed, (rows, 160)), ELEMENTS[dtype], 32) for seed, rows in enumerate((130, 40))]
    left, right = (to_dtype(codes, scale, ELEMENTS[dtype], 32, torch.float32).double() for scale, codes in pairs)
    a, b = (to_numpy(codes).view(opgold.Tensor.fake([], dtype).dtype) for _, codes in pairs)
    given = a, b.T, *(to_blocked(scale) for scale, _ in pairs), None, (1, 32), (32, 1), "f32"
    opgold.assert_conforms("scaled_mm", (left @ right.T).float(), *given, scale_layout="swizzled")
    ours = opgold.evaluate("scaled_mm", *given, scale_layout="swizzled", backend=backend)
    assert (np.abs(ours - (left @ right.T).numpy()) <= 1e-6 * (left.abs() @ right.abs().T).numpy()).all()


def test_an_nvfp4_product_is_that_of_its_dequantized_operands():
    floats = spread_out(2, (128, 192)), spread_out(3, (256, 192))
    a, b = (
        NVFP4Tensor.to_nvfp4(x, per_tensor_scale=x.float().abs().max() / 2688, is_swizzled_scales=True) for x in floats
    )
    got = (a.dequantize(torch.float32).double() @ b.dequantize(torch.float32).double().T).float()
    x, other = (each.qdata.view(torch.float4_e2m1fn_x2) for each in (a, b))
    given = (
        x,
        other.T,
        a.scale,
        b.scale,
        None,
        (1, 16),
        (16, 1),
        "f32",
        a.per_tensor_scale,
        b.per_tensor_scale,
        "swizzled",
    )
    assert opgold.assert_conforms("scaled_mm", got, *given).resolution < 2e-5
