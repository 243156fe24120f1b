"""The problems: what opgold is asked, on inputs of which shapes. Outputs are small and sums are long."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .kernels import HEAD_WIDTH


def fused_attention(query, key, value):
    return ((query @ key.transpose(-1, -2)) * HEAD_WIDTH**-0.5).softmax(-1) @ value


def unrolled_recurrence(x, decay):
    state = x[0]
    for step in range(1, x.shape[0]):
        state = decay[step] * state + x[step]
    return state


def mlp(x, up, down):
    return (x @ up).gelu() @ down


def block_of(layer_norm, attention, feed_forward):
    def block(x, gain, bias, to_query, to_key, to_value, to_output, up, down):
        normalized, by_head = layer_norm(x, gain, bias), [x.shape[0], x.shape[1] // HEAD_WIDTH, HEAD_WIDTH]
        heads = [(normalized @ weight).reshape(by_head).transpose(0, 1) for weight in (to_query, to_key, to_value)]
        x = x + attention(*heads).transpose(0, 1).reshape(list(x.shape)) @ to_output
        return x + feed_forward(layer_norm(x, gain, bias), up, down)

    return block


def _factors(source, n):
    return source.activations(32, n), source.weights(n, 64)


def _image_and_filters(source, n):
    # Drawn with the channels last, so that the data's structure runs along the sum.
    return source.activations(1, 10, 10, n // 9).transpose(0, 3, 1, 2), source.weights(32, n // 9, 3, 3)


def _rows(source, n):
    return (source.activations(int(np.clip(2**16 // n, 1, 16)), n),)


def _rows_and_gain(source, n):
    return *_rows(source, n), source.gain(n)


def _rows_gain_and_bias(source, n):
    return *_rows_and_gain(source, n), source.bias(n)


def _queries_keys_and_values(source, n):
    values = source.activations(1, HEAD_WIDTH, n).swapaxes(1, 2)
    return source.activations(1, 32, HEAD_WIDTH), source.weights(1, n, HEAD_WIDTH), values


def _logits_and_classes(source, n):
    return source.activations(4, n), source.rng.integers(n, size=4)


def _predictions_and_targets(source, n):
    return source.activations(n), source.weights(n)


def _delta_tokens(source, n):
    keys = source.weights(1, n, 1, 128)
    # The rule is stable only for keys of length at most 1.
    keys = keys / np.linalg.norm(keys, axis=-1, keepdims=True)
    beta, gate = source.rng.uniform(0.1, 0.9, (1, n, 1)), source.rng.uniform(-0.05, 0, (1, n, 1))
    return source.activations(1, n, 1, 128), keys, source.activations(1, n, 1, 32), beta, gate


def _terms_and_decays(source, n):
    return source.activations(512, n).T, source.rng.uniform(0.9, 1, (n, 512))


def _mlp_inputs(source, n):
    return source.activations(16, 512), source.layer(512, n), source.layer(n, 64)


def _block_inputs(source, n):
    layers = *(source.layer(256, 256) for _ in range(4)), source.layer(256, n), source.layer(n, 256)
    return source.activations(32, 256), source.gain(256), source.bias(256), *layers


@dataclass(frozen=True)
class Problem:
    name: str  # Also that of its method of `Kernel`.
    lengths: tuple[int, ...]
    draw: Callable
    parts: str  # These choose its styles and faults.
    op: str | Callable | None = None
    attributes: dict = field(default_factory=dict)
    keywords: tuple[str, ...] = ()  # The names of its last inputs, where they cannot be given by position.

    def call(self, inputs):
        positional = len(inputs) - len(self.keywords)
        named = dict(zip(self.keywords, inputs[positional:], strict=True))
        return self.op or self.name, tuple(inputs[:positional]), named | self.attributes


SUM = "sum accumulator"
PRODUCT = f"{SUM} product multiply-add"
ATTENTION = f"{PRODUCT} softmax attention"
ALONG_ROWS = {"dims": [-1]}
BLOCK = block_of(lambda x, gain, bias: x.layer_norm(weight=gain, bias=bias), fused_attention, mlp)

PROBLEMS = [
    Problem("matmul", (256, 4096, 16384), _factors, PRODUCT),
    Problem("conv2d", (2304,), _image_and_filters, PRODUCT),
    Problem("sum", (10_000, 1_000_000), _rows, SUM, attributes=ALONG_ROWS),
    Problem("mean", (10_000, 1_000_000), _rows, SUM, attributes=ALONG_ROWS),
    Problem("var", (4096,), _rows, f"{SUM} variance", attributes=ALONG_ROWS),
    Problem("cumsum", (16384,), _rows, "accumulator"),
    Problem("softmax", (32768,), _rows, f"{SUM} softmax", attributes={"dim": -1}),
    Problem("layer_norm", (4096,), _rows_gain_and_bias, f"{SUM} variance eps", keywords=("weight", "bias")),
    Problem("rms_norm", (4096,), _rows_and_gain, f"{SUM} eps", attributes={"eps": 1e-5}, keywords=("weight",)),
    Problem("attention", (1024, 4096), _queries_keys_and_values, ATTENTION, "scaled_dot_product_attention"),
    Problem("fused_attention", (1024,), _queries_keys_and_values, ATTENTION, fused_attention),
    Problem("cross_entropy", (32768,), _logits_and_classes, f"{SUM} softmax"),
    Problem("mse_loss", (65536,), _predictions_and_targets, SUM),
    Problem("gated_delta", (64,), _delta_tokens, f"{PRODUCT} state", "gated_delta_update"),
    Problem("unrolled_recurrence", (64,), _terms_and_decays, "multiply-add state", unrolled_recurrence),
    Problem("mlp", (2048,), _mlp_inputs, f"{PRODUCT} gelu", mlp),
    Problem("block", (1024,), _block_inputs, f"{ATTENTION} variance eps gelu", BLOCK),
]
BY_NAME = {problem.name: problem for problem in PROBLEMS}
