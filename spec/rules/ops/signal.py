"""Shapes of spectra and of resampled signals."""

from math import prod

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import COMPLEX128, DTYPES, F64, DType, Kind, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, ShapeError
from opgold.spec.resizing import rates
from opgold.spec.rules import constraints, defaults, mixing, shapes, types
from opgold.spec.windows import frames_of

MOST_FILTER_REACH = 2**19
MOST_KAISER_BETA = 500  # Its Bessel function still fits in float64.


@types.rule
def spectrum_type(call: Call, x: str) -> DType:
    return COMPLEX128 if types.first_of(call, x).real is F64 else DTYPES["complex64"]


@defaults.rule
def all_real(call: Call, *names: str) -> bool:
    return all(dtype_of(x.dtype).kind is not Kind.COMPLEX for x in call.operands(*names))


@constraints.rule
def same_precision(call: Call, x: str, other: str) -> None:
    own = dtype_of(call[x].dtype)
    if call[other] is not None and (found := dtype_of(call[other].dtype)).real is not own.real:
        raise DTypeError(call.name, other, f"must have the dtype of {x}, {own}, or its precision, but is {found}")


@shapes.rule
def half_spectrum(call: Call, x: str, n_fft: str) -> Shape:
    *batch, length = shapes.require_rank(call, x, 1)
    if not (call[n_fft] or length):
        raise ShapeError(call.name, x, f"must not have an empty last axis unless {n_fft} is given")
    call.resolve(n_fft, call[n_fft] or length)
    return (*batch, call[n_fft] // 2 + 1)


@shapes.rule
def spectrogram(call: Call, x: str, n_fft: str, hop_length: str, win_length: str, window: str) -> Shape:
    *batch, length = shapes.require_rank(call, x, 1)
    size, given = call[n_fft], call.shape(window)
    if not length:
        raise ShapeError(call.name, x, "must not have an empty last axis")
    if call["onesided"] and not all_real(call, x, window):
        raise ArgumentError(call.name, "onesided", "cannot be true for a complex signal or window")
    if not (call[hop_length] or size // 4):
        raise ArgumentError(call.name, hop_length, f"must be given when {n_fft} is below 4")
    call.resolve(hop_length, call[hop_length] or size // 4)
    call.resolve(win_length, call[win_length] or (given and given[0]) or size)
    if call[win_length] > size:
        raise ArgumentError(call.name, win_length, f"must be at most {n_fft}, {size}, but is {call[win_length]}")
    if call[window] is not None and given != (call[win_length],):
        raise ShapeError(call.name, window, f"must have shape [{call[win_length]}], but has {list(given)}")
    return (*batch, size // 2 + 1 if call["onesided"] else size, frames_of(call).count)


@shapes.rule
def at_new_rate(call: Call, x: str, rolloff: str, beta: str) -> Shape:
    *batch, length = shapes.require_rank(call, x, 1)
    if not 0 < call[rolloff] <= 1:
        raise ArgumentError(call.name, rolloff, f"must be in (0, 1], but is {call[rolloff]}")
    if (call[beta] or 0) > MOST_KAISER_BETA:
        raise ArgumentError(call.name, beta, f"must be at most {MOST_KAISER_BETA}, but is {call[beta]}")
    taken, made, reach = rates(call)
    if max(reach, taken // 2**12, made // 2**12) > MOST_FILTER_REACH:
        found = "a filter of at most 2^20 taps, and rates of at most 2^31 once reduced"
        raise ArgumentError(call.name, "lowpass_filter_width", f"and the rates must come to {found}")
    return (*batch, -(-length * made // taken))


@mixing.work
def transforming(call: Call) -> int:
    return 8 * max(prod(call.shape("x")), 2 * prod(first_output(call)))


@mixing.work
def filtering(call: Call) -> int:
    return 4 * (prod(call.shape("x")) + prod(first_output(call)) * rates(call).reach * 2)
