"""Write a block's patches to the result. They go through shared memory, so that whole rows leave in vectors."""

from typing import Any

from opgold.fast.core.formats import storage_type
from opgold.fast.cuda import access
from opgold.fast.cuda.access import VECTOR_BYTES, stepped
from opgold.fast.cuda.machine import (
    ALL,
    barrier,
    divided,
    each,
    flattened,
    helper,
    load_shared,
    store,
    store_shared,
    thread_index,
)
from opgold.fast.cuda.tensor_cores.multiplying import Tiling, patch_finder, place_in_patch
from opgold.spec.dtypes import F32, DType


def _staged_pitch(tiling: Tiling, dtype: DType) -> int:
    """The padding puts the eight rows of a store on different banks."""
    return (tiling.columns + 8) * dtype.dtype.itemsize


def staged_size(tiling: Tiling, dtype: DType) -> int:
    return tiling.rows * _staged_pitch(tiling, dtype)


def _mover(tiling: Tiling, dtype: DType, width: int) -> Any:
    vector, size, staged = (storage_type(dtype).type(0),) * width, dtype.dtype.itemsize, _staged_pitch(tiling, dtype)
    across, threads = tiling.columns // width, tiling.threads

    @helper
    def move(address: int, pitch: int, rows: int, columns: int) -> None:
        item = thread_index()
        while item < rows * across:
            row, place = divided(item, across)
            loaded = load_shared((row * staged + place * width * size,), vector)
            store((address + row * pitch + place * width * size,), loaded, (place * width < columns,))
            item += threads

    return move


def patch_writer(tiling: Tiling, dtype: DType) -> Any:
    """`write(patch, address, pitch, rows, columns)`, where so many are left. It takes the start of shared memory."""
    size, staged, height = dtype.dtype.itemsize, _staged_pitch(tiling, dtype), tiling.rows
    corner, encode = patch_finder(tiling), access.encoder(F32, dtype)
    rows_at, columns_at = range(0, tiling.patch_rows, 8), range(0, tiling.patch_columns, 8)
    places = tuple(row * staged + column * size for row in rows_at for column in columns_at)
    move_vectors, move_singles = _mover(tiling, dtype, VECTOR_BYTES // size), _mover(tiling, dtype, 1)

    @helper
    def write(patch: Any, address: int, pitch: int, rows: int, columns: int) -> None:
        (top, left), (row, column) = corner(), place_in_patch()
        barrier()
        first = (top + row) * staged + (left + column) * size
        store_shared(each(stepped, first, places, 1), flattened(each(encode, patch)), ALL)
        barrier()
        if (address | pitch | columns * size) & (VECTOR_BYTES - 1):
            move_singles(address, pitch, min(rows, height), columns)
        else:
            move_vectors(address, pitch, min(rows, height), columns)
        barrier()

    return write
