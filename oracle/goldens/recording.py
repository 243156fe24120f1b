"""Turn a case into its manifest entry and its tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from opgold.oracle.backends.wire import attributes_to_json, request_for
from opgold.oracle.goldens.manifest import Entry, Rounding, StoredInput, StoredOutput
from opgold.oracle.judging.expectation import Piece, with_true_values
from opgold.oracle.judging.sharpness import best_verdict
from opgold.oracle.judging.truncation import is_tested, marks_of
from opgold.oracle.running.trial import Trial
from opgold.reference.arithmetic.interval import ZERO
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, Array, Kind, Shape, dtype_of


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


def _joined_slabs(call: Call, pieces: list[Piece], position: int, field: str) -> Array:
    """One array of an output's interval, over all slabs. A complex output has its components on a further axis."""
    dtype = dtype_of(call.outputs[position].dtype)
    stored = np.uint8 if field == "flags" else dtype.real.dtype
    intervals = [piece.intervals[position] for piece in pieces]
    parts = [np.broadcast_to(getattr(interval, field), interval.value.shape) for interval in intervals]
    if len(parts) == 1:  # Its shape may depend on the data.
        return parts[0].astype(stored)
    array = np.empty(call.outputs[position].shape + (2,) * (dtype.kind is Kind.COMPLEX), stored)
    for piece, part in zip(pieces, parts, strict=True):
        array[piece.regions[position]] = part
    return array


def _rounding(pieces: list[Piece], position: int, shape: Shape, keep: Callable[[str, Tensor], int]) -> Rounding | None:
    """An output whose bounds leave it no choice cannot lean."""
    if not any((piece.intervals[position].lo < piece.intervals[position].hi).any() for piece in pieces):
        return None
    marks, parts = np.zeros(shape, np.uint8), np.zeros(shape, np.uint16)
    for number, piece in enumerate(pieces):
        marks[piece.regions[position]], parts[piece.regions[position]] = marks_of(piece, position), number
    if not marks.any():
        return None
    at = keep(f"output{position}.marks", Tensor("u8", shape, marks.tobytes()))
    return Rounding(at, keep(f"output{position}.parts", Tensor("u16", shape, parts.tobytes())) if parts.any() else None)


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
    layouts = (slot.layout for name in case.recipe.op.params for slot in case.recipe.slots if slot.param == name)
    for position, (each, buffer, layout) in enumerate(zip(request.inputs, buffers, layouts, strict=True)):
        flat = Tensor(each.dtype, (len(buffer) // DTYPES[each.dtype].dtype.itemsize,), buffer)
        inputs.append(StoredInput(**asdict(each), at=keep(f"input{position}", flat), layout=layout))

    outputs = []
    pieces = [with_true_values(piece) for piece in trial.pieces]
    for position, name in enumerate(call.output_names if call else ()):
        assert call
        dtype = dtype_of(call.outputs[position].dtype)
        flags = _joined_slabs(call, pieces, position, "flags") & ~ZERO  # The bounds already take that zero in.
        shape = flags.shape[: flags.ndim - (dtype.kind is Kind.COMPLEX)]
        data = {field: _joined_slabs(call, pieces, position, field).tobytes() for field in ("value", "lo", "hi")}
        value, lo, hi = (keep(f"output{position}.{field}", Tensor(dtype.name, shape, data[field])) for field in data)
        allowed = keep(f"output{position}.flags", Tensor("u8", flags.shape, flags.tobytes())) if flags.any() else None
        outputs.append(StoredOutput(dtype.name, shape, len(data["value"]), name, value, lo, hi, allowed))
        if is_tested(dtype, flags.size) and not call.op.judge:
            outputs[-1].rounding = _rounding(pieces, position, shape, keep)

    entry = Entry(
        case=case.id,
        op=request.op,
        dtype=case.recipe.dtype,
        attrs=request.attrs,
        given=attributes_to_json(case.recipe.attrs),
        inputs=inputs,
        outputs=outputs,
        judge="refusal" if call is None else "verify" if call.op.judge else "intervals",
        unjudged=call is not None and best_verdict(call, trial.pieces).status == "unjudged",
        file="",
        profile=trial.profiles.of(call.op) if call and call.op.judge else None,
    )
    return Record(entry, list(indices), labels)
