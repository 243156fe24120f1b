from functools import partial

import numpy as np
import pytest
from onnx_nodes import run_node
from seeded import assert_matches, normal

import opgold

X, RESIDUAL, SECOND, POST = normal(0, *[(2, 3, 192)] * 4)
SKIP_BIAS, WEIGHT, BIAS = normal(1, 192, 192, 192)
QUERY_WEIGHT, QUERY_BIAS, KEY_WEIGHT, KEY_BIAS = normal(2, 64, 64, 64, 64)


@pytest.mark.parametrize("scale", [1, 1e-3])
@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("name", ["add_layer_norm", "add_rms_norm"])
def test_adding_norms_agree_with_onnx_runtime(name, dtype, scale):
    x, residual, skip_bias = ((each * scale).astype(dtype) for each in (X, RESIDUAL, SKIP_BIAS))
    centres = name == "add_layer_norm"
    weights = {"weight": WEIGHT.astype(dtype), **({"bias": BIAS.astype(dtype)} if centres else {})}
    kind = "SkipLayerNormalization" if centres else "SkipSimplifiedLayerNormalization"
    inputs = [x, residual, *weights.values(), skip_bias]
    y, _, _, total = run_node(kind, inputs, domain="com.microsoft", outputs=4, epsilon=1e-5)
    assert_matches(name, [y, total], x, residual, skip_bias=skip_bias, eps=1e-5, **weights)


def test_head_norms_agree_with_onnx_runtime():
    def by_head(kind, x, *weights):
        return run_node(kind, [x.reshape(-1, 64), *weights], opset=23, epsilon=1e-3).reshape(x.shape)

    key, rms, layer = SECOND[..., :64], partial(by_head, "RMSNormalization"), partial(by_head, "LayerNormalization")
    found = [rms(X, QUERY_WEIGHT), rms(key, KEY_WEIGHT), POST]
    assert_matches("qk_rms_norm", found, X, key, POST, QUERY_WEIGHT, KEY_WEIGHT, eps=1e-3)
    found = [layer(X, QUERY_WEIGHT, QUERY_BIAS), layer(key, KEY_WEIGHT, KEY_BIAS), POST]
    assert_matches("qk_layer_norm", found, X, key, POST, QUERY_WEIGHT, QUERY_BIAS, KEY_WEIGHT, KEY_BIAS, eps=1e-3)


@pytest.fixture(params=[("reference", "f2"), ("reference", "f8"), ("cpu", "f4")], ids="-".join)
def parts(request):
    """A way to run one op, which rounds its result to the dtype, and a way to make data of that dtype."""
    backend, dtype = request.param
    return partial(opgold.evaluate, backend=backend), lambda *arrays: [each.astype(dtype) for each in arrays]


@pytest.mark.parametrize("norm", ["layer_norm", "rms_norm"])
def test_an_adding_norm_equals_its_parts(parts, norm):
    run, typed = parts
    x, residual, second, post, skip_bias, weight, bias = typed(X, RESIDUAL, SECOND, POST, SKIP_BIAS, WEIGHT, BIAS)
    further = {"residual2": second} if norm == "rms_norm" else {}
    total = sum([residual, *further.values(), skip_bias], x)
    y = run("silu", run(norm, total, weight=weight, bias=bias) + post)
    given = {"post_residual": post, "skip_bias": skip_bias, "weight": weight, "bias": bias, "activation": "silu"}
    assert_matches(f"add_{norm}", [y, total], x, residual, **given, **further)


def test_a_gated_norm_equals_its_parts(parts):
    run, typed = parts
    x, gate, weight = typed(X, SECOND, WEIGHT)
    assert_matches("gated_rms_norm", run("rms_norm", x, weight=weight) * run("silu", gate), x, gate, weight=weight)
    y = run("rms_norm", x * run("silu", gate), weight=weight)
    assert_matches("gated_rms_norm", y, x, gate, weight=weight, norm_before_gate=False)


@pytest.mark.parametrize("norm", ["layer_norm", "rms_norm"])
def test_a_head_norm_equals_its_parts(parts, norm):
    run, typed = parts
    *tensors, query_weight, key_weight = typed(X, SECOND, POST, QUERY_WEIGHT, KEY_WEIGHT)
    pairs = zip(tensors, (query_weight, key_weight, None), strict=True)
    found = [run(norm, x.reshape(-1, 64), weight=weight).reshape(x.shape) for x, weight in pairs]
    given = {"query_weight": query_weight, "key_weight": key_weight, "normalize_value": True}
    assert_matches(f"qk_{norm}", found, *tensors, **given)


def test_a_group_norm_with_its_own_statistics_given_is_unchanged():
    x = X.astype("f8").reshape(1, 6, 192)
    groups = x.reshape(3, -1)
    given = opgold.evaluate("group_norm", x, 3, running_mean=groups.mean(1), running_var=groups.var(1))
    np.testing.assert_allclose(given, opgold.evaluate("group_norm", x, 3), atol=1e-13)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_heads_are_normalized_in_place_within_a_packed_tensor(backend):
    packed = X.copy()
    views = np.split(packed, 3, -1)
    opgold.evaluate("qk_rms_norm_", *views, QUERY_WEIGHT, KEY_WEIGHT, backend=backend)
    assert_matches("qk_rms_norm", views, *np.split(X, 3, -1), QUERY_WEIGHT, KEY_WEIGHT)


def test_a_folded_channel_norm_may_turn_an_infinite_weight_into_nan_in_that_channel_alone():
    x, weight = np.float32([[[1, 3], [1, 3]]]), np.float32([np.inf, 1])
    expectation = opgold.expect("instance_norm", x, weight=weight, eps=0)
    expectation.assert_conforms(np.float32([[[-np.inf, np.inf], [-1, 1]]]))
    expectation.assert_conforms(np.float32([[[np.nan, np.nan], [-1, 1]]]))
    with pytest.raises(opgold.ConformanceError):
        expectation.assert_conforms(np.float32([[[np.nan, np.nan], [np.nan, 1]]]))
