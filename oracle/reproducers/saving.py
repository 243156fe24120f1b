"""Save a case's inputs, what is expected of its outputs, and a script that tries the one against the other."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from opgold.oracle.atomic import replacing, write_whole
from opgold.oracle.backends.arrays import view_of
from opgold.oracle.backends.command import PREFIX
from opgold.oracle.backends.loading import ARRAY_API, BUILT_IN
from opgold.oracle.backends.peers import PEERS
from opgold.oracle.backends.saving import saved_tensors
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.data.layouts import CONTIGUOUS, OVERLAPS
from opgold.oracle.cases.recipe import Slot
from opgold.oracle.judging.expectation import Piece, assembled, settled_outputs
from opgold.oracle.judging.several_answers import needs_judge
from opgold.oracle.judging.truncation import is_tested, marks_of
from opgold.oracle.judging.verdict import Answer, Verdict
from opgold.oracle.reproducers.script import FIRST_LINE, delegating_script, standalone_script
from opgold.oracle.running.answer import call_on, memories_of
from opgold.oracle.running.trial import Trial
from opgold.spec.binding import with_defaults
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import UsageError

SCRIPT, INPUTS, EXPECTED = "reproduce.py", "inputs.npz", "expected.npz"


def require_room(folder: Path) -> None:
    """Only an earlier bug report is replaced."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"cannot save in {folder}: it is not a folder")
    script = folder / SCRIPT
    if not (script.is_file() and script.read_bytes().startswith(FIRST_LINE.strip().encode())):
        for path in filter(Path.exists, (script, folder / INPUTS, folder / EXPECTED)):
            raise UsageError(f"cannot save in {folder}: {path} is not from an earlier --save, and would be overwritten")


def _input_names(case: Case) -> list[str]:
    params = [slot.param for slot in case.recipe.slots]
    counts = Counter(params)
    return [f"{name}.{params[:place].count(name)}" if counts[name] > 1 else name for place, name in enumerate(params)]


def _with_saved_tensors(trial: Trial) -> Trial:
    """A backward kernel may read what its forward pass saves, which is no part of a case."""
    if not (saved := saved_tensors(trial.call) if trial.call else {}):
        return trial
    slots = (Slot(name, x.shape, dtype=dtype_of(x.dtype).name) for name, x in saved.items())
    recipe = replace(trial.case.recipe, slots=(*trial.case.recipe.slots, *slots))
    case = Case(recipe, [*trial.case.views, *map(view_of, saved.values())])
    case.id = trial.case.id
    return Trial(case, trial.profiles)


def _storable(array: Array) -> Array:
    """NumPy's files cannot name bf16 and its like, so those are kept as their bits."""
    return array if array.dtype.type.__module__ == "numpy" else array.view(f"u{array.itemsize}")


def _inputs(case: Case) -> tuple[dict[str, dict[str, Any]], dict[str, Array]]:
    """How each tensor lies in its memory, and that memory."""
    described: dict[str, dict[str, Any]] = {}
    arrays, names = {}, _input_names(case)
    for name, slot, view in zip(names, case.recipe.slots, case.views, strict=True):
        described[name] = {"dtype": view.dtype.dtype.name, "shape": view.shape, "strides": view.strides}
        described[name] |= {"offset": view.offset} | ({"within": names[0]} if slot.layout in OVERLAPS else {})
        if slot.layout not in OVERLAPS:
            whole = view.over(view.buffer) if slot.layout == CONTIGUOUS else np.frombuffer(view.buffer, view.dtype)
            arrays[name] = _storable(whole)
    return described, arrays


def _outputs(trial: Trial) -> list[dict[str, Any]]:
    if not (call := trial.call):
        return []
    outputs = settled_outputs(call, trial.pieces[0]) if trial.pieces else call.outputs
    described = [
        {"name": name, "dtype": y.dtype.name, "shape": y.shape}
        for name, y in zip(call.output_names, outputs, strict=True)
    ]
    for place, name in call.targets.items():
        described[place]["into"] = name
    return described


def _slab(piece: Piece, output: int, shape: tuple[int, ...]) -> dict[str, Any]:
    """As `standalone.wrong_values` reads it."""
    meta, region = piece.call.outputs[output], piece.regions[output]
    dtype = dtype_of(meta.dtype).real
    ends = [cut.indices(length)[:2] for cut, length in zip(region, shape, strict=False)]
    fields = piece.intervals[output]._asdict() | {"region": ends + [(0, length) for length in shape[len(ends) :]]}
    if is_tested(dtype, meta.size):
        fields["marks"] = marks_of(piece, output)
    if dtype.inexact and (noise := piece.noise[output]):
        fields |= noise._asdict() | {"rounding": [dtype.unit, dtype.smallest]}
    return fields


def _expected(trial: Trial, answer: Answer, verdict: Verdict) -> Iterator[tuple[str, Any]]:
    if trial.call and needs_judge(trial.call):
        for place, right in enumerate(assembled(trial.call, trial.pieces, "value")):
            yield f"right/{place}", _storable(right)
        for place, got in enumerate([] if isinstance(answer, Verdict) or verdict.status != "fail" else answer):
            yield f"reported/{place}", _storable(got)
        return
    for output, y in enumerate(_outputs(trial)):
        for number, piece in enumerate(trial.pieces):
            yield from ((f"{output}/{number}/{key}", each) for key, each in _slab(piece, output, y["shape"]).items())


def _write(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        np.savez_compressed(file, **arrays)


def _script(trial: Trial, backend: str, description: dict[str, Any]) -> str:
    case, memories = trial.case, memories_of(trial.case, "numpy")
    call = call_on(case, trial.call or with_defaults(case.recipe.name, case.arguments()), memories)
    names = {id(memory.tensor): name for memory, name in zip(memories, _input_names(case), strict=True)}
    overlaps = any(slot.layout in OVERLAPS for slot in case.recipe.slots)
    written = list(call.targets.values()) if trial.call else [call.receiver] * call.in_place
    refusal = "required" if not trial.call else "allowed" if overlaps else None
    try:
        return standalone_script(
            description | {"outputs": _outputs(trial), "written": written, "refusal": refusal}, backend, call, names
        )
    except NotImplementedError as error:
        raise UsageError(f"cannot save a case that the backend does not take: {error}") from None


@np.errstate(all="ignore")
def save_case(
    folder: Path, trial: Trial, backend: str, answer: Answer | None, verdict: Verdict, replay: list[str], timeout: float
) -> Path:
    """`replay` has the words of the command after `opgold`, and ends with the backend.

    `answer` is None where the verdict comes from more than one plain call. The script then runs that command, as it
    does for a backend that only opgold can call.
    """
    trial = _with_saved_tensors(trial)
    layouts, inputs = _inputs(trial.case)
    fault = " ".join(filter(None, (verdict.kind, verdict.where, verdict.detail))) if verdict.status == "fail" else None
    description = {"id": trial.case.id, "fault": fault, "inputs": layouts, "timeout": timeout, "replay": replay}
    is_ours = backend in BUILT_IN and backend.partition(":")[0] not in PEERS
    if answer is None or is_ours or backend.startswith((PREFIX, ARRAY_API)):
        script, expected = delegating_script(description), {}
    else:
        script, expected = _script(trial, backend, description), dict(_expected(trial, answer, verdict))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot save in {folder}: {error.strerror}") from None
    write_whole(folder / SCRIPT, script)
    _write(folder / INPUTS, inputs)
    _write(folder / EXPECTED, expected)
    return folder / SCRIPT
