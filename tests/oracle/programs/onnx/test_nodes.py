"""What ONNX's own node tests lack: older opsets, and ONNX Runtime's operators. Its results must pass, and not when off."""

# ruff: noqa: E501 - a table of one node to a line.
import numpy as np
import pytest

from onnx_models import Graph, runtimes_dump
from opgold import Program

MS = "com.microsoft."
u8, i8, i32 = np.uint8, np.int8, np.int32


def x(g, *shape):
    return g.input(f"x{len(g.inputs)}", shape)


def ints(g, *shape, dtype=i32):
    return g.input(f"n{len(g.inputs)}", shape, dtype)


def coded(g, *shape):
    """With their scale and zero point."""
    return g("QuantizeLinear", x(g, *shape), 0.009, u8(120)), 0.009, u8(120)


def restored(g, codes):
    return g("DequantizeLinear", codes, 0.02, u8(100))


def tables(positions, pairs):
    angles = np.arange(positions)[:, None] * 0.7 ** np.arange(pairs)
    return np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)


def grouped(g, tokens, past, last, rotary=False, packed=False, **options):
    parts = [x(g, len(last), tokens, 128), None, None] if packed else [x(g, len(last), tokens, n) for n in (64, 32, 32)]
    caches = [None if past is None else x(g, len(last), 2, past, 16) for _ in "kv"]
    rest = i32(last), i32(max(last) + 1), *tables(16, 8)[: 2 * rotary]
    heads = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": int(rotary)}
    return g(MS + "GroupQueryAttention", *parts, *caches, *rest, outputs=3, **heads, **options)


def in_bits(g, bits=4, zero_points=False, k=64, **options):
    packed, scales = g.codes(6, -(-k // 32), 4 * bits, most=255), g.normal(6 * -(-k // 32), scale=0.1)
    zeros = g.codes(6 * -(-bits * -(-k // 32) // 8), most=255) if zero_points else None
    sizes = {"K": k, "N": 6, "bits": bits, "block_size": 32}
    return g(MS + "MatMulNBits", x(g, 2, 3, k), packed, scales, zeros, None, g.normal(6), **sizes, **options)


def recurrent(g, kind, gates, sides=2, **options):
    weights = g.normal(sides, gates * 5, 3), g.normal(sides, gates * 5, 5, scale=0.4), g.normal(sides, gates * 10)
    return g(kind, x(g, 4, 3, 3), *weights, ints(g, 3), x(g, sides, 3, 5), hidden_size=5, outputs=2, **options)


def filters(g):
    return g.codes(4, 3, 3, 3, dtype=i8, most=63)


OUT = 0.02, u8(100)
# fmt: off
NODES = {
    "softmax over trailing axes": (11, lambda g: g("Softmax", x(g, 2, 3, 4))),
    "clip by attributes": (9, lambda g: g("Clip", x(g, 9), min=-0.5, max=0.25)),
    "pad by attributes": (9, lambda g: g("Pad", x(g, 2, 3), pads=[1, 0, 0, 2], value=1.5)),
    "slice by attributes": (9, lambda g: g("Slice", x(g, 5, 6), starts=[1], ends=[-1], axes=[1])),
    "slice backwards": (13, lambda g: g("Slice", x(g, 7, 6), [-2, 9], [-99, 1], [0, 1], [-3, -2])),
    "split by attributes": (11, lambda g: g("Split", x(g, 5, 2), split=[2, 3], outputs=2)),
    "topk by attributes": (9, lambda g: g("TopK", x(g, 2, 9), k=3, outputs=2)),
    "upsample": (9, lambda g: g("Upsample", x(g, 1, 2, 3, 3), np.float32([1, 1, 2, 3]))),
    "resize 10": (10, lambda g: g("Resize", x(g, 1, 2, 3, 4), np.float32([1, 1, 2, 1.5]))),
    "group norm 18": (18, lambda g: g("GroupNormalization", x(g, 2, 4, 3), g.normal(2), g.normal(2), num_groups=2)),
    "same padding": (11, lambda g: g("Conv", x(g, 1, 3, 6, 7), g.normal(2, 3, 2, 3), auto_pad="SAME_LOWER", strides=[1, 2])),
    "uneven pool": (12, lambda g: g("MaxPool", x(g, 1, 2, 7, 8), kernel_shape=[3, 3], pads=[0, 0, 1, 2], strides=[2, 2], ceil_mode=1)),
    "uneven average": (11, lambda g: g("AveragePool", x(g, 1, 2, 7, 8), kernel_shape=[3, 3], pads=[0, 1, 1, 0], strides=[2, 2])),
    "what nonzero finds": (13, lambda g: g("GatherND", v := x(g, 4, 5), g("Transpose", g("NonZero", g("Relu", v))))),
    "lstm": (14, lambda g: recurrent(g, "LSTM", 4, direction="bidirectional")),
    "gru": (14, lambda g: recurrent(g, "GRU", 3, 1, direction="reverse", linear_before_reset=1)),
    "gelu": (17, lambda g: g(MS + "Gelu", x(g, 3, 8))),
    "bias gelu": (17, lambda g: g(MS + "BiasGelu", x(g, 3, 8), g.normal(8))),
    "fast gelu": (17, lambda g: g(MS + "FastGelu", x(g, 3, 8), g.normal(8))),
    "quick gelu": (17, lambda g: g(MS + "QuickGelu", x(g, 3, 8))),
    "fused matmul": (17, lambda g: g(MS + "FusedMatMul", x(g, 4, 2, 3), x(g, 2, 5, 3), alpha=0.3, transB=1, transBatchA=1)),
    "fused gemm": (17, lambda g: g(MS + "FusedGemm", x(g, 2, 3), g.normal(3, 4), g.normal(4), activation="LeakyRelu", activation_alpha=0.3)),
    "fused conv": (17, lambda g: g(MS + "FusedConv", x(g, 1, 3, 5, 5), g.normal(2, 3, 3, 3), g.normal(2), x(g, 1, 2, 3, 3), activation="Clip", activation_params=[-1.0, 2.0])),
    "simplified norm": (17, lambda g: g("SimplifiedLayerNormalization", x(g, 2, 3, 8), g.normal(8), epsilon=0.01)),
    "skip norm": (17, lambda g: g(MS + "SkipLayerNormalization", x(g, 2, 3, 8), x(g, 3, 8), *(g.normal(8) for _ in "abc"), outputs=[1, 0, 0, 1])),
    "skip rms norm": (17, lambda g: g(MS + "SkipSimplifiedLayerNormalization", x(g, 2, 3, 8), x(g, 2, 3, 8), g.normal(8), g.normal(8))),
    "embed norm": (17, lambda g: g(MS + "EmbedLayerNormalization", ints(g, 2, 5), ints(g, 2, 5), g.normal(9, 8), g.normal(7, 8), g.normal(2, 8), g.normal(8), g.normal(8), ints(g, 2, 5), outputs=2)),
    "attention by lengths": (17, lambda g: g(MS + "Attention", x(g, 3, 5, 8), g.normal(8, 24), g.normal(24), ints(g, 3), num_heads=2)),
    "attention with a past": (17, lambda g: g(MS + "Attention", x(g, 1, 3, 8), g.normal(8, 24), g.normal(24), i32([[1, 0, 1, 1, 1]]), x(g, 2, 1, 2, 2, 4), num_heads=2, unidirectional=1, outputs=2)),
    "cross attention": (17, lambda g: g(MS + "MultiHeadAttention", x(g, 2, 3, 8), x(g, 2, 4, 8), x(g, 2, 4, 6), g.normal(22), i32([[1, 1, 0, 0], [1, 1, 1, 0]]), x(g, 1, 2, 3, 4), num_heads=2, scale=0.7)),
    "heads with a past": (17, lambda g: g(MS + "MultiHeadAttention", *(x(g, 2, 3, 8) for _ in "qkv"), None, None, None, x(g, 2, 2, 2, 4), x(g, 2, 2, 2, 4), num_heads=2, unidirectional=1, outputs=3)),
    "grouped prompt": (17, lambda g: grouped(g, 5, None, [4, 4], rotary=True, packed=True, softcap=2.0)),
    "grouped prompt, empty past": (17, lambda g: grouped(g, 5, 0, [4, 4], local_window_size=2)),
    "grouped decoding": (17, lambda g: grouped(g, 1, 4, [4, 2], rotary=True, rotary_interleaved=1)),
    "grouped second prompt": (17, lambda g: grouped(g, 3, 4, [6], scale=0.4)),
    "rotary": (17, lambda g: g(MS + "RotaryEmbedding", x(g, 2, 3, 16), ints(g, 2, 3, dtype=np.int64), *tables(9, 4))),
    "rotary from an offset": (17, lambda g: g(MS + "RotaryEmbedding", x(g, 2, 2, 3, 8), [4], *tables(9, 4), interleaved=1)),
    "4 bits": (17, lambda g: in_bits(g, k=80)),
    "4 bits, zero points": (17, lambda g: in_bits(g, zero_points=True, k=96)),
    "4 bits by int8": (17, lambda g: in_bits(g, accuracy_level=4)),
    "8 bits by int8": (17, lambda g: in_bits(g, 8, True, accuracy_level=4)),
    "integers to float": (17, lambda g: g(MS + "MatMulIntegerToFloat", coded(g, 3, 8)[0], g.codes(8, 4, dtype=i8, most=63), 0.1, abs(g.normal(4)), u8(7), None, g.normal(4))),
    "dynamic matmul": (17, lambda g: g(MS + "DynamicQuantizeMatMul", x(g, 3, 8), g.codes(8, 4), 0.1, u8(60), g.normal(4))),
    "uneven conv of integers": (17, lambda g: g("ConvInteger", coded(g, 1, 3, 5, 5)[0], g.codes(4, 3, 3, 3), u8(120), u8(9), pads=[0, 1, 2, 0])),
    "qgemm": (17, lambda g: restored(g, g(MS + "QGemm", *coded(g, 3, 8), g.codes(4, 8, dtype=i8, most=63), 0.01, i8(0), i32([5, -900, 70, 0]), *OUT, transB=1))),
    "qlinear conv, channels last": (17, lambda g: restored(g, g(MS + "QLinearConv", *coded(g, 1, 5, 5, 3), filters(g), 0.01, i8(0), *OUT, channels_last=1, pads=[0, 0, 1, 1]))),
    "qlinear add": (17, lambda g: restored(g, g(MS + "QLinearAdd", *coded(g, 3, 8), *coded(g, 8), *OUT))),
    "qlinear mul": (17, lambda g: restored(g, g(MS + "QLinearMul", *coded(g, 3, 8), *coded(g, 8), *OUT))),
    "qlinear sigmoid": (17, lambda g: restored(g, g(MS + "QLinearSigmoid", *coded(g, 3, 8), *OUT))),
    "qlinear leaky relu": (17, lambda g: restored(g, g(MS + "QLinearLeakyRelu", *coded(g, 3, 8), *OUT, alpha=0.3))),
    "qlinear softmax": (17, lambda g: restored(g, g(MS + "QLinearSoftmax", *coded(g, 3, 8), 1 / 256, u8(0), opset=13))),
    "qlinear concat": (17, lambda g: restored(g, g(MS + "QLinearConcat", *OUT, *coded(g, 3, 2), *coded(g, 3, 4), axis=1))),
    "qlinear pool": (17, lambda g: restored(g, g(MS + "QLinearAveragePool", *coded(g, 1, 2, 4, 4), *OUT, kernel_shape=[2, 2]))),
    "qlinear global pool": (17, lambda g: restored(g, g(MS + "QLinearGlobalAveragePool", *coded(g, 1, 4, 4, 9), *OUT, channels_last=1))),
}
# fmt: on


@pytest.mark.parametrize("name", NODES)
def test_the_runtimes_result_passes(name, tmp_path):
    opset, build = NODES[name]
    build(g := Graph(opset))
    program = Program.load(g.save(tmp_path / "m.onnx"))
    dump = runtimes_dump(program, program.draw_inputs())
    found = program.diverge(dump=dump)
    assert found.summary["pass"] == len(program), str(found)
    slot = next(iter(program.outputs))
    assert program.diverge(dump=dump | {slot: (dump[slot] * 1.01).astype(dump[slot].dtype)}).culprit


def convolutional(g, quantized):
    def stored(y):
        return g("DequantizeLinear", g("QuantizeLinear", y, 0.05, u8(110)), 0.05, u8(110)) if quantized else y

    def conv(y):
        if quantized:
            weight = g("DequantizeLinear", g.codes(16, 16, 3, 3, dtype=i8, most=63), 0.002, i8(0))
            bias = g("DequantizeLinear", np.arange(16, dtype=i32) * 99, float(np.float32(0.05) * np.float32(0.002)))
            return stored(g("Conv", y, weight, bias, pads=[1] * 4))
        statistics = g.normal(16), g.normal(16), g.normal(16), 0.5 + abs(g.normal(16))
        return g("BatchNormalization", g("Conv", y, g.normal(16, 16, 3, 3, scale=0.1), pads=[1] * 4), *statistics)

    first = conv(stored(x(g, 1, 16, 6, 6)))
    second = stored(g("Add", conv(first if quantized else g("Relu", first)), first))
    g("Gemm", g("Flatten", stored(g("GlobalAveragePool", second))), g.normal(16, 5), g.normal(5))


@pytest.mark.parametrize("quantized", [False, True])
def test_an_optimised_convolutional_network_passes(quantized, tmp_path):
    convolutional(g := Graph(), quantized)
    program = Program.load(g.save(tmp_path / "m.onnx"))
    found = program.diverge(dump=runtimes_dump(program, program.draw_inputs(), optimize=True))
    assert found.summary["pass"] == len(program), str(found)
    assert found.hidden
