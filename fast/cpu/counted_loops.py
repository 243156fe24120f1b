"""Loops in LLVM code, which can tell its optimiser what numba's loops cannot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from opgold.fast.cpu.vectors import INT, LONG


def loop_hints(module: Any, settings: dict[str, int]) -> Any:
    """Those of a loop that LLVM may not unroll."""
    hints = [module.add_metadata([f"llvm.loop.{name}", INT(value)]) for name, value in settings.items()]
    # LLVM wants a node that lists itself first, which `add_metadata` cannot make.
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, *hints, module.add_metadata(["llvm.loop.unroll.disable"]))
    return node


@contextmanager
def counting(
    builder: Any, start: Any, stop: Any, step: int = 1, vectors: int | None = 1, lanes: int = 1
) -> Iterator[Any]:
    """`for i in range(start, stop, step)`, where start is below stop.

    It is vectorised with so many vectors side by side, of so many lanes. LLVM chooses the lanes if they are 0, and
    everything if `vectors` is None. Give lanes only to a loop that can be vectorised, or LLVM prints a complaint.
    """
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(LONG)
    yield index
    following = builder.add(index, LONG(step), flags=["nsw"])
    index.add_incoming(start, before)
    index.add_incoming(following, builder.block)
    latch = builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    if vectors is not None:
        settings = {"interleave.count": vectors} | ({"vectorize.width": lanes} if lanes else {})
        latch.set_metadata("llvm.loop", loop_hints(builder.module, settings))
    builder.position_at_end(after)


@contextmanager
def stepping(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """`counting` over a range that may be empty."""
    with builder.if_then(builder.icmp_signed("<", start, stop)), counting(builder, start, stop, step) as index:
        yield index


@contextmanager
def advancing(builder: Any, position: Any, stop: Any) -> Iterator[Any]:
    """For steps of uneven size: the body moves the cell `position` on, until that reaches `stop`."""
    body, after = builder.append_basic_block(), builder.append_basic_block()

    def branch() -> Any:
        return builder.cbranch(builder.icmp_signed("<", builder.load(position), stop), body, after)

    branch()
    builder.position_at_end(body)
    yield builder.load(position)
    branch().set_metadata("llvm.loop", loop_hints(builder.module, {}))
    builder.position_at_end(after)


def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed(">", a, b), a, b)


def use_widest_vectors(builder: Any) -> None:
    """For Intel's CPUs, LLVM would otherwise stop at 256 bits."""
    set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite's own `add` knows no such attribute.
