"""The common ops at fixed shapes: large, cache-sized and small."""

from workloads import families as on
from workloads import layers


def _and_in(workload, *dtypes):
    return [workload, *map(workload.narrowed, dtypes)]


def large():
    flat, rows, image = (1 << 22,), (4096, 1024), (4, 64, 112, 112)
    yield from _and_in(on.binary("add", (2048, 2048)), "bf16")
    yield from _and_in(on.unary("gelu", flat), "f16")
    yield on.binary("mul", (8, 67, 75, 75), (67, 1, 1))
    yield from (on.unary("exp", flat), on.unary("tanh", flat), on.unary("sigmoid", (1001, 3001)))
    yield from (on.unary("silu", flat).narrowed("bf16"), on.cast(flat))

    yield on.reduction("sum", flat)
    yield from _and_in(on.reduction("sum", rows, 1), "bf16")
    yield from (on.reduction("sum", (2049, 2047), 0), on.reduction("mean", (32, 257, 511), 1))
    yield from (on.reduction("var", rows, 1), on.reduction("amax", rows, 1), on.reduction("argmax", (64, 50257), 1))
    yield from (on.cumsum((2000, 1000), 1), on.cumsum((2000, 1000), 0), on.topk((64, 50257), 50), on.sort((256, 1000)))

    yield from _and_in(on.softmax(rows), "f16")
    yield from (on.softmax((32768, 77)), on.softmax((8, 21, 129, 129), 1), on.softmax((64, 50257), op="log_softmax"))
    yield from _and_in(on.layer_norm(rows), "bf16")
    yield from _and_in(on.rms_norm(rows), "f16")
    yield on.group_norm((4, 128, 64, 64), 32)

    yield from _and_in(on.matmul((1024, 1024), (1024, 1024)), "bf16")
    yield from (on.matmul((333, 777), (777, 555)), on.matmul((48, 197, 64), (48, 64, 197)), on.linear(256, 2048, 2048))
    yield from _and_in(on.linear(1, 2048, 2048), "f16", "bf16")
    yield from (layers.four_bit_layer(1), layers.four_bit_layer(64))

    yield from (on.conv((2, 64, 56, 56), (64, 64, 3, 3)), on.conv((2, 3, 224, 224), (64, 3, 7, 7), stride=2))
    yield from (on.conv((2, 256, 28, 28), (128, 256, 1, 1)), on.conv((2, 96, 57, 57), (96, 1, 3, 3)))
    yield on.conv((1, 80, 3000), (384, 80, 3)).narrowed("f16")
    yield from (on.pool("max_pool2d", image, 3, 2, 1), on.pool("avg_pool2d", image, 2, 2))

    yield from (on.where((2048, 1024)), on.embedding(4096, (8192, 768)), on.gather((1024, 1024)))
    yield layers.upsampling((2, 32, 100, 100), 200)

    yield from _and_in(on.attention((1, 8, 1024, 64), causal=True), "bf16")
    yield on.attention((4, 12, 197, 64))
    yield from _and_in(on.attention((1, 32, 1, 128), (1, 8, 2049, 128)), "f16")
    yield from _and_in(layers.rotary_embedding(32, 512, 128), "bf16")
    yield layers.mixture_of_experts(128)
    yield from _and_in(layers.mixture_of_experts(1), "bf16")

    # The others may fit in a large last cache, where a copy is much faster than memory is.
    beyond = 8192, 4096
    sums = on.reduction("sum", beyond, 1), on.reduction("sum", beyond, 0)
    yield from (each.narrowed("bf16") for each in (on.binary("add", beyond), *sums, on.layer_norm(beyond)))


def cache_sized():
    """From 100 KB to 2 MB."""
    rows, image = (256, 1024), (1, 64, 56, 56)
    yield from (on.binary("add", (256, 256)), on.binary("mul", (197, 768), (768,)), on.where((300, 300)))
    yield from (on.unary("relu", image), on.unary("exp", (100_000,)), on.unary("gelu", (128, 1024)), on.cast(rows))
    yield from (on.reduction("sum", rows, 1), on.reduction("sum", rows, 0), on.reduction("amax", (2048, 49), 1))
    yield from (on.softmax((12, 64, 64)), on.softmax((4, 32000)), on.cumsum((100, 500), 1), on.topk((1, 50257), 40))
    yield from _and_in(on.layer_norm((197, 384)), "bf16")
    yield on.rms_norm((32, 4096)).narrowed("bf16")
    yield from (on.matmul((192, 192), (192, 192)), on.matmul((12, 64, 64), (12, 64, 64)), on.linear(16, 512, 512))
    yield from (on.conv((1, 96, 35, 35), (96, 96, 3, 3)), on.pool("max_pool2d", image, 2, 2))
    yield from (on.attention((1, 12, 64, 64)), on.embedding(128, (1000, 512)), on.concat((128, 384), 1))


def small():
    """Up to 64 KB, where the fixed cost of a call weighs most."""
    rows = 32, 128
    yield from (on.binary("add", rows), on.binary("mul", rows, (128,)), on.where(rows), on.cast((16384,)))
    yield from (on.unary("exp", (1000,)), on.unary("tanh", (8, 512)), on.unary("silu", (1, 11008)))
    yield from (on.reduction("sum", (10_000,)), on.reduction("mean", rows, 1), on.reduction("argmax", (8, 1000), 1))
    yield from (on.softmax((64, 10)), on.layer_norm((1, 768)), on.rms_norm((1, 4096)), on.sort((4, 100)))
    yield from (on.matmul((32, 32), (32, 32)), on.linear(1, 128, 128), on.conv((1, 8, 14, 14), (16, 8, 3, 3)))
    yield from (on.attention((1, 4, 16, 32)), on.gather(rows), on.concat(rows, 0))
