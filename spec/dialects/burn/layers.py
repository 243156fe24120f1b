"""Embeddings, linear layers, attention and Fourier transforms."""

from math import inf, prod

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.burn.int_tensor import flat
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import ArgumentError
from opgold.spec.rules.ops.burn_modules import require_shape


def widened(core: Core, x: Value) -> Value:
    """In the compute type, so that a long chain of core ops rounds to 16 bits only at its end."""
    return core.cast(x, dtype_of(x.dtype).compute)


def _rows(core: Core, x: Value) -> Value:
    return core.reshape(x, [prod(x.shape[:-1]), x.shape[-1]])


def embedding_backward(core: Core, weights: Value, output_grad: Value, indices: Value) -> Value:
    require_shape(core.call, "output_grad", (*indices.shape, weights.shape[1]))
    return core.index_add(core.zeros(weights.shape, weights.dtype), 0, flat(core, indices), _rows(core, output_grad))


def linear_weight_backward(core: Core, x: Value, output_grad: Value) -> Value:
    require_shape(core.call, "output_grad", (*x.shape[:-1], *(output_grad.shape[-1:] or (1,))))
    return core.matmul(_rows(core, x), _rows(core, output_grad), transpose_a=True)


def linear_bias_backward(core: Core, output_grad: Value) -> Value:
    return core.sum(_rows(core, output_grad), 0)


def attention(
    core: Core, query: Value, key: Value, value: Value, mask: Value | None, attn_bias: Value | None,
    scale: float | None, softcap: float | None, is_causal: bool,
) -> Value:  # fmt: skip
    scores = attn_bias
    if mask is not None:
        scores = core.logical_not(mask) if attn_bias is None else core.masked_fill(attn_bias, mask, -inf)
    return core.attention(query, key, value, scores, is_causal=is_causal, q_scale=scale, softcap=softcap)


def _power_of_two(core: Core, n: int) -> int:
    if n < 1 or n & (n - 1):
        raise ArgumentError(core.call.name, "n", f"must be a power of two, but is {n}")
    return n


def rfft(core: Core, signal: Value, dim: int, n: int | None) -> list[Value]:
    spectrum = core.rfft(core.transpose(signal, dim, -1), _power_of_two(core, n or signal.shape[dim]))
    return [core.transpose(core.cast(part(spectrum), signal.dtype), dim, -1) for part in (core.real, core.imag)]


def irfft(core: Core, spectrum_re: Value, spectrum_im: Value, dim: int, n: int | None) -> Value:
    """The sums of cosines and of sines are parts of forward transforms. The second half mirrors the first."""
    size = _power_of_two(core, n or 2 * (spectrum_re.shape[dim] - 1))
    half = size // 2

    def bins(spectrum: Value, start: int, stop: int) -> Value:
        """Those from start to stop in their places, and zeros before them."""
        return core.constant_pad(core.index(spectrum, [..., slice(start, stop)]), [start, 0])

    re, im = (widened(core, core.transpose(part, dim, -1)) for part in (spectrum_re, spectrum_im))
    # Each inner bin stands for its mirror image too.
    weights = core.constant_pad(core.full([max(half - 1, 0)], 2, re.dtype), [1, min(half, 1)], 1)
    re = bins(re, 0, half + 1)
    cosines = core.real(core.rfft(core.mul(re, core.narrow(weights, 0, 0, re.shape[-1])), size))
    sines = core.imag(core.rfft(core.mul(bins(im, 1, half), 2), size))
    mirrored = core.flip(core.index(core.sub(cosines, sines), [..., slice(1, half)]), [-1])
    signal = core.div(core.concat([core.add(cosines, sines), mirrored], -1), size)
    return core.transpose(core.cast(signal, spectrum_re.dtype), dim, -1)
