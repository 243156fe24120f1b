"""Refuse what would not fit in memory. The system may promise more than it has, and kill the process that uses it."""

import os
from math import prod

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError

# Windows has no sysconf. It promises only memory that it has, so a generous limit is safe there.
KNOWS_MEMORY = hasattr(os, "sysconf")
MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if KNOWS_MEMORY else 1 << 40
# What the reference holds for an element: a value, a radius, an interval and a position.
BYTES_PER_ELEMENT = 48


def require_memory(call: Call, elements: int, name: str | None = None, each: int = BYTES_PER_ELEMENT) -> None:
    """`name` is the argument to blame, if not the result itself."""
    if elements * each > MEMORY_BYTES:
        raise ShapeError(call.name, name or call.output_names[0], f"needs {elements:,} elements, too large to allocate")


def require_memory_for(call: Call, shape: Shape) -> None:
    """For a result whose shape depends on the data."""
    require_memory(call, prod(n or 1 for n in shape))
