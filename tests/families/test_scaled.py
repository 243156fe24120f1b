import numpy as np
import pytest
from accelerators import tensor_core
from ml_dtypes import bfloat16, float8_e4m3fn
from onnx_nodes import assert_agrees
from seeded import normal

import opgold
from opgold.oracle.backends.arrays import to_numpy
from small_cases import limit_slabs

# Of x: its block, and what else the quantizer is told.
FORMATS = {
    "rows": ((1, 0), {}),
    "groups of 128": ((1, 128), {}),
    "MXFP8": ((1, 32), {"scale_rule": "rceil"}),
    "MXFP6": ((1, 32), {"scale_rule": "floor", "out_dtype": "f6e2m3"}),
    "MXFP4": ((1, 32), {"scale_rule": "even", "out_dtype": "f4e2m1"}),
    "NVFP4": ((1, 16), {"scale_rule": "nvfp4", "out_dtype": "f4e2m1", "global_scale": 0.003}),
}


def as_torch(array):
    import torch

    words = torch.from_numpy(np.array(array, order="C").view(f"i{array.itemsize}"))
    return words.view(getattr(torch, array.dtype.name))


@pytest.mark.parametrize("backend", ["reference", pytest.param("cpu", marks=pytest.mark.one_in(8))])
@pytest.mark.parametrize(("block", "options"), FORMATS.values(), ids=FORMATS)
def test_a_scaled_product_is_the_product_of_dequantized_operands(block, options, backend):
    pairs = [
        opgold.evaluate("quantize_blocks", x, block, **options, backend=backend) for x in normal(0, (5, 200), (7, 200))
    ]
    (a, scale_a), (b, scale_b), length, second = *pairs, block[1] or 200, options.get("global_scale", 1)
    left, right = (
        opgold.evaluate("dequantize", *pair, block_size=length).astype("f8") * np.float32(second) for pair in pairs
    )
    given = a, b.T, scale_a, scale_b.T, None, (1, length), (length, 1), "f32", second, second
    got = opgold.evaluate("scaled_mm", *given, backend=backend)
    np.testing.assert_allclose(got, left @ right.T, atol=1e-4)
    assert opgold.assert_conforms("scaled_mm", (left @ right.T).astype("f4"), *given).resolution < 2e-5


@pytest.mark.parametrize("backend", ["reference", pytest.param("cpu", marks=pytest.mark.one_in(8))])
def test_packing_and_swizzling_change_no_result(backend):
    results = []
    for dtype, layout in (("f4e2m1", "plain"), ("u8", "swizzled")):
        options = {"out_dtype": dtype, "scale_rule": "floor", "scale_layout": layout, "backend": backend}
        (a, scale_a), (b, scale_b) = (
            opgold.evaluate("quantize_blocks", x, (1, 32), **options) for x in normal(1, (130, 162), (40, 162))
        )
        blocks = {"block_x": (1, 32), "block_other": (32, 1), "scale_layout": layout}
        results.append(opgold.evaluate("scaled_mm", a, b.T, scale_a, scale_b.T, **blocks, backend=backend))
    assert results[0].tobytes() == results[1].tobytes()


def test_pytorch_agrees_on_tensor_and_row_scales():
    import torch

    def outside(call):
        (rows, _), (_, columns) = call["x"].shape, call["other"].shape
        if call.chosen - {"x", "other", "scale_x", "scale_other", "bias", "out_dtype"} or call["other"].itemsize > 1:
            raise NotImplementedError
        scales = (
            np.broadcast_to(call[name], shape)
            for name, shape in (("scale_x", (rows, 1)), ("scale_other", (1, columns)))
        )
        y = torch._scaled_mm(
            as_torch(call["x"]),
            as_torch(call["other"].T).T,
            *(as_torch(each.astype("f4")) for each in scales),
            out_dtype=torch.float32,
        )
        return (y.numpy() + (0 if call["bias"] is None else call["bias"].astype("f4"))).astype(call["out_dtype"])

    assert_agrees("scaled_mm", outside, at_least=30, dtype="f8e4m3")


def test_pytorch_agrees_on_groups():
    import torch

    def outside(call):
        def aligned(x):  # It wants rows that start on 16 bytes.
            return torch.zeros(*x.shape[:-1], x.shape[-1] // 4 * 4 + 4)[..., : x.shape[-1]].copy_(as_torch(x))

        if 1 in (*call["x"].shape[-2:], *call["other"].shape[-2:]):
            raise NotImplementedError
        offs = as_torch(call["offs"].astype("i4"))
        return to_numpy(torch.nn.functional.grouped_mm(aligned(call["x"]), aligned(call["other"]), offs=offs))

    assert_agrees("grouped_mm", outside, at_least=15)


def test_rows_past_the_last_group_may_hold_anything_and_the_others_may_not():
    x, other = normal(2, (6, 8), (2, 8, 3))
    x[4:] = np.nan
    got = np.concatenate([x[:4] @ other[1], [[np.inf] * 3, [7] * 3]]).astype("f4")
    opgold.assert_conforms("grouped_mm", got, x, other, np.int32([0, 4]))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("grouped_mm", got, x, other, np.int32([1, 4]))


def test_fp8_tensor_cores_pass_under_nvidia_only_if_they_promote_each_block():
    a, b = ((100 * np.abs(x)).astype(float8_e4m3fn) for x in normal(3, (16, 2048), (2048, 16)))
    given = a, b, np.ones((16, 16), "f4") / 3, np.ones((16, 1), "f4") / 5, None, (1, 128), (128, 128), "f32"

    def summed(depth):
        parts = (tensor_core(a[:, k : k + depth], b[k : k + depth], 32, 13, sum_bits=13) for k in range(0, 2048, depth))
        return sum(part * (np.float32(1 / 3) * np.float32(1 / 5)) for part in parts)

    opgold.assert_conforms("scaled_mm", summed(128), *given, profile="nvidia")
    with pytest.raises(opgold.ConformanceError, match="fp8_accumulator"):
        opgold.assert_conforms("scaled_mm", summed(128), *given)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("scaled_mm", summed(2048), *given, profile="nvidia")
    opgold.assert_conforms("scaled_mm", summed(2048), a, b, 1 / 3, 1 / 5, out_dtype="f32", profile="nvidia")


def test_a_product_in_f32_must_not_pass_through_16_bits():
    a, b = (x.astype(bfloat16) for x in normal(4, (8, 512), (512, 8)))
    got = tensor_core(a, b, 16, 25)
    opgold.assert_conforms("matmul_f32", got, a, b)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("matmul_f32", got.astype(bfloat16).astype("f4"), a, b, profile="nvidia")


@pytest.mark.parametrize("layout", ["plain", "swizzled"])
def test_a_wrong_code_is_found_in_the_last_slab_of_a_ragged_matrix(layout, monkeypatch):
    limit_slabs(monkeypatch, 2000)
    (x,), options = normal(5, (300, 70)), {"block": (1, 32), "scale_rule": "floor", "scale_layout": layout}
    codes, scale = opgold.evaluate("quantize_blocks", x, **options, backend="cpu")
    opgold.assert_conforms("quantize_blocks", (codes, scale), x, **options)
    codes.view("u1")[299, 69] ^= 1
    with pytest.raises(opgold.ConformanceError, match=r"x\[299, 69\]"):
        opgold.assert_conforms("quantize_blocks", (codes, scale), x, **options)


def test_a_quantizer_is_judged_inside_a_fused_function():
    (x,) = normal(6, (4, 256))

    def fused(x):
        return x.silu().quantize_blocks((1, 128))

    right, wrong = (
        opgold.evaluate("quantize_blocks", y, (1, 128)) for y in (x / (1 + np.exp(-x)), x / (1.05 + np.exp(-x)))
    )
    opgold.assert_conforms(fused, right, x)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms(fused, (wrong[0], right[1]), x)


def test_pytorchs_own_fp8_and_int8_products_are_watched():
    import torch

    a, b = (torch.from_numpy(9 * x) for x in normal(7, (32, 64), (16, 64)))
    fp8, int8 = ((a.to(dtype), b.to(dtype).T) for dtype in (torch.float8_e4m3fn, torch.int8))
    scales = torch.full((32, 1), 0.3), torch.full((1, 16), 0.7)
    with opgold.watch() as watched:
        torch._scaled_mm(*fp8, *scales, out_dtype=torch.bfloat16)
        torch._int_mm(*int8)
    assert watched.report.ok and watched.report.summary["pass"] == 2, str(watched.report)


def test_a_kernel_that_quantizes_and_multiplies_is_judged_as_one():
    x, weight = normal(8, (8, 256), (256, 16))
    weight = weight.astype(float8_e4m3fn)

    def fused(x, weight):
        codes, scale = x.quantize_blocks((1, 128))
        return codes.scaled_mm(weight, scale, 0.5, block_x=(1, 128))

    codes, scale = opgold.evaluate("quantize_blocks", x, (1, 128))
    quantized, unquantized = (each @ weight.astype("f4") / 2 for each in (codes * scale.repeat(128, 1), x))
    opgold.assert_conforms(fused, quantized.astype(bfloat16), x, weight)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms(fused, unquantized.astype(bfloat16), x, weight)
