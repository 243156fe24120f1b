"""The CPU's paths for large tensors, which quick cases do not reach: they conform, and threads change no bit."""

import numpy as np
import pytest
from no_fault import assert_no_fault

import opgold
from opgold.spec.dtypes import dtype_of

random = np.random.default_rng(0)
OVERHANGING = {"stride": 2, "padding": 1, "ceil_mode": True}
ATTENTION = "scaled_dot_product_attention"


def normal(*shape, dtype="f32"):
    return random.standard_normal(shape, np.float32).astype(dtype_of(dtype))


def decoding(dtype):
    mask = random.random((6, 2, 301)) < 0.5
    mask[1, 0] = False
    keys = {name: normal(2, 3, 301, 41, dtype=dtype) for name in ("key", "value")}
    return {"x": normal(2, 6, 2, 41, dtype=dtype), **keys, "attn_mask": mask}


def spotted(*shape):
    """With ties, NaN, and windows that hold only −inf."""
    x = normal(*shape)
    return np.where(x < 1, -np.inf, np.where(x > 3, np.nan, x.round()))


def conv(x, weight, dtype="f32", **attributes):
    shapes = {"x": x, "weight": weight, "bias": weight[:1]}
    return {name: normal(*shape, dtype=dtype) for name, shape in shapes.items()} | attributes


def spread(x, weight, dtype="f32", groups=1):
    settings = {"stride": [3, 2], "padding": 1, "output_padding": 1, "dilation": [2, 1], "groups": groups}
    return conv(x, weight, dtype, **settings) | {"bias": normal(groups * weight[1], dtype=dtype)}


def codes(dtype, *shape):
    return random.integers(*dtype_of(dtype).bounds, shape, endpoint=True).astype(dtype_of(dtype))


def coded(dtype, scales, **others):
    return {"x": normal(2, 3, 320), "weight": codes(dtype, 301, 320), "scale": abs(normal(*scales)), **others}


def in_scheme(scheme, *rows):
    return {
        "x": normal(*rows, 640),
        "weight": opgold.evaluate("quantize_to_scheme", normal(301, 640), scheme=scheme),
        "scheme": scheme,
    }


def halves(x, other):
    return {"x": x.astype(dtype_of("bf16")), "other": other.astype(dtype_of("bf16"))}


CALLS = {
    "streamed": ("add", lambda: {"x": normal(1030, 2051)[:, 2:], "other": normal(2049)}),
    "fused": ("mul", lambda: {"x": normal(601, 901, dtype="f16"), "other": normal(601, 1, dtype="f16")}),
    "fused cast": ("cast", lambda: {"x": 99 * normal(601, 901, dtype="f64"), "target": "bf16"}),
    "fused rows": ("softmax", lambda: {"x": normal(601, 901, dtype="bf16")}),
    "rows with gaps": ("layer_norm", lambda: {"x": normal(1100, 1003, dtype="bf16")[:, 2:]}),
    "one fused pass": (
        "rms_norm",
        lambda: {"x": normal(1100, 1001, dtype="f16"), "weight": normal(1001, dtype="f16")},
    ),
    "by row": ("sub", lambda: {"x": normal(301, 1), "other": normal(301, 1501)}),
    "scan across": ("cummax", lambda: {"x": normal(2, 70, 601).round(), "dim": 1}),
    "fold across": ("argmin", lambda: {"x": normal(2, 70, 601).round(), "dims": [1]}),
    "short rows": ("add", lambda: {"x": normal(41, 1, 99, 67), "other": normal(3, 1, 67)}),
    "narrow rows": ("sub", lambda: {"x": normal(7, 1301, 3, dtype="f16"), "other": normal(7, 1, 3, dtype="f16")}),
    "few narrow rows": ("pixel_shuffle", lambda: {"x": normal(2, 12, 37, 45), "upscale_factor": 2}),
    "transposed copy": ("contiguous", lambda: {"x": codes("u8", 3, 131, 2, 99).transpose(0, 3, 2, 1)[::-1]}),
    "transposed operand": ("add", lambda: {"x": normal(301, 259, dtype="f64").T, "other": normal(301, dtype="f64")}),
    "transposed cast": ("cast", lambda: {"x": 1e9 * normal(301, 259).T, "target": "i32"}),
    "reversed": ("flip", lambda: {"x": normal(301, 1259), "dims": [1]}),
    "fused columns": ("softmax", lambda: {"x": normal(2, 269, 1031, dtype="bf16"), "dim": 1}),
    "converted columns": ("var", lambda: {"x": normal(269, 301, dtype="f16")[:, ::-1], "dims": [0]}),
    "segments of columns": ("mean", lambda: {"x": normal(2, 9001, 67).round(), "dims": [1]}),
    "short rows as columns": ("log_softmax", lambda: {"x": normal(3001, 2)}),
    "transposed rows as columns": ("amax", lambda: {"x": codes("i16", 301, 259).T, "dims": [1]}),
    "axes apart": ("nansum", lambda: {"x": codes("i8", 7, 9, 11, 3, 13, 5), "dims": [0, 2, 4, 5]}),
    "minimum of axes apart": ("amin", lambda: {"x": normal(37, 9, 211), "dims": [0, 2]}),
    "scattered lines": (
        "index_add",
        lambda: {"x": normal(2, 9, 1031), "dim": 1, "indices": random.integers(9, size=23), "src": normal(2, 23, 1031)},
    ),
    "search": ("min", lambda: {"x": np.where(normal(99, 301) > 2.9, np.nan, normal(99, 301).round()), "dim": 1}),
    "separable maximum": (
        "max_pool2d",
        lambda: {"x": normal(1, 241, 243), "kernel_size": 3, **OVERHANGING, "dilation": 2},
    ),
    "separable average": ("avg_pool2d", lambda: {"x": normal(1, 241, 243), "kernel_size": 3, **OVERHANGING}),
    "maxima across planes": ("max_pool2d", lambda: {"x": spotted(2, 9, 141, 83), "kernel_size": 3, **OVERHANGING}),
    "indices across planes": (
        "max_pool2d_with_indices",
        lambda: {"x": spotted(2, 9, 141, 83), "kernel_size": 3, **OVERHANGING, "dilation": 2},
    ),
    "averages across planes": (
        "avg_pool3d",
        lambda: {"x": normal(37, 5, 4, 7, dtype="bf16"), "kernel_size": 3, **OVERHANGING, "count_include_pad": False},
    ),
    "separable adaptive": (
        "adaptive_avg_pool2d",
        lambda: {"x": normal(2, 21, 41, 43, dtype="f16"), "output_size": [7, 50]},
    ),
    "whole planes": ("adaptive_avg_pool2d", lambda: {"x": normal(9, 201, 7, 7, dtype="bf16"), "output_size": [1, 1]}),
    "separable adaptive maximum": ("adaptive_max_pool2d", lambda: {"x": normal(42, 41, 43), "output_size": [7, 50]}),
    "filter": ("upsample_bicubic2d", lambda: {"x": normal(1, 2, 9, 300), "sizes": [20, 701]}),
    "q4_0": ("qlinear_woq", lambda: in_scheme("q4_0")),
    "tiles of q4_0": ("qlinear_woq", lambda: in_scheme("q4_0", 23)),
    "q8_0": ("qlinear_woq", lambda: in_scheme("q8_0")),
    "signed nibbles": ("qlinear_woq", lambda: coded("i4", (301, 10), block_size=32, zero_point=codes("i4", 301, 10))),
    "float codes": ("qlinear_woq", lambda: coded("i8", ()) | {"weight": normal(301, 320, dtype="f8e4m3")}),
    "blocks of codes": ("qlinear_woq", lambda: coded("u4", (301, 4), block_size=96, zero_point=codes("u4", 301, 4))),
    "rows of codes": ("qlinear_woq", lambda: coded("i8", (301,), quant_axis=0, bias=normal(301), activation="relu")),
    "blocks across rows": ("qlinear_woq", lambda: coded("i4", (10, 320), quant_axis=0, block_size=32)),
    "panels": ("matmul", lambda: {"x": normal(2, 1100, 37).swapaxes(1, 2), "other": normal(1100, 131)[:, ::-1]}),
    "transposed panels": ("matmul", lambda: {"x": normal(70, 67, dtype="f64"), "other": normal(99, 67, dtype="f64").T}),
    "shallow panels": ("matmul", lambda: {"x": normal(2, 23, 1001), "other": normal(1001, 603)}),
    "scattered factors": ("matmul", lambda: {"x": normal(1100, 131).T, "other": normal(2, 1100, 137)}),
    "pairs": ("matmul", lambda: halves(normal(131, 514), normal(514, 259))),
    "pairs in place": ("matmul", lambda: halves(normal(514, 131).T, normal(259, 514).T)),
    "subnormal pairs": ("matmul", lambda: halves(normal(131, 514) * 2.0**-130, normal(514, 259) * 2.0**100)),
    "odd pairs": ("matmul", lambda: halves(normal(3, 37, 2401), normal(3, 2401, 45))),
    "one pair": ("matmul", lambda: halves(normal(601, 2), normal(2, 603))),
    "swapped factors": ("matmul", lambda: {"x": normal(2, 31, 1201), "other": normal(2, 301, 1201).swapaxes(1, 2)}),
    "tall thin dots": ("matmul", lambda: {"x": normal(11, 301, dtype="f16"), "other": normal(203, 301, dtype="f16").T}),
    "tall thin sums": ("matmul", lambda: {"x": normal(2, 15, 503), "other": normal(503, 131)[None]}),
    "thin dots": ("matmul", lambda: {"x": normal(3, 1001, dtype="f16"), "other": normal(603, 1001, dtype="f16").T}),
    "thin sums": ("matmul", lambda: {"x": normal(2, 3, 503), "other": normal(2, 503, 1031)}),
    "thin column": ("matmul", lambda: {"x": normal(1031, 503), "other": normal(503)}),
    "decoding": (ATTENTION, lambda: decoding("f16")),
    "one token": (
        "moe",
        lambda: (
            {"x": normal(1, 70), "router_logits": normal(1, 5), "top_k": 2, "fc1_bias": normal(5, 90)}
            | {"fc1_experts": normal(5, 90, 70) / 8, "fc2_experts": normal(5, 70, 90) / 8}
        ),
    ),
    "a product for each expert": (
        "moe",
        lambda: (
            {"x": normal(530, 70), "router_logits": normal(530, 5), "top_k": 2, "fc1_bias": normal(5, 90)}
            | {"fc1_experts": normal(5, 90, 70) / 8, "fc2_experts": normal(5, 70, 90) / 8}
        ),
    ),
    "picked columns": ("index", lambda: {"x": normal(203, 301), "indices": [slice(None), np.arange(-301, 301, 3)]}),
    "picked short lines": ("index", lambda: {"x": normal(9, 203, 47), "indices": [slice(None), np.arange(-203, 203)]}),
    "short gathers": (
        "gather",
        lambda: {"x": normal(3001, 16), "dim": 1, "index": random.integers(16, size=(3001, 7))},
    ),
    "radix sort": ("sort", lambda: {"x": normal(9, 1001, dtype="f64").round(2), "descending": True}),
    "counted sort": ("sort", lambda: {"x": normal(40, 127).round(1)}),
    "long sort": ("sort", lambda: {"x": np.where(normal(3, 5001) > 2, np.nan, normal(3, 5001))}),
    "widest keys": ("argsort", lambda: {"x": codes("i64", 2, 2049), "stable": True}),
    "top of many tiles": ("topk", lambda: {"x": normal(3100, 7, dtype="f16"), "k": 1030, "dim": 0, "largest": False}),
    "top of ties": ("topk", lambda: {"x": normal(5, 2500).round(), "k": 40}),
    "top of a tile": ("topk", lambda: {"x": normal(5, 2500), "k": 40}),
    "selection": (
        "kthvalue",
        lambda: {"x": np.stack([normal(5001).round(1), np.arange(5001, dtype="f4") % 2500]), "k": 77},
    ),
    "long scans": ("cumsum", lambda: {"x": normal(3, 9001), "dim": 1}),
    "blocks of searches": (
        "bucketize",
        lambda: {"x": normal(1301).round(1), "boundaries": np.sort(normal(99).round(1))},
    ),
    "groups across chunks": (
        "unique",
        lambda: {"x": normal(30001).round(), "return_inverse": True, "return_counts": True},
    ),
    "groups": (
        "group_norm",
        lambda: {"x": normal(23, 15, 7, 5), "num_groups": 5, "weight": normal(15), "bias": normal(15)},
    ),
    "fused groups": (
        "instance_norm",
        lambda: {"x": normal(3, 37, 49, 51, dtype="bf16"), "bias": normal(37, dtype="bf16")},
    ),
    "narrow windows": ("conv2d", lambda: conv((3, 130, 7, 3), (13, 130, 3, 3), padding=[2, 1])),
    "narrow depthwise": ("conv2d", lambda: conv((5, 150, 7, 3), (150, 1, 3, 3), padding=1, groups=150)),
    "padded volume": ("conv3d", lambda: conv((2, 3, 9, 10, 21), (5, 3, 2, 3, 3), padding=[1, 0, 2], stride=2)),
    "windows": ("conv2d", lambda: conv((2, 6, 37, 45), (14, 3, 3, 3), padding=1, groups=2)),
    "strided windows": ("conv2d", lambda: conv((2, 6, 37, 45), (7, 6, 3, 2), stride=2, dilation=[1, 3])),
    "wide steps": ("conv1d", lambda: conv((2, 9, 2001), (7, 9, 5), stride=3)),
    "depthwise": ("conv2d", lambda: conv((2, 33, 37, 45), (66, 1, 3, 3), padding=1, groups=33)),
    "few strided channels": ("conv2d", lambda: conv((2, 1, 137, 145), (2, 1, 3, 3), stride=2)),
    "depthwise strips": ("conv2d", lambda: conv((2, 19, 150, 45), (19, 1, 3, 5), padding=[4, 1], groups=19)),
    "depthwise bands": ("conv1d", lambda: conv((2, 19, 2001), (19, 1, 5), "bf16", padding=7, groups=19)),
    "swapped windows": ("conv2d", lambda: conv((3, 262, 7, 9), (166, 131, 3, 3), padding=1, groups=2)),
    "paired channels": ("conv2d", lambda: conv((3, 14, 19, 21), (70, 7, 3, 3), "bf16", padding=1, groups=2)),
    "overlaps across planes": ("conv_transpose2d", lambda: spread((6, 3, 61, 37), (3, 3, 4, 3))),
    "spread channels": ("conv_transpose2d", lambda: spread((2, 6, 61, 37), (6, 19, 5, 2), groups=2)),
    "spread pairs": ("conv_transpose2d", lambda: spread((2, 7, 21, 17), (7, 19, 3, 3), "bf16")),
    "strided depthwise": ("conv2d", lambda: conv((2, 33, 37, 45), (33, 1, 3, 3), stride=2, groups=33)),
}


@pytest.mark.parametrize("path", CALLS)
def test_a_tuned_path(monkeypatch, path):
    op, arguments, results = CALLS[path][0], CALLS[path][1](), []
    monkeypatch.setattr("opgold.fast.cpu.threads.WORK_PER_THREAD", 1 << 10)
    for threads in ("1", "3"):
        monkeypatch.setenv("OPGOLD_THREADS", threads)
        results.append(opgold.evaluate(op, backend="cpu", **arguments))
    np.testing.assert_equal(*results)
    np.testing.assert_equal(opgold.evaluate(op, backend="cpu", **arguments), results[0])  # From a plan, if it has one.
    # Some of the cast's numbers are out of range.
    (assert_no_fault if path == "transposed cast" else opgold.assert_conforms)(op, results[1], **arguments)
