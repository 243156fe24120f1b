import numpy as np

from .fault import Fault, got, has_a_large_group_mean, has_nan, has_rank_0, is_empty, is_nearest, is_not_finite, when

TITLE, PACKAGE = "ONNX Runtime", "onnxruntime"
PRELUDE = '''\
import numpy as np
import onnxruntime
from onnx import helper


def run(op, *tensors, domain="", **attributes):
    """One node's first output, on the CPU."""
    feed = {f"x{i}": np.asarray(x) for i, x in enumerate(tensors)}
    inputs = [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), None) for n, x in feed.items()]
    node = helper.make_node(op, list(feed), ["y"], domain=domain, **attributes)
    graph = helper.make_graph([node], op, inputs, [helper.make_empty_tensor_value_info("y")])
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]
'''
_ACTIVATED = "add sub mul div matmul linear mm bmm mv embedding layer_norm rms_norm batch_norm instance_norm group_norm"
_TRANSPOSED = "conv_transpose conv_transpose1d conv_transpose2d conv_transpose3d"
_ACTIVATED += f" conv conv1d conv2d conv3d {_TRANSPOSED} deform_conv"
_MAX_POOLS = "max_pool max_pool1d max_pool2d max_pool3d"
_ATTENTION = "scaled_dot_product_attention"
_TANH_GELU = "(1 + tanh(sqrt(2 / pi) * (1 + mpf(0.044715)))) / 2"


def _uses_tanh_gelu(call):
    return call.args.get("activation") == "gelu_tanh" or call.args.get("approximate") == "tanh"


def _has_a_score_past_f16(call):
    query, key = (call[name].astype(float) for name in ("x", "key"))
    scores = query @ np.repeat(key, query.shape[1] // key.shape[1], 1).mT * call["q_scale"]
    return (np.isfinite(scores) & (np.abs(scores) > call.dtype.largest)).any()


def _misses_in_f32(call):
    """Whether on some axis a coordinate, divided by the scale in f32, falls on another element than the true one."""
    return is_nearest(call) and any(
        (
            (np.arange(count, dtype="f4") / np.float32(count / length)).astype(int)
            != np.arange(count) * length // count
        ).any()
        for length, count in zip(call["x"].shape[2:], call.outputs[0].shape[2:], strict=True)
    )


def _has_a_coordinate_past_i64(call):
    return (np.abs(call["grid"].astype(float)) * max(call["x"].shape[2:]) >= 2.0**62).any()


def _stops_at_the_largest(call, verdict):
    return verdict.kind == "inf" and abs(call.dtype.dtype.type(got(verdict))) == call.dtype.largest


FAULTS = [
    Fault(
        "sigmoid", when("value", also=lambda call: (call["x"] < 0).any()),
        "It has only absolute accuracy, so the lower tail is lost",
        'run("Sigmoid", np.float32([-19]))[0]', "sigmoid(-19)",
    ),
    Fault(
        f"gelu {_ACTIVATED}", when("value", "f64", _uses_tanh_gelu), "In f64, a constant of the tanh form has 32 bits",
        'run("Gelu", np.float64([1]), approximate="tanh")[0]', _TANH_GELU,
    ),
    Fault(
        "fast_gelu", when("value", "f64"), "In f64 it has the accuracy of f32",
        'run("FastGelu", np.float64([1]), domain="com.microsoft")[0]', _TANH_GELU,
    ),
    Fault(
        "nms", when("value", also=has_nan), "A NaN score is ranked with the others, and may put them out of order",
        """
        boxes, scores = np.float32([[[i, 0, i + 1, 1] for i in range(4)]]), np.float32([[[2, 3, 1, np.nan]]])
        run("NonMaxSuppression", boxes, scores, np.int64([4]))[0, 2]
        """, "1",
    ),
    Fault(
        "fast_gelu quick_gelu", when("value nan inf", "f16"), "Each step is rounded to 16 bits",
        'run("QuickGelu", np.float16([-4.5]), domain="com.microsoft")[0]', "-4.5 * sigmoid(-4.5 * mpf(1.702))",
    ),
    Fault(
        "hardshrink softshrink", when("nan", also=has_nan), "NaN is taken for a small number",
        'run("Shrink", np.float32([np.nan]))[0]', "nan",
    ),
    Fault(
        "hardshrink softshrink", when("value inf", "f64"), "f64 goes through f32",
        'run("Shrink", np.float64([1e300]))[0]', "mpf(1e300)",
    ),
    Fault(
        "log_softmax cross_entropy", when("nan", "f64", is_not_finite), "In f64, a NaN does not spread along its row",
        'run("LogSoftmax", np.float64([1, np.nan, 0]))[0]', "nan",
    ),
    Fault(
        "sin cos", when("value", "f64"), "In f64, vector lanes lose relative accuracy near a zero",
        'run("Cos", np.full(8, 1.57))[0]', "cos(mpf(1.57))",
    ),
    Fault(
        "pow prod sum einsum", when("value", "i32 i64"), "Integers go through f64, and do not wrap",
        'run("ReduceSum", np.int64([2**53, 1]))[0]', "2**53 + 1",
    ),
    Fault(
        "cast cast_like", when("value inf", "f16 bf16 f8e4m3 f8e5m2 f8e4m3fnuz f8e5m2fnuz"),
        "It rounds twice, through f32",
        """
        # NumPy has no bf16, so the example comes back to f32 inside one model.
        from onnx import parser
        text = '''<ir_version: 11, opset_import: ["": 23]>
            g (double[1] x) => (float[1] y) { b = Cast<to = 16>(x)  y = Cast<to = 1>(b) }'''
        session = onnxruntime.InferenceSession(parser.parse_model(text).SerializeToString())
        session.run(None, {"x": np.float64([1 + 2**-8 + 2**-40])})[0][0]
        """, "1 + mpf(2) ** -7",
    ),
    Fault(
        "arange", when("value", "f32 f64"), "It adds the step again and again, in the result's dtype",
        'run("Range", np.float32(2**24 - 2), np.float32(2**24 + 8), np.float32(1))[6]', "2**24 + 4",
    ),
    Fault(
        "where masked_fill", when("zero-sign"), "The sign of a zero is lost",
        'run("Where", [True], np.float32([-0.0]), np.float32([1]))[0]', "-0.0",
    ),
    Fault(
        f"{_MAX_POOLS} amax amin argmax argmin", when("nan value", also=has_nan),
        "A NaN is passed over, depending on where it lies",
        'run("ReduceMax", np.float32([1, np.nan, 0]))[0]', "nan",
    ),
    Fault(
        "logsumexp", lambda call, v: v.detail == "got inf, expected nan" and has_nan(call),
        "An infinity hides a NaN", 'run("ReduceLogSumExp", np.float32([np.inf, np.nan]))[0]', "nan",
    ),
    Fault(
        _MAX_POOLS, _stops_at_the_largest, "The maximum starts from the least finite number",
        'run("MaxPool", np.float32([[[-np.inf]]]), kernel_shape=[1])[0, 0, 0]', "-inf",
    ),
    Fault(
        "grid_sample", when("value nan inf", also=_has_a_coordinate_past_i64),
        "A coordinate that no 64-bit integer holds is moved to the image's first edge",
        'run("GridSample", np.float32([[[[1, 2, 3]]]]), np.float32([[[[1e19, 0]]]]))[0, 0, 0, 0]', "0",
    ),
    Fault(
        "interpolate upsample_linear1d upsample_bilinear2d upsample_trilinear3d", when("nan", also=is_not_finite),
        "At an edge, a neighbour with no weight is still multiplied",
        'run("Resize", np.float32([[1, np.inf]]), np.float32([]), np.float32([1, 2]), mode="linear")[0, 0]', "1",
    ),
    Fault(
        "scatter_reduce", when("nan", also=has_nan), "A maximum or minimum forgets a NaN that is not the last to come",
        'run("ScatterElements", np.float32([np.nan]), np.int64([0]), np.float32([1]), reduction="max")[0]', "nan",
    ),
    Fault(
        "unique", when("shape nan value", also=has_nan), "NaN compares as equal to any value, and so is dropped",
        'run("Unique", np.float32([1, np.nan, 2])).size', "3",
    ),
    Fault(
        "deform_conv", when("nan", also=is_not_finite), "A tap outside the image is its first element times zero",
        """
        offsets = np.float32([[[[0, 0]], [[0, 5]]]])
        run("DeformConv", np.float32([[[[np.nan, 1]]]]), np.float32([[[[1]]]]), offsets)[0, 0, 0, 1]
        """, "0",
    ),
    Fault(
        "interpolate upsample_nearest1d upsample_nearest2d upsample_nearest3d",
        when("value nan inf", also=_misses_in_f32),
        "The coordinate is computed in f32",
        """
        x, scales = np.arange(17408, dtype=np.float32), np.float32([])
        settings = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        run("Resize", x, scales, scales, np.int64([11606]), **settings)[5805]
        """, "5805 * 17408 // 11606",
    ),
    Fault(
        "div", when("crash", "i32 i64"), "The division of the least integer by -1 traps, where it should wrap",
        """
        import subprocess, sys
        lines = '''import numpy as np, onnx.parser, onnxruntime
        text = '<ir_version: 11, opset_import: ["": 23]> g (int32 a, int32 b) => (int32 y) { y = Div(a, b) }'
        session = onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
        session.run(None, {"a": np.array(-2**31, np.int32), "b": np.array(-1, np.int32)})'''
        subprocess.run([sys.executable, "-c", lines], check=True)
        """,
    ),
    Fault(
        "group_norm", when("value nan", also=has_a_large_group_mean),
        "The variance is the mean of squares less the squared mean",
        """
        x = np.float32([[[40000, 40001, 40002, 40003]]])
        run("GroupNormalization", x, np.float32([1]), np.float32([0]), num_groups=1)[0, 0, 0]
        """, "-1.5 / sqrt(1.25 + mpf(1e-5))",
    ),
    Fault(
        "rfft", when("value", also=lambda call: (call["n_fft"] or call["x"].shape[-1]).bit_count() > 1),
        "Unless the length is a power of two, the error grows with it",
        """
        x = np.zeros((1, 4097, 1), np.float32)
        x[0, 4096] = 1
        run("DFT", x, onesided=1)[0, 1024, 0]
        """, "cos(2 * pi * 4096 * 1024 / 4097)",
    ),
    Fault(
        _ATTENTION, when("value", "f16"), "Scores are stored in 16 bits, and a row masked by the least f16 gives 0",
        """
        query, key = np.float16([[[[1.0009765625]]]]), np.float16([[[[1500], [1501]]]])
        run("Attention", query, key, np.float16([[[[0], [1]]]]))[0, 0, 0, 0]
        """, "sigmoid(mpf(1.0009765625))",
    ),
    Fault(
        _ATTENTION, when("nan", "f16", _has_a_score_past_f16), "A score that is stored in f16 overflows",
        'run("Attention", *np.full((3, 1, 1, 1, 1), 256, np.float16))[0, 0, 0, 0]', "256",
    ),
    Fault(
        _ATTENTION, when("nan", also=lambda call: call["is_causal"] and is_not_finite(call) and not has_nan(call)),
        "A later key is hidden by a finite score, so it is seen where the earlier ones score -inf",
        """
        query, key = np.float32([[[[1]]]]), np.float32([[[[-np.inf], [1]]]])
        run("Attention", query, key, np.float32([[[[2], [3]]]]), is_causal=1)[0, 0, 0, 0]
        """, "nan",
    ),
    Fault(
        _ATTENTION, lambda call, v: v.kind == "nan" and got(v) == "0.0" and call["attn_mask"] is not None,
        "A row masked by the least number gives 0, even where a score is infinite",
        """
        one, least = np.ones((1, 1, 1, 1), np.float32), np.finfo(np.float32).min
        run("Attention", one, one * np.inf, one, one * least)[0, 0, 0, 0]
        """, "nan",
    ),
    Fault(
        _ATTENTION, lambda call, v: call["q_scale"] < 0 and v.kind == ("nan" if call.dtype == "f64" else "error"),
        "It takes only a positive scale. In f64, a negative one gives NaN",
        'run("Attention", *np.ones((3, 1, 1, 1, 1), np.float32), scale=-1.0)', convention=True,
    ),
    Fault(
        "clamp", when("nan", also=has_nan), "A bound that is NaN is ignored",
        'run("Clip", np.float32([1]), np.float32(0), np.float32(np.nan))[0]', "nan", convention=True,
    ),
    Fault(
        "clamp", lambda call, v: _stops_at_the_largest(call, v) and any(call[end] is None for end in ("min", "max")),
        "An absent bound is the largest finite number, so an infinity is clamped too",
        'run("Clip", np.float32([np.inf]), np.float32(0))[0]', "inf", convention=True,
    ),
    Fault(
        "grid_sample", when("value", also=lambda call: is_nearest(call) and call["padding_mode"] == "reflection"),
        "A coordinate is rounded before it is reflected, so a tie outside the image goes the other way",
        """
        image, grid = np.float32([[[[0, 1]]]]), np.float32([[[[-2, 0]]]])
        run("GridSample", image, grid, mode="nearest", padding_mode="reflection")[0, 0, 0, 0]
        """, "0", convention=True,
    ),
    Fault(
        _ATTENTION, when("value", "f64"), "In f64, the default scale has 32 bits",
        """
        query, key = np.float64([[[[1, 0, 0]]]]), np.float64([[[[0, 0, 0], [1, 0, 0]]]])
        run("Attention", query, key, key)[0, 0, 0, 0]
        """, "sigmoid(1 / sqrt(3))",
    ),
    Fault(
        "mean", when("nan", also=is_empty), "The mean of nothing is 0, where ONNX leaves it undefined",
        'run("ReduceMean", np.float32([]))[0]', "nan", convention=True,
    ),
    Fault(
        "normalize", when("value"), "It has no eps",
        'run("LpNormalization", np.float32([2**-60]))[0]', "mpf(2) ** -60 / mpf(1e-12)", convention=True,
    ),
    Fault(
        f"{_ATTENTION} cross_entropy group_norm circular_pad pad einsum rfft", when("error crash", also=is_empty),
        "It refuses an empty tensor. `Einsum` over an empty axis ends the process with SIGFPE",
        'run("Pad", np.zeros((0, 4), np.float32), np.int64([0, 2, 0, 1]), mode="wrap")',
    ),
    Fault(
        _TRANSPOSED, lambda _, v: v.kind == "error" and "may be too large for stride" in v.detail,
        "`output_padding` must be less than the stride, even where the dilation is larger",
        'run("ConvTranspose", *np.ones((2, 1, 1, 2), np.float32), dilations=[2], output_padding=[1])',
    ),
    Fault(
        "fast_gelu one_hot", when("error", also=has_rank_0), "It refuses a tensor of rank 0",
        'run("FastGelu", np.float32(1), domain="com.microsoft")',
    ),
    Fault(
        "pad reflect_pad", when("error", also=lambda call: min(call["pad"]) < 0), "It crops before it reflects",
        'run("Pad", np.float32([1, 2, 3]), np.int64([1, -2]), mode="reflect")', convention=True,
    ),
    Fault(
        "einsum", when("error", also=lambda call: "..." in call["equation"]),
        "It takes an ellipsis only with one rank throughout, and with an output that spells it",
        'run("Einsum", np.ones((2, 2), np.float32), equation="i...->i")', convention=True,
    ),
]  # fmt: skip
