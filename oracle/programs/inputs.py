"""A program's inputs: read from files, or drawn from a seed."""

from collections.abc import Mapping, Sequence
from math import ceil, floor, isfinite
from pathlib import Path

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.programs.code import Code, ProgramError
from opgold.oracle.programs.document import Input
from opgold.oracle.programs.tensorfiles import NPY, as_declared, merged, read_tensors
from opgold.spec.call import Meta, describe
from opgold.spec.dtypes import Array, Kind, dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.memory import MEMORY_BYTES


def _drawn(slot: str, declared: Input, seed: int) -> Array:
    dtype, draws = dtype_of(declared.dtype), Draws(seed, slot)
    low, high = declared.between or (-dtype.inexact, 1)
    least, most = (-dtype.real.largest, dtype.real.largest) if dtype.inexact else dtype.bounds
    if not (isfinite(high - low) and max(least, -(2**62)) <= low <= high <= min(most, 2**62)):
        raise ProgramError(f"input {slot}: `between` must be a range of {dtype}, but is [{low:g}, {high:g}]")
    if 32 * declared.meta.size > MEMORY_BYTES:
        raise ProgramError(f"input {slot}: {describe(declared.meta)} is too large to draw")
    if not dtype.inexact:
        return np.asarray(draws.integers(floor(low), ceil(high), declared.shape)).astype(dtype)
    values = draws.uniform(low, high, declared.shape)
    if dtype.kind is Kind.COMPLEX:
        values = values + 1j * draws.uniform(low, high, declared.shape)
    return np.asarray(values).astype(dtype)


def drawn_inputs(code: Code, seed: int) -> dict[str, Array]:
    return {str(slot): _drawn(str(slot), declared, seed) for slot, declared in code.document.inputs.items()}


def _source(slots: Mapping[str, Meta], word: str) -> dict[str, Array]:
    slot, _, rest = word.partition("=")
    if rest and slot in slots:
        tensors = read_tensors(Path(rest))
        if slot not in tensors and len(tensors) != 1:
            raise UsageError(f"{rest} holds {len(tensors)} tensors, and none is named {slot}")
        return {slot: tensors[slot] if slot in tensors else tensors.popitem()[1]}
    tensors = read_tensors(Path(word))
    if Path(word).suffix.lower() == NPY and len(slots) == 1:
        return dict(zip(slots, tensors.values(), strict=True))
    return tensors


def inputs_among(slots: Mapping[str, Meta], tensors: Mapping[str, Array]) -> dict[str, Array]:
    """A checkpoint may hold more than the program needs."""
    return {slot: as_declared(tensors[slot], meta) for slot, meta in slots.items() if slot in tensors}


def read_inputs(slots: Mapping[str, Meta], words: Sequence[str]) -> dict[str, Array]:
    """Each word is a path, or SLOT=PATH."""
    return inputs_among(slots, merged({word: _source(slots, word) for word in words}))
