import numpy as np
import pytest
from gguf import GGMLQuantizationType, quants
from onnx_nodes import assert_agrees
from seeded import assert_matches, normal

import opgold
from opgold.spec.quantization import SCHEMES


def kind(scheme):
    return GGMLQuantizationType[scheme.upper()]


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("scheme", SCHEMES)
@np.errstate(all="ignore")
def test_any_bytes_read_as_in_gguf(scheme, backend):
    data = np.random.default_rng(0).integers(0, 256, (1000, 2 * SCHEMES[scheme].nbytes), np.uint8)
    ours = opgold.evaluate("dequantize", data, scheme=scheme, backend=backend)
    np.testing.assert_array_equal(ours, quants.dequantize(data, kind(scheme)))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("scheme", ["q4_0", "q8_0", "mxfp4"])
def test_ordinary_data_gives_the_bytes_of_gguf(scheme, backend):
    (x,) = normal(0, (16, 256))
    ours = opgold.evaluate("quantize_to_scheme", x, scheme, backend=backend)
    np.testing.assert_array_equal(ours, quants.quantize(x, kind(scheme)))


@np.errstate(all="ignore")
def test_the_quantizers_of_gguf_pass_the_cases():
    def outside(call):  # It cannot write NVFP4, and says so.
        return quants.quantize(
            call["x"] / np.float32(1 if call["scale"] is None else call["scale"]), kind(call["scheme"])
        )

    assert_agrees("quantize_to_scheme", outside, at_least=100, depth="standard")


@pytest.mark.parametrize("scheme", ["q4_0", "q8_0", "mxfp4"])
def test_int8_mode_rounds_activations_as_gguf_does(scheme):
    x, weight = normal(1, (4, 96), (7, 96))
    data = quants.quantize(weight, kind(scheme))
    rounded = quants.dequantize(quants.quantize(x, kind("q8_0")), kind("q8_0"))
    got = rounded @ quants.dequantize(data, kind(scheme)).T
    assert_matches("qlinear_woq", got, x, data, scheme=scheme, compute_mode="int8")
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("qlinear_woq", got, x, data, scheme=scheme)


@pytest.mark.parametrize("scheme", [name for name, scheme in SCHEMES.items() if scheme.size == 256])
@np.errstate(all="ignore")
def test_a_product_is_that_of_the_weights_that_gguf_reads(scheme):
    def qlinear_woq(x, weight, scheme):
        if not weight.size:
            raise NotImplementedError
        return x @ quants.dequantize(np.ascontiguousarray(weight), kind(scheme)).T

    claims = {"qlinear_woq": {"attrs": {"scheme": [scheme]}}}
    report = opgold.check({"qlinear_woq": qlinear_woq, "SUPPORTS": claims}, dtypes=["f32"], depth="quick")
    assert report.summary["pass"] > 20 and not report.summary["fail"], str(report)
