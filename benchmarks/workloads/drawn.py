"""The common ops at shapes that are drawn from a seed, so that no kernel can have been tuned to them."""

from math import exp, log
from random import Random

from workloads import families as on

ROUNDS = 3


class _Draws(Random):
    def length(self, least, most):
        """Every octave is as likely."""
        return round(exp(self.uniform(log(least), log(most))))

    def matrix(self, most=1 << 21):
        columns = self.length(16, 8192)
        return max(self.length(1 << 14, most) // columns, 2), columns

    def image(self, least_channels=8):
        side = self.length(7, 64)
        return self.length(1, 4), self.length(least_channels, 192), side, side

    def narrowed(self, workload):
        return workload.narrowed(self.choice(["f32"] * 4 + ["bf16"]))


def _one_of_each_family(draw):
    unary = draw.choice(["exp", "log", "sqrt", "tanh", "sigmoid", "erf", "relu", "gelu", "silu"])
    yield draw.narrowed(on.unary(unary, draw.matrix()))
    rows, columns = draw.matrix()
    binary, other = draw.choice(["add", "sub", "mul", "div", "maximum"]), draw.choice([None, (columns,), (rows, 1)])
    yield draw.narrowed(on.binary(binary, (rows, columns), other))
    yield draw.narrowed(on.reduction(draw.choice(["sum", "mean", "amax", "argmax"]), draw.matrix(), draw.randrange(2)))
    yield draw.narrowed(on.softmax(draw.matrix(), op=draw.choice(["softmax", "log_softmax"])))
    yield draw.narrowed(draw.choice([on.layer_norm, on.rms_norm])(draw.matrix()))
    shape = draw.matrix(1 << 18)
    yield draw.choice([on.cumsum(shape, draw.randrange(2)), on.topk(shape, draw.length(1, 16)), on.sort(shape)])
    shape = draw.matrix(1 << 20)
    yield draw.choice([on.concat(shape, draw.randrange(2)), on.gather(shape), on.embedding(shape[0], shape)])

    rows, depth, columns = (draw.length(16, 768) for _ in range(3))
    yield on.matmul((rows, depth), (depth, columns))
    yield on.linear(draw.length(1, 128), draw.length(64, 2048), draw.length(64, 2048))
    image, size = draw.image(3), draw.choice([1, 3, 3, 5])
    yield on.conv(image, (draw.length(8, 128), image[1], size, size), draw.choice([1, 1, 2]))
    image, size = draw.image(), draw.choice([3, 5])
    pooling = on.pool(draw.choice(["max_pool2d", "avg_pool2d"]), image, draw.choice([2, 3]), 2)
    yield draw.choice([pooling, on.conv(image, (image[1], 1, size, size))])
    queries = draw.length(1, 2), draw.length(2, 12), draw.length(16, 384), draw.choice([32, 64, 80, 128])
    yield on.attention(queries, causal=draw.random() < 0.5)


def workloads(seed):
    draw = _Draws(seed)
    for _ in range(ROUNDS):
        yield from _one_of_each_family(draw)
