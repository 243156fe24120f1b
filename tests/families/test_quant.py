"""Quantization against ONNX and PyTorch, and each op on quantized weights against its parts."""

import numpy as np
import pytest
import torch
from onnx_nodes import assert_agrees, run_node
from seeded import assert_matches, normal

import opgold
from opgold.spec.quantization import part_name, quantized_params
from opgold.spec.registry import find_op, names_in
from small_cases import small_recipes, trial_of


def onnx_form(call, codes):
    """ONNX broadcasts less than we do, and takes the codes' dtype from the zero point."""
    x, scale, block = call["x"], np.asarray(call["scale"], call.dtype), call["block_size"]
    zero = np.zeros(scale.shape, codes) if call["zero_point"] is None else call["zero_point"]
    scale = scale if scale.ndim else np.full(zero.shape, scale)
    blocks = [-(-n // block) if block and axis == call["quant_axis"] else n for axis, n in enumerate(x.shape)]
    if zero.shape != scale.shape or (list(scale.shape) != blocks if block else scale.ndim > 1):
        raise NotImplementedError
    return [x, scale, zero], {"axis": call["quant_axis"], "block_size": block, "opset": 23}


def test_quantize_agrees_with_onnx_runtime():
    def outside(call):
        inputs, attrs = onnx_form(call, codes := call.outputs[0].dtype)
        if codes.kind not in "iu":
            raise NotImplementedError("NumPy cannot pass it these")
        return run_node("QuantizeLinear", inputs, **attrs)

    assert_agrees("quantize", outside, at_least=20)


@np.errstate(all="ignore")
def test_narrow_codes_agree_with_onnx():
    def outside(call):
        inputs, attrs = onnx_form(call, codes := call.outputs[0].dtype)
        if codes.kind in "iu":
            raise NotImplementedError
        return run_node("QuantizeLinear", inputs, runtime=False, **attrs)

    assert_agrees("quantize", outside, at_least=10)


def test_dequantize_agrees_with_onnx():
    for trial in map(trial_of, small_recipes("dequantize", "f32")):
        call = trial.call
        broadcasts = call["block_size"] and call["zero_point"] is None and not np.ndim(call["scale"])
        if call["x"].size and not (call["scheme"] or call["out_dtype"] or broadcasts):
            inputs, attrs = onnx_form(call, call["x"].dtype)
            got = run_node("DequantizeLinear", inputs, runtime=call["x"].dtype.kind in "iu", **attrs)
            assert trial.verdict([got]).status == "pass", trial.case.id


def test_dynamic_quantize_agrees_with_onnx_runtime():
    for trial in map(trial_of, small_recipes("dynamic_quantize", "f32")):
        if trial.call["x"].size:
            got = run_node("DynamicQuantizeLinear", [trial.call["x"]], outputs=3)
            assert trial.verdict(got).status == "pass", trial.case.id


def test_quantize_dequantize_agrees_with_pytorch():
    (x,), scale, zero = normal(0, (3, 500)), np.array([0.01, 0.03, 0.125], "f4"), np.array([3, -100, 0], "i1")
    tensors = map(torch.from_numpy, (x, scale, zero.astype("i4")))
    got = torch.fake_quantize_per_channel_affine(*tensors, 0, -128, 127).numpy()
    assert_matches("quantize_dequantize", got, x, scale, zero, 0)


def nibbles(codes):
    return codes[..., 0::2] | codes[..., 1::2] << 4


@pytest.mark.parametrize("rows", [1, 9])
def test_four_bit_products_agree_with_onnx_runtime(rows):
    x, scale = normal(0, (rows, 128), (6, 4))
    codes, zero = (np.random.default_rng(1).integers(0, 16, shape, np.uint8) for shape in ((6, 128), (6, 4)))
    inputs = [x, nibbles(codes).reshape(6, 4, 16), scale, nibbles(zero)]
    got = run_node("MatMulNBits", inputs, domain="com.microsoft", K=128, N=6, bits=4, block_size=32)
    parts = {"scale": scale, "zero_point": zero.astype("uint4"), "block_size": 32}
    assert_matches("qlinear_woq", got, x, codes.astype("uint4"), **parts)
    assert_matches("qmatmul_woq", got, x, codes.astype("uint4"), transpose_b=True, **parts)


def test_experts_agree_with_onnx_runtime():
    x, logits, first_scale, second_scale = normal(0, (5, 32), (5, 4), (4, 32), (4, 32))
    first_scale, second_scale = (np.abs(scale) / 512 for scale in (first_scale, second_scale))
    generator = np.random.default_rng(1)
    first, second = (generator.integers(0, 256, shape, np.uint8) for shape in ((4, 32, 32), (4, 32, 16)))
    attrs = {"k": 2, "expert_weight_bits": 8, "activation_type": "swiglu", "swiglu_fusion": 1}
    inputs = [x, logits, first, first_scale, None, second, second_scale]
    got = run_node("QMoE", inputs, domain="com.microsoft", normalize_routing_weights=1, **attrs)
    middle = np.array(128, "u1")
    assert_matches(
        "qmoe_woq", got, x, logits, first, second, 2, activation="swiglu", swiglu_fusion="interleaved",
        renormalize=True, fc1_scale=first_scale[..., None], fc2_scale=second_scale[..., None], fc1_zero_point=middle,
        fc2_zero_point=middle,
    )  # fmt: skip


@pytest.mark.parametrize("name", [name for name in names_in("quant") if "_woq" in name])
def test_an_op_on_quantized_weights_equals_its_parts(name):
    plain = find_op(name[1:].partition("_woq")[0])

    def parts(call):
        if call.args.get("compute_mode", "float") != "float":
            raise NotImplementedError
        given = {key: value for key, value in call.written.items() if key in plain.params}
        layout = {key: call[key] for key in ("quant_axis", "block_size", "scheme")}
        for key in quantized_params(call.op):
            if call[key] is not None:
                own = call[part_name(key, "scale")], call[part_name(key, "zero_point")]
                given[key] = opgold.evaluate("dequantize", call[key], *own, out_dtype="f32", **layout)
        return opgold.evaluate(plain.name, **given)

    assert_agrees(name, parts, at_least=20)


def test_codes_must_go_with_the_zero_point_that_was_chosen():
    x = np.array([-1, 0.3, 0], "f4") * 3
    x[2] = 3  # The zero point is 127.5, give or take a rounding.
    expectation, scale = opgold.expect("dynamic_quantize", x), np.float32(6 / 255)
    for zero in (127, 128):
        expectation.assert_conforms((np.array([0, zero + 38, 255], "u1"), scale, np.uint8(zero)))
    with pytest.raises(opgold.ConformanceError, match="with zero_point 127"):
        expectation.assert_conforms((np.array([0, 128 + 38, 255], "u1"), scale, np.uint8(127)))


def test_only_an_inexact_tie_may_go_either_way():
    exact, inexact = (opgold.expect("quantize", np.float32([2.5 * s, 2.4 * s]), s) for s in (0.5, 0.1))
    assert (exact.lo.tolist(), exact.hi.tolist()) == ([2, 2], [2, 2])
    assert (inexact.lo.tolist(), inexact.hi.tolist()) == ([2, 2], [3, 2])


def test_nvfp4_has_a_scale_for_each_sixteen_elements():
    x = np.zeros(64, "f4")
    x[[0, 8, 17]] = 24, -2, 3
    wanted = np.zeros(36, "u1")
    wanted[[0, 1, 4, 13]] = 0x40, 0x28, 0x97, 0x07  # Scales 2 and 1/4; then 6 and -1/2, and 6.
    np.testing.assert_array_equal(opgold.evaluate("quantize_to_scheme", x, "nvfp4", 2), wanted)
    np.testing.assert_array_equal(opgold.evaluate("dequantize", wanted, 2, scheme="nvfp4"), x)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_an_f64_quotient_is_rounded_once_to_fp8(backend):
    codes = opgold.evaluate("quantize", np.array([5.25 + 2**-50]), scale=0.5, out_dtype="f8e4m3", backend=backend)
    assert float(codes[0]) == 11


def test_a_code_at_the_end_of_its_interval_passes_in_f64(cli):
    shapes = "7x1030,7x4,4x3x1030,4x1030x3,fc1_scale=1x1x1,fc2_scale=1x1x1"
    case = f"qmoe_woq/f64/spike/{shapes}/top_k=2,compute_mode=int8,seed=1/9b273b"
    assert cli("replay", case, "--backend", "cpu").stdout.startswith("PASS")


def test_8_bit_activations_keep_the_rounding_error_of_a_sum_that_cancels():
    """A fused multiply-add leaves the error of one product, which then sets the scale of its block."""
    x, weight = np.float32([[127, 127]]), np.float32(127) * np.float32(300.7)
    residue = 127 * float(weight) - float(x[0, 0] * weight)
    tensors = x, np.zeros((1, 1), "f4"), np.int8([[[127, -127]]]), np.int8([[[1], [1]]])
    scales = {"fc1_scale": 300.7, "fc2_scale": 1}
    expectation = opgold.expect("qmoe_woq", *tensors, 1, activation="identity", compute_mode="int8", **scales)
    assert abs(residue) > 0.01
    assert (expectation.lo < -abs(residue)).all() and (abs(residue) < expectation.hi).all()
    assert (expectation.hi < 10).all()
