"""The instructions that kernels are written in: a GPU's, or with NUMBA_ENABLE_CUDASIM=1 the simulator's.

A kernel or `helper` runs as plain Python on the simulator, so it calls scalar functions only through `each` and `fold`.
"""

from importlib import import_module
from typing import Any

import numba

from opgold.fast.scalar.primitives import scalar

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
_set: Any = import_module("opgold.fast.cuda." + ("simulated" if SIMULATED else "instructions"))

WARP, SIDE, VECTORS_FROM = _set.WARP, _set.SIDE, _set.VECTORS_FROM
BLOCK = SIDE * SIDE
DECODERS, ENCODERS = _set.DECODERS, _set.ENCODERS
larger, divided, quotient = _set.larger, _set.divided, _set.quotient
each, fold, transposed, flattened = _set.each, _set.fold, _set.transposed, _set.flattened
thread_index, block_index, block_count = _set.thread_index, _set.block_index, _set.block_count
load, store, load_shared, store_shared = _set.load, _set.store, _set.load_shared, _set.store_shared
barrier, shuffled, add_atomically, size_of = _set.barrier, _set.shuffled, _set.add_atomically, _set.size_of
cluster_barrier, relaxed_cluster_barrier = _set.cluster_barrier, _set.relaxed_cluster_barrier
store_in_cluster, visit = _set.store_in_cluster, _set.visit

helper = scalar
ALL = (True,)  # As the flags of a store.
