"""Codes, scales and zero points that suit the case's data."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.reference.ops.quant.codes import code_range
from opgold.reference.ops.quant.gguf_blocks import pack, unpack
from opgold.reference.ops.quant.gguf_readers import LAYOUTS, decode
from opgold.spec.dtypes import Array, DType, dtype_of
from opgold.spec.quantization import SCHEMES, quantized_params, unpacked_shape
from opgold.spec.rules.ops.quant import code_type

# With a power of two as the scale, these keep their ties, or their exact sums.
_TIED, _SUMMED = ("halves", "near_ties", "specials"), ("summable", "few", "whole")


def _powers(wanted: Wanted, shape: tuple[int, ...]) -> Array:
    return np.ldexp(1.0, wanted.draws.integers(-1, 1, shape))


def _factors(wanted: Wanted, shape: tuple[int, ...]) -> Array:
    return _powers(wanted, shape) if wanted.pattern in _SUMMED else wanted.draws.uniform(0.5, 2, shape)


def _unit(wanted: Wanted, name: str, most: float) -> float:
    """A power of two that brings codes near 1, and an expert's sums too."""
    depth = unpacked_shape(wanted.call, name)[-1] if name.endswith("_experts") else 0
    return 2.0 ** (1 - int(most).bit_length() - depth.bit_length() // 2)


def _with_float_fields(wanted: Wanted, scheme: str, raw: Array) -> Array:
    """Any codes and integer scales, under floats of either sign that bring them near 1."""
    blocks = raw.reshape(-1).view(LAYOUTS[scheme])
    floats = [name for name in ("d", "dmin", "m") if name in (blocks.dtype.names or ())]
    drawn = blocks[:1] if wanted.pattern == "bits" else blocks  # One block is sure to be finite.
    for name in floats:
        drawn[name] = 1
    scales, codes, zero, minimums = decode(scheme, drawn.view(np.uint8))
    for name, steps in zip(floats, (scales * (codes - zero), minimums), strict=False):
        unit = 2.0**-20 if wanted.pattern == "tiny" else _unit(wanted, wanted.name, np.abs(np.asarray(steps)).max())
        drawn[name] = _factors(wanted, drawn.shape) * wanted.draws.signs(drawn.shape) * unit
    return raw


def _blocks(wanted: Wanted, scheme: str) -> Array:
    raw = wanted.draws.bits(wanted.shape).astype(np.uint8)
    if scheme in LAYOUTS:
        return _with_float_fields(wanted, scheme, raw)
    if wanted.pattern == "bits":
        raw.reshape(-1)[: SCHEMES[scheme].header] = 0x38  # One block is sure to be finite.
        return raw
    scales, steps = unpack(scheme, raw)
    unit = 2.0**-16 if wanted.pattern == "tiny" and scheme != "nvfp4" else _unit(wanted, wanted.name, 4)
    signs = wanted.draws.signs(scales.shape) if scheme == "q4_0" else 1
    scales = _factors(wanted, scales.shape) * signs * unit / (32 if scheme == "q8_0" else 1)
    return pack(scheme, scales, steps).reshape(wanted.shape)


@maker
def stored_codes(wanted: Wanted) -> Array:
    """Over the type's whole range, both ends included."""
    draws, shape, dtype = wanted.draws, wanted.shape, wanted.dtype
    if scheme := wanted.call.args.get("scheme"):
        return _blocks(wanted, scheme)
    least, most = code_range(dtype)
    if not dtype.inexact:
        codes = draws.integers(int(least), int(most), shape)
    elif wanted.pattern == "bits":
        codes = draws.integers(0, (1 << dtype.bits) - 1, shape).astype(np.uint8).view(dtype).astype(float)
        codes = np.where(np.isnan(codes), np.nan, codes)
    else:
        codes = draws.integers(-4, 4, shape) * (most / 7) if wanted.pattern in _SUMMED else draws.bell(shape) * most / 3
    codes = np.array(codes, np.float64)
    codes.reshape(-1)[-2:] = [least, most][-codes.size :]
    return codes


def _coded(wanted: Wanted) -> tuple[str, DType]:
    """The tensor that a scale belongs to, and the dtype of its codes."""
    call = wanted.call
    for name in quantized_params(call.op):
        if not name.endswith("_experts") or name[:4] == wanted.name[:4]:
            return name, dtype_of(call[name].dtype)
    typed = next(key for key in ("code_dtype", "out_dtype", "out") if key in call.args)
    return "x", code_type(call, typed, "zero_point")


@maker
def code_scales(wanted: Wanted) -> Array:
    """Ordinary data reaches past the ends of the codes now and then."""
    call = wanted.call
    if wanted.pattern in _TIED:
        return _powers(wanted, wanted.shape)
    if call.args.get("scheme"):
        return _factors(wanted, wanted.shape)
    name, dtype = _coded(wanted)
    least, most = code_range(dtype)
    return _factors(wanted, wanted.shape) * _unit(wanted, name, (most - least) / 2)


@maker
def zero_points(wanted: Wanted) -> Array:
    """Around the middle of the codes, odd and even. Narrow floats have none."""
    if wanted.dtype.inexact:
        return np.zeros(wanted.shape)
    least, most = wanted.dtype.bounds
    quarter = (most - least) // 4
    return wanted.draws.integers(least + quarter, most - quarter, wanted.shape)
