"""Put a huge case to a backend: expand the tile, call, and fold. Like `answer`, this runs beside the backend."""

from math import prod
from typing import Any

import numpy as np

from opgold.oracle.backends.arrays import Memory, to_numpy, torch_dtype
from opgold.oracle.backends.interface import Backend
from opgold.oracle.backends.invoking import invoke
from opgold.oracle.backends.loading import describe_exception
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.data.layouts import View, lay_out, placement
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.tiling import Tiling, tiling_of
from opgold.oracle.judging.folding import Folded, fold, tiles_of
from opgold.oracle.judging.verdict import Verdict, failure, misfit
from opgold.oracle.running.free_memory import within_free_memory
from opgold.spec.dtypes import DTYPES

OUT_OF_MEMORY = Verdict("unsupported", detail="ran out of memory")
# How PyTorch, JAX, ONNX Runtime and CUDA's driver say it.
_WORDS_FOR_NO_MEMORY = ("out of memory", "out_of_memory", "can't allocate memory", "failed to allocate")


def bytes_needed(recipe: Recipe) -> int:
    """For the inputs and outputs alone."""
    tiling = tiling_of(recipe)
    assert tiling
    inputs = (
        placement(s.layout, s.whole_shape).length * DTYPES[recipe.dtype_in(s)].dtype.itemsize for s in recipe.slots
    )
    outputs = (y.size * y.dtype.itemsize for i, y in enumerate(tiling.whole.outputs) if i not in tiling.whole.targets)
    return sum(inputs) + sum(outputs)


def _repeated(view: View, slot: Slot, library: str) -> Any:
    """The whole tensor, in the slot's layout. A GPU is sent only the tile."""
    strides, offset, length = placement(slot.layout, slot.whole_shape)
    whole = View(b"", view.dtype, slot.whole_shape, strides, offset)
    tiles = whole._replace(shape=(slot.repeats, *view.shape), strides=(view.shape[0] * strides[0], *strides))
    tile: Any = Memory(view, library).tensor
    if library == "numpy":
        memory = np.zeros(length * tile.itemsize, np.uint8)
        tiles.over(memory)[...] = tile
        return whole.over(memory)
    elements = tile.new_zeros(length, dtype=torch_dtype(view.dtype))
    elements.as_strided(tiles.shape, tiles.strides, offset).copy_(tile)
    return elements.as_strided(whole.shape, whole.strides, offset)


def _spread(view: View, slot: Slot, period: int, repeats: int) -> View:
    """Every other index moves to the table's last tile, and the rest to tiles all along it. Negative ones are there."""
    indices, count = view.over(view.buffer), prod(view.shape)
    order = np.arange(count).reshape(view.shape)
    tiles = np.where((count - order) % 2, repeats - 1, order * repeats // count)
    return lay_out(np.asarray(indices + (indices >= 0) * tiles * period, indices.dtype), slot.layout)


def _is_intact(tensor: Any, view: View, slot: Slot) -> bool:
    tile = view.over(view.buffer).tobytes()
    parts = tiles_of(tensor, 0, slot.repeats) if slot.repeats > 1 else [tensor]
    return all(to_numpy(part).tobytes() == tile for part in parts)


def _run(backend: Backend, case: Case, tiling: Tiling) -> Folded | Verdict:
    slots, library = case.recipe.slots, backend.traits.arrays
    views = [
        _spread(view, slot, tiling.periods[slot.param], tiling.repeats) if slot.param in tiling.periods else view
        for slot, view in zip(slots, case.views, strict=True)
    ]
    tensors = [
        _repeated(view, slot, library) if slot.repeats > 1 else Memory(view, library).tensor
        for slot, view in zip(slots, views, strict=True)
    ]
    given = case.recipe.arguments(tensors)
    call = tiling.whole.on({slot.param: given[slot.param] for slot in slots})
    if isinstance(outputs := invoke(backend, call), Verdict):
        return outputs
    for slot, view, tensor in zip(slots, views, tensors, strict=True):
        if slot.param not in call.targets.values() and not _is_intact(tensor, view, slot):
            return failure("overwrite", f"changed its input {slot.param}")
    return misfit(call, outputs) or fold(outputs, tiling.axis, tiling.repeats)


@np.errstate(all="ignore")
def answer_huge(backend: Backend, case: Case) -> Folded | Verdict:
    tiling = tiling_of(case.recipe)
    assert tiling
    try:
        with within_free_memory():
            return _run(backend, case, tiling)
    except NotImplementedError as error:
        return Verdict("unsupported", detail=str(error)[:300] or f"{case.recipe.name}() raised NotImplementedError")
    except (Exception, SystemExit) as error:
        if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _WORDS_FOR_NO_MEMORY):
            return OUT_OF_MEMORY
        return failure("error", describe_exception(error))
