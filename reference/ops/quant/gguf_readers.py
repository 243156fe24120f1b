"""The block types of GGUF that are only read. Their quantizers are searches, with no one right answer."""

from typing import NamedTuple

import numpy as np

from opgold.spec.dtypes import Array


def _layout(**fields: str) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()))


# The fields have ggml's names. `d` is the block's scale, and `dmin` or `m` that of what is subtracted or added.
LAYOUTS = {
    "q4_1": _layout(d="<f2", m="<f2", qs="16u1"),
    "q5_0": _layout(d="<f2", qh="4u1", qs="16u1"),
    "q5_1": _layout(d="<f2", m="<f2", qh="4u1", qs="16u1"),
    "q2_k": _layout(scales="16u1", qs="64u1", d="<f2", dmin="<f2"),
    "q3_k": _layout(hmask="32u1", qs="64u1", scales="12u1", d="<f2"),
    "q4_k": _layout(d="<f2", dmin="<f2", scales="12u1", qs="128u1"),
    "q5_k": _layout(d="<f2", dmin="<f2", scales="12u1", qh="32u1", qs="128u1"),
    "q6_k": _layout(ql="128u1", qh="64u1", scales="16i1", d="<f2"),
    "iq4_nl": _layout(d="<f2", qs="16u1"),
    "iq4_xs": _layout(d="<f2", scales_h="2u1", scales_l="4u1", qs="128u1"),
    "tq1_0": _layout(qs="48u1", qh="4u1", d="<f2"),
    "tq2_0": _layout(qs="64u1", d="<f2"),
}
_IQ4 = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])


class Decoded(NamedTuple):
    """An element is scale · (code − zero) − minimum. Each array has a row for each block, and one column or many."""

    scales: Array
    codes: Array
    zero: int = 0
    minimums: Array | None = None


def _fields(data: Array, bits: int, run: int) -> Array:
    """Each run of bytes gives its lowest fields of so many bits, and then the next higher ones."""
    runs = data.reshape(len(data), data.shape[1] // run, 1, run).astype(np.int64)
    found = runs >> np.arange(0, 8, bits)[:, None] & (1 << bits) - 1
    return found.reshape(len(data), data.shape[1] * 8 // bits)


def _trits(data: Array, count: int) -> Array:
    """A byte is a fraction of 256, and these are its first digits in base 3."""
    digits = data[:, None].astype(np.int64) * 3 ** np.arange(1, count + 1)[:, None] // 256 % 3
    return digits.reshape(len(data), count * data.shape[1])


def _six_bit_pairs(data: Array) -> tuple[Array, Array]:
    """The scales and minimums of eight groups, from 12 bytes."""
    first, second, third = np.hsplit(data.astype(np.int64), 3)
    scales = np.hstack([first & 63, (third & 15) + 16 * (first >> 6)])
    return scales, np.hstack([second & 63, (third >> 4) + 16 * (second >> 6)])


def _decoded(name: str, block: Array) -> Decoded:
    def scale(field: str) -> Array:
        return block[field].astype(np.float64)[:, None]

    d = scale("d")
    match name:
        case "q4_1":
            return Decoded(d, _fields(block["qs"], 4, 16), 0, -scale("m"))
        case "q5_0" | "q5_1":
            codes = _fields(block["qs"], 4, 16) + 16 * _fields(block["qh"], 1, 1)
            return Decoded(d, codes, 16) if name == "q5_0" else Decoded(d, codes, 0, -scale("m"))
        case "q2_k":
            scales, minimums = np.hsplit(_fields(block["scales"], 4, 16), 2)
            return Decoded(d * scales, _fields(block["qs"], 2, 32), 0, scale("dmin") * minimums)
        case "q3_k":
            scales = _fields(block["scales"][:, :8], 4, 8) + 16 * _fields(block["scales"][:, 8:], 2, 4)
            return Decoded(d * (scales - 32), _fields(block["qs"], 2, 32) + 4 * _fields(block["hmask"], 1, 32), 4)
        case "q4_k" | "q5_k":
            scales, minimums = _six_bit_pairs(block["scales"])
            codes = _fields(block["qs"], 4, 32) + (16 * _fields(block["qh"], 1, 32) if name == "q5_k" else 0)
            return Decoded(d * scales, codes, 0, scale("dmin") * minimums)
        case "q6_k":
            return Decoded(d * block["scales"], _fields(block["ql"], 4, 64) + 16 * _fields(block["qh"], 2, 32), 32)
        case "iq4_nl":
            return Decoded(d, _IQ4[_fields(block["qs"], 4, 16)])
        case "iq4_xs":
            scales = _fields(block["scales_l"], 4, 1) + 16 * _fields(block["scales_h"], 2, 1)
            return Decoded(d * (scales - 32), _IQ4[_fields(block["qs"], 4, 16)])
        case "tq1_0":
            trits = _trits(block["qs"][:, :32], 5), _trits(block["qs"][:, 32:], 5), _trits(block["qh"], 4)
            return Decoded(d, np.hstack(trits), 1)
    return Decoded(d, _fields(block["qs"], 2, 32), 1)


def decode(name: str, data: Array) -> Decoded:
    """With a column for each element."""
    scales, codes, zero, minimums = _decoded(name, np.ascontiguousarray(data).reshape(-1).view(LAYOUTS[name]))

    def spread(part: Array) -> Array:
        return part.repeat(codes.shape[1] // part.shape[1], 1)

    return Decoded(spread(scales), codes, zero, None if minimums is None else spread(minimums))
