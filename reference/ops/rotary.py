import numpy as np

from opgold.reference.algorithms.rotation import computed_tables, rotated
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.rotary import token_axis

Tables = tuple[Real, Real]  # The cosines and sines, as [batch or 1, length, pairs].


def _turned(call: Call, tables: Tables, *tensors: Real) -> list[Real]:
    batch, length, pairs = tables[0].shape
    shape = [batch, *[1] * (tensors[0].ndim - 2), pairs]
    shape[token_axis(call)] = length
    return [rotated(x, tables[0].reshape(shape), tables[1].reshape(shape), call["mode"]) for x in tensors]


def _tables(call: Call, x: Real, positions: Array, cos: Real | None, sin: Real | None, factors: Real | None) -> Tables:
    positions = np.atleast_2d(positions)
    if cos is None or sin is None:
        return computed_tables(call, x.model, positions[..., None], factors)
    return (cos, sin) if cos.ndim == 3 else (cos[positions], sin[positions])


def _dense_positions(call: Call, position_ids: Integer | None) -> Array:
    return position_ids.value if position_ids else np.arange(call.shape("x")[token_axis(call)])


def _packed_positions(cu_seqlens: Integer, seqlens: Integer | None, position_ids: Integer | None) -> Array:
    if position_ids:
        return position_ids.value
    offsets = cu_seqlens.value.astype(np.int64)
    return np.arange(offsets[-1]) + np.repeat((seqlens.value if seqlens else 0) - offsets[:-1], np.diff(offsets))


def _streamed_tables(call: Call, position_ids: Integer) -> Tables:
    sections, pair = np.array(call["mrope_sections"]), np.arange(call["rotary_dim"] // 2)
    if call["interleaved_sections"]:
        turn = pair % len(sections)
        stream = np.where(pair < len(sections) * sections[turn], turn, 0)
    else:
        stream = np.repeat(np.arange(len(sections)), sections)
    streams = position_ids.value if position_ids.ndim == 3 else position_ids.value[:, None]
    return computed_tables(call, position_ids.model, np.moveaxis(streams[stream], 0, -1), None)


def rotary_embedding(
    call: Call, x: Real, position_ids: Integer | None, cos: Real | None, sin: Real | None, freq_factors: Real | None
) -> list[Real]:
    return _turned(call, _tables(call, x, _dense_positions(call, position_ids), cos, sin, freq_factors), x)


def rotary_embedding_qk(
    call: Call,
    x: Real,
    key: Real,
    position_ids: Integer | None,
    cos: Real | None,
    sin: Real | None,
    freq_factors: Real | None,
) -> list[Real]:
    return _turned(call, _tables(call, x, _dense_positions(call, position_ids), cos, sin, freq_factors), x, key)


def rotary_embedding_varlen(
    call: Call,
    x: Real,
    cu_seqlens: Integer,
    seqlens: Integer | None,
    position_ids: Integer | None,
    cos: Real | None,
    sin: Real | None,
    freq_factors: Real | None,
) -> list[Real]:
    positions = _packed_positions(cu_seqlens, seqlens, position_ids)
    return _turned(call, _tables(call, x, positions, cos, sin, freq_factors), x)


def rotary_embedding_qk_varlen(
    call: Call,
    x: Real,
    key: Real,
    cu_seqlens: Integer,
    seqlens: Integer | None,
    position_ids: Integer | None,
    cos: Real | None,
    sin: Real | None,
    freq_factors: Real | None,
) -> list[Real]:
    positions = _packed_positions(cu_seqlens, seqlens, position_ids)
    return _turned(call, _tables(call, x, positions, cos, sin, freq_factors), x, key)


def mrope_rotary_embedding(call: Call, x: Real, position_ids: Integer) -> list[Real]:
    return _turned(call, _streamed_tables(call, position_ids), x)


mrope_rotary_embedding_varlen = mrope_rotary_embedding


def mrope_rotary_embedding_qk_varlen(call: Call, x: Real, key: Real, position_ids: Integer) -> list[Real]:
    return _turned(call, _streamed_tables(call, position_ids), x, key)
