"""Turn a case into its manifest entry and its tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict
from numpy.typing import DTypeLike

from opgold.oracle.backends.wire import attributes_to_json, request_for
from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.goldens.manifest import FORMAT, INTERVALS_FORMAT, UNMEASURED, Entry, Noise, StoredInput, StoredOutput
from opgold.oracle.goldens.redundancy import needed_noise
from opgold.oracle.judging.expectation import Piece, with_true_values
from opgold.oracle.judging.several_answers import needs_judge
from opgold.oracle.judging.sharpness import Sharpness
from opgold.oracle.judging.truncation import is_tested, marks_of
from opgold.oracle.judging.verdict import PASS, Verdict, comparable
from opgold.oracle.running.trial import Trial
from opgold.reference.arithmetic.interval import ZERO, Interval
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, Array, Kind, Shape, dtype_of
from opgold.spec.regions import Region, whole


class Tensor(NamedTuple):
    dtype: str
    shape: Shape
    data: bytes


@dataclass
class Record:
    """Until it is placed in a file, the entry's positions are indices into `tensors`."""

    entry: Entry
    tensors: list[Tensor]
    labels: list[str]
    format: int  # The oldest whose readers judge it in full.


Keep = Callable[[str, Tensor], int]


def _joined(call: Call, position: int, parts: list[Array], pieces: list[Piece], dtype: DTypeLike) -> Array:
    """One array over all slabs of an output. A complex output has its components on a further axis."""
    if len(parts) == 1:  # Its shape may depend on the data.
        return np.broadcast_to(parts[0], pieces[0].intervals[position].value.shape).astype(dtype)
    output = call.outputs[position]
    array = np.empty(output.shape + (2,) * (output.dtype.kind == "c"), dtype)
    for piece, part in zip(pieces, parts, strict=True):
        array[piece.regions[position]] = part
    return array


def _marks(call: Call, pieces: list[Piece], position: int, keep: Keep) -> int | None:
    """An output whose bounds leave it no choice cannot lean."""
    if not any((piece.intervals[position].lo < piece.intervals[position].hi).any() for piece in pieces):
        return None
    marks = _joined(call, position, [marks_of(piece, position) for piece in pieces], pieces, np.uint8)
    return keep(f"output{position}.marks", Tensor("u8", marks.shape, marks.tobytes())) if marks.any() else None


def _noise(piece: Piece, position: int, value: Array, keep: Keep, slab: int) -> Noise | None:
    """`value` is what the set stores for this slab."""
    if not (noise := needed_noise(piece, position)):
        return None

    def kept(label: str, array: Array) -> int:
        return keep(f"output{position}.{label}{slab}", Tensor(dtype_of(array.dtype).name, array.shape, array.tobytes()))

    is_value = ((noise.centre == comparable(value)) | (noise.scale == np.inf)).all()
    limits = (float(limit) if isfinite(limit) else None for limit in noise.limits)
    return Noise(None if is_value else kept("centre", noise.centre), kept("scale", noise.scale), *limits)


def _ends(region: Region, shape: Shape) -> list[tuple[int, int]]:
    return [cut.indices(extent)[:2] for cut, extent in zip(region + whole(shape)[len(region) :], shape, strict=True)]


def _output(call: Call, pieces: list[Piece], intervals: list[Interval], position: int, keep: Keep) -> StoredOutput:
    """`intervals` has the one to store for each piece."""
    dtype = dtype_of(call.outputs[position].dtype)
    *fields, own_flags = map(list, zip(*intervals, strict=True))
    bounds = [_joined(call, position, parts, pieces, dtype.real.dtype) for parts in fields]
    flags = _joined(call, position, own_flags, pieces, np.uint8) & ~ZERO  # The bounds already take that zero in.
    shape = flags.shape[: flags.ndim - (dtype.kind is Kind.COMPLEX)]
    labelled = zip(("value", "lo", "hi"), bounds, strict=True)
    value, lo, hi = (
        keep(f"output{position}.{key}", Tensor(dtype.name, shape, each.tobytes())) for key, each in labelled
    )
    allowed = keep(f"output{position}.flags", Tensor("u8", flags.shape, flags.tobytes())) if flags.any() else None
    output = StoredOutput(dtype.name, shape, bounds[0].nbytes, call.output_names[position], value, lo, hi, allowed)
    if needs_judge(call):  # Only Python judges it, and works out what it needs.
        return output
    if len(pieces) > 1:
        output.slabs = tuple(_ends(piece.regions[position], shape) for piece in pieces)
    if is_tested(dtype, flags.size):
        output.marks = _marks(call, pieces, position, keep)
    if dtype.inexact:
        noise = [_noise(piece, position, bounds[0][output.region(n)], keep, n) for n, piece in enumerate(pieces)]
        output.noise = noise if any(noise) else None
    return output


def _outputs(call: Call, pieces: list[Piece], keep: Keep) -> tuple[list[StoredOutput], Verdict]:
    """With the verdict that a right answer gets."""
    sharpness, intervals = Sharpness(call), []
    for piece in pieces:
        pairs = zip(with_true_values(piece).intervals, sharpness.add(piece), strict=True)
        intervals.append([each._replace(flags=each.flags | wide * np.uint8(UNMEASURED)) for each, wide in pairs])
    outputs = [_output(call, pieces, list(own), n, keep) for n, own in enumerate(zip(*intervals, strict=True))]
    return outputs, sharpness.verdict()


def _format(entry: Entry, pieces: list[Piece]) -> int:
    if entry.judge == "verify":
        needs_more = any(needed_noise(piece, n) for piece in pieces for n in range(len(entry.outputs)))
    else:
        needs_more = any(output.noise or isinstance(output.marks, int) for output in entry.outputs)
    return FORMAT if needs_more else INTERVALS_FORMAT


@np.errstate(all="ignore")
def record(trial: Trial) -> Record:
    case, call = trial.case, trial.call
    indices: dict[Tensor, int] = {}
    labels: list[str] = []

    def keep(label: str, tensor: Tensor) -> int:
        if tensor not in indices:
            indices[tensor] = len(labels)
            labels.append(label)
        return indices[tensor]

    request, buffers = request_for(case, call or case.bound())
    inputs = []
    layouts = [slot.layout for name in case.recipe.op.params for slot in case.recipe.slots if slot.param == name]
    layouts += [CONTIGUOUS] * (len(buffers) - len(layouts))  # Of the tensors that a forward pass saves.
    for position, (each, buffer, layout) in enumerate(zip(request.inputs, buffers, layouts, strict=True)):
        flat = Tensor(each.dtype, (len(buffer) // DTYPES[each.dtype].dtype.itemsize,), buffer)
        inputs.append(StoredInput(**asdict(each), at=keep(f"input{position}", flat), layout=layout))

    outputs, best = _outputs(call, trial.pieces, keep) if call else ([], PASS)
    needs_python = call is not None and needs_judge(call)
    entry = Entry(
        case=case.id,
        op=request.op,
        dtype=case.recipe.dtype,
        attrs=request.attrs,
        given=attributes_to_json(case.recipe.attrs),
        inputs=inputs,
        outputs=outputs,
        judge="refusal" if call is None else "verify" if needs_python else "intervals",
        unjudged=best.status == "unjudged",
        file="",
        judged=best.accuracy and best.accuracy.judged,
        profile=trial.profiles.of(call.op) if call and needs_python else None,
    )
    return Record(entry, list(indices), labels, _format(entry, trial.pieces))
