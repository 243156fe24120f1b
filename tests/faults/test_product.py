import numpy as np
from scipy.special import expit


def situ(y, beta, linear_beta):
    gate, up = np.split(y, 2, -1)
    return beta * np.tanh(gate / beta) * expit(gate) * (linear_beta * np.tanh(up / linear_beta) if linear_beta else up)


def matmul(
    x, other, bias, activation, transpose_a, transpose_b, situ_beta, situ_linear_beta,
    *, product=np.matmul, finish=lambda y, bias, activate: activate(y + bias), gated=situ,
):  # fmt: skip
    activations = {
        None: lambda y: y,
        "relu": lambda y: np.maximum(y, 0),
        "silu": lambda y: y * expit(y),
        "situ": lambda y: gated(y, situ_beta, situ_linear_beta),
    }
    if activation not in activations:
        raise NotImplementedError
    compute = x.dtype if x.dtype.kind in "iu" else np.promote_types(x.dtype, "f4")
    a, b = x.astype(compute), other.astype(compute)
    a, b = a.mT if transpose_a else np.atleast_2d(a), b.mT if transpose_b else b[:, None] if b.ndim == 1 else b
    y = product(a, b).squeeze((-2,) * (x.ndim == 1) + (-1,) * (other.ndim == 1))
    return np.asarray(finish(y, 0 if bias is None else bias.astype(compute), activations[activation])).astype(x.dtype)


def first_terms(count):
    """A product over only `count(k)` of its k terms."""
    return {"product": lambda a, b: a[..., : count(a.shape[-1])] @ b[..., : count(a.shape[-1]), :]}


def only_where(test, product):
    return {"product": lambda a, b: (product if test(a.shape[-2], a.shape[-1], b.shape[-1]) else np.matmul)(a, b)}


def unwritten(lost):
    def product(a, b):
        m, n = a.shape[-2], b.shape[-1]
        return np.where(lost(np.arange(m)[:, None], np.arange(n), m, n), 0, a @ b)

    return {"product": product}


def tf32(a, b):
    a, b = ((x.view("u4") + 0x1000 >> 13 << 13).view("f4") for x in (a, b))
    return a @ b


def last_block_only(a, b):
    return a[..., -32:] @ b[..., -32:, :]


def carried_in(dtype, block):
    def product(a, b):
        y = a[..., :block] @ b[..., :block, :]
        for start in range(block, a.shape[-1], block):
            y = y.astype(dtype).astype(a.dtype) + a[..., start : start + block] @ b[..., start : start + block, :]
        return y

    return {"product": product}


def saturating_pairs(a, b):
    pairs = (a[..., k : k + 2].astype("i8") @ b[..., k : k + 2, :] for k in range(0, max(a.shape[-1], 1), 2))
    return sum(np.clip(pair, -32768, 32767) for pair in pairs)


def zeros_skipped(a, b):
    terms = a[..., None] * b[..., None, :, :]
    return np.where(a[..., None] == 0, 0, terms).sum(-2)


def first_batch_of_other(a, b):
    return a @ np.broadcast_to(b[(slice(1),) * (b.ndim - 2)], b.shape)


def packed_then_offset(x, other, **attrs):
    if other.size and not other.flags.c_contiguous:
        offset = (other.ctypes.data - other.base.ctypes.data) // other.itemsize
        other = np.roll(other.copy(), -offset)
    return matmul(x, other, **attrs)


def leading_dimension_ignored(where):
    def kernel(x, other, **attrs):
        if x.size and x.ndim == 2 and x.strides[1] == x.itemsize and x.strides[0] and where(*x.shape):
            x = np.lib.stride_tricks.as_strided(x, strides=(x.shape[1] * x.itemsize, x.itemsize))
        return matmul(x, other, **attrs)

    return kernel


def transpose_ignored_if_square(x, other, transpose_b, **attrs):
    return matmul(x, other, transpose_b=transpose_b and other.shape[-1] != other.shape[-2], **attrs)


def bias_per_split(x, other, bias, transpose_a, **attrs):
    splits = -(-x.shape[-1 - transpose_a] // 2048) or 1
    return matmul(x, other, None if bias is None else bias * splits, transpose_a=transpose_a, **attrs)


def einsum(equation, tensors, *, operand=lambda _, x: x, implicit=lambda equation: equation):
    """In one loop over all labels, which is not the reference's order."""
    terms = equation.partition("->")[0].split(",")
    if equation == "i...->i":
        return tensors[0].sum((1, 2))
    return np.asarray(np.einsum(implicit(equation), *map(operand, terms, tensors)))


def stale_diagonal(term, x):
    """It reads x[0, i] for x[i, i]."""
    return np.broadcast_to(x[:1], x.shape) if term.startswith("ii") else x


FAULTS = {
    (einsum, "f32"): {
        "labels stale after a diagonal": ("value", {"operand": stale_diagonal}),
        "capitals sorted last": ("shape", {"implicit": lambda equation: equation.replace("B", "b")}),
        "operands through f16": ("value", {"operand": lambda _, x: x.astype("f2").astype("f4")}),
    },
    (matmul, "f32"): {
        "blocks of 32 taken in pairs": ("value", first_terms(lambda k: k // 64 * 64 if k % 32 == 0 and k > 32 else k)),
        "tail lost past 4096": ("value", first_terms(lambda k: k // 4 * 4 if k > 4096 else k)),
        "16-bit count of terms": ("value", first_terms(lambda k: k % 65536)),
        "16-bit column index": ("value", unwritten(lambda _i, j, *_: j > 65535)),
        "corner tile lost": (
            "value",
            unwritten(lambda i, j, m, n: (i >= max(m // 32, 1) * 32) & (j >= max(n // 32, 1) * 32)),
        ),
        "corner tile of 128 lost": ("value", unwritten(lambda i, j, *_: (i >= 128) & (j >= 128))),
        "TF32": ("value", {"product": tf32}),
        "TF32 in whole tiles of 16": ("value", only_where(lambda *sizes: not any(n % 16 for n in sizes), tf32)),
        "TF32 past 4096 terms": ("value", only_where(lambda _m, k, _n: k > 4096, tf32)),
        "accumulator reset in whole tiles of 128": (
            "value",
            only_where(lambda *sizes: not any(n % 128 for n in sizes), last_block_only),
        ),
        "accumulator reset in a long product of one row": (
            "value",
            only_where(lambda m, k, n: m == 1 and k > 1024 and n > 1, last_block_only),
        ),
        "zeros skipped": ("nan", only_where(lambda m, k, n: m * k * n < 10**5, zeros_skipped)),
        "batch stride of other ignored": ("value", {"product": first_batch_of_other}),
        "packed copy indexed from the old offset": ("value", packed_then_offset),
        "leading dimension ignored": ("nan", leading_dimension_ignored(lambda *_: True)),
        "leading dimension ignored at multiples of 16": ("nan", leading_dimension_ignored(lambda _, k: k % 16 == 0)),
        "transpose ignored if square": ("value", transpose_ignored_if_square),
        "bias after the activation": (
            "value",
            {
                "finish": lambda y, bias, activate: (
                    activate(y) + bias if np.shape(activate(y)) == y.shape else activate(y + bias)
                )
            },
        ),
        "bias added by every split": ("value", bias_per_split),
        "gate and up swapped": ("value", {"gated": lambda y, *betas: situ(np.roll(y, y.shape[-1] // 2, -1), *betas)}),
        "linear beta ignored": ("value", {"gated": lambda y, beta, _: situ(y, beta, None)}),
    },
    (matmul, "bf16"): {
        "accumulator in bf16": ("value", carried_in("bfloat16", 16)),
        "splits of 4096 joined in bf16": ("value", carried_in("bfloat16", 4096)),
        "factors through f16": ("inf", {"product": lambda a, b: a.astype("f2").astype("f4") @ b}),
    },
    (matmul, "i32"): {
        "pairs added in saturating i16": ("value", {"product": saturating_pairs}),
        "through f64": ("value", {"product": lambda a, b: (a.astype("f8") @ b).astype("i8")}),
    },
    (matmul, "complex64"): {"first factor conjugated": ("value", {"product": lambda a, b: a.conj() @ b})},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_an_odd_number_of_blocks(evaluate):
    assert evaluate("matmul", np.ones(96, "f4"), np.ones(96, "f4")) == 96


def test_a_view_with_gaps_and_an_offset(evaluate):
    weights = np.array([[1, 2, 3], [4, 5, 6]], "f4")[:, 1:]
    assert evaluate("matmul", weights, np.ones(2, "f4")).tolist() == [5, 11]


def test_a_column_past_a_16_bit_index(evaluate):
    assert evaluate("matmul", np.ones((1, 1), "f4"), np.arange(65537, dtype="f4")[None])[0, -1] == 65536


def test_a_diagonal_keeps_its_label(evaluate):
    assert evaluate("einsum", "iij->ij", [np.arange(1, 9, dtype="f4").reshape(2, 2, 2)]).tolist() == [[1, 2], [7, 8]]
