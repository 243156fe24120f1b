"""The block types of GGUF that are only read. One kernel serves them all, 16 elements at a time."""

from typing import Any

import numpy as np

from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device
from opgold.fast.core.formats import ZERO_32, decoder
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.dtypes import F16, DType
from opgold.spec.quantization import SCHEMES

KINDS = ("q4_1", "q5_0", "q5_1", "iq4_nl", "iq4_xs", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "tq1_0", "tq2_0")
_Q4_1, _Q5_0, _Q5_1, _IQ4_NL, _IQ4_XS, _Q2_K, _Q3_K, _Q4_K, _Q5_K, _Q6_K, _TQ1_0, _TQ2_0 = range(len(KINDS))
_RUN = 16
_IQ4 = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_POWERS_OF_3 = (1, 3, 9, 27, 81)
_from_f16 = decoder(F16)


@scalar
def _bits(raw: Any, block: int, place: int, shift: int, mask: int) -> Any:
    return (np.int64(raw[block, place]) >> shift) & mask


@scalar
def _half(raw: Any, block: int, place: int) -> Any:
    return _from_f16(np.int64(raw[block, place]) | np.int64(raw[block, place + 1]) << 8)


@scalar
def _six_bits(raw: Any, block: int, group: int, which: int) -> Any:
    """Of Q4_K and Q5_K: a group's scale if `which` is 0, and its minimum if 1."""
    own = 4 + 4 * which + group % 4
    if group < 4:
        return _bits(raw, block, own, 0, 63)
    return _bits(raw, block, 8 + group, 4 * which, 15) | _bits(raw, block, own, 6, 3) << 4


@scalar
def _factors(raw: Any, block: int, run: int, kind: int) -> Any:
    """Where `d` lies and what multiplies it, and the same for what is subtracted."""
    if kind == _Q2_K:
        return 80, _bits(raw, block, run, 0, 15), 82, _bits(raw, block, run, 4, 15)
    if kind == _Q3_K:
        low, high = _bits(raw, block, 96 + run % 8, run // 8 * 4, 15), _bits(raw, block, 104 + run % 4, run // 4 * 2, 3)
        return 108, (low | high << 4) - 32, -1, 0
    if kind in (_Q4_K, _Q5_K):
        return 0, _six_bits(raw, block, run // 2, 0), 2, _six_bits(raw, block, run // 2, 1)
    if kind == _Q6_K:
        return 208, (_bits(raw, block, 192 + run, 0, 255) ^ 128) - 128, -1, 0
    if kind == _IQ4_XS:
        group = run // 2
        low = _bits(raw, block, 4 + group // 2, group % 2 * 4, 15)
        return 0, (low | _bits(raw, block, 2 + group // 4, group % 4 * 2, 3) << 4) - 32, -1, 0
    if kind in (_Q4_1, _Q5_1):
        return 0, 1, 2, -1
    return raw.shape[1] - 2 if kind in (_TQ1_0, _TQ2_0) else 0, 1, -1, 0


@scalar
def _trit(raw: Any, block: int, i: int) -> Any:
    if i < 160:
        place, digit = i % 32, i // 32
    elif i < 240:
        place, digit = 32 + i % 16, (i - 160) // 16
    else:
        place, digit = 48 + i % 4, (i - 240) // 4
    return ((np.int64(raw[block, place]) * _POWERS_OF_3[digit] & 255) * 3 >> 8) - 1


@scalar
def _step(raw: Any, block: int, i: int, kind: int) -> Any:
    if kind <= _IQ4_XS:  # Their last bytes hold groups of 32 elements, in two halves.
        start = 8 + i // 32 * 16 if kind == _IQ4_XS else raw.shape[1] - 16
        code = _bits(raw, block, start + i % 16, i // 16 % 2 * 4, 15)
        if kind in (_Q5_0, _Q5_1):
            return (code | _bits(raw, block, start - 4 + i // 8, i % 8, 1) << 4) - 16 * (kind == _Q5_0)
        return code if kind == _Q4_1 else _IQ4[code]
    lane, row = i % 32, i // 32
    pair_at, pair_shift = row // 4 * 32 + lane, row % 4 * 2
    if kind == _Q2_K:
        return _bits(raw, block, 16 + pair_at, pair_shift, 3)
    if kind == _Q3_K:
        return (_bits(raw, block, 32 + pair_at, pair_shift, 3) | _bits(raw, block, lane, row, 1) << 2) - 4
    if kind in (_Q4_K, _Q5_K):
        code = _bits(raw, block, raw.shape[1] - 128 + row // 2 * 32 + lane, row % 2 * 4, 15)
        return code if kind == _Q4_K else code | _bits(raw, block, 16 + lane, row, 1) << 4
    if kind == _Q6_K:
        low = _bits(raw, block, row // 4 * 64 + i % 64, row // 2 % 2 * 4, 15)
        return (low | _bits(raw, block, 128 + pair_at, pair_shift, 3) << 4) - 32
    return _trit(raw, block, i) if kind == _TQ1_0 else _bits(raw, block, pair_at, pair_shift, 3) - 1


@scalar
def _read_run(at: Any, out: Any, raw: Any, kind: int) -> None:
    block, run = at
    own = out[block, run, 0]
    scale_at, factor, minimum_at, multiple = _factors(raw, block, run, kind)
    scale = like(own, _half(raw, block, scale_at)) * like(own, factor)
    minimum = like(own, _half(raw, block, minimum_at) if minimum_at >= 0 else ZERO_32) * like(own, multiple)
    for lane in range(_RUN):
        out[block, run, lane] = scale * like(own, _step(raw, block, run * _RUN + lane, kind)) - minimum


def read(device: Device, name: str, data: Tensor, dtype: DType) -> Tensor:
    """In a compute type."""
    scheme = SCHEMES[name]
    raw = device.reshape(data, (data.size // scheme.nbytes, scheme.nbytes))
    out = device.empty((raw.shape[0], scheme.size // _RUN, _RUN), dtype)
    device.each(_read_run, out.shape[:2], [out], Stored(raw), KINDS.index(name), work=4 * _RUN)
    return device.reshape(out, (*data.shape[:-1], data.shape[-1] // scheme.nbytes * scheme.size))
