"""Small products that live in vector registers. LLVM does not find these forms by itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.cpu.counted_loops import advancing, smaller, stepping
from opgold.fast.cpu.routines import entry, fetch, moved, pointer, read, vector_type, write, write_stored
from opgold.fast.cpu.vectors import BFLOAT, INT, LONG, ROWS, VECTORS, call_intrinsic, load, splat, suffix_of, vector_of
from opgold.spec.dtypes import BF16, DType

# With pairs, each f32 lane of a factor holds two bf16 numbers. The instruction for them flushes subnormals.
Factors = Literal["plain", "pairs", "tiny pairs"]
FEW_ROWS = 4  # A lower tile, for what whole ones would leave over. It still hides the latency of a multiply-add.

_Tile = list[list[Any]]  # The cell of each vector in each row.


def multiply_add(builder: Any, a: Any, b: Any, total: Any, factors: Factors = "plain") -> Any:
    if factors == "pairs":
        a, b = (builder.bitcast(x, ir.VectorType(BFLOAT, 32)) for x in (a, b))
        return call_intrinsic(builder, "x86.avx512bf16.dpbf16ps.512", total.type, total, a, b)
    if factors == "tiny pairs":
        words = ir.VectorType(INT, total.type.count)
        for take, operand in ((builder.shl, words(16)), (builder.and_, words(-1 << 16))):
            halves = (builder.bitcast(take(builder.bitcast(x, words), operand), total.type) for x in (a, b))
            total = multiply_add(builder, next(halves), next(halves), total)
        return total
    return call_intrinsic(builder, f"fmuladd.{suffix_of(total.type)}", total.type, a, b, total)


def _write_sums(builder: Any, dtype: DType, factors: Factors, sums: Any, place: Any, count: Any) -> None:
    if factors == "pairs" and dtype is BF16:  # This instruction flushes too, but no sum of such pairs is subnormal.
        rounded = call_intrinsic(builder, "x86.avx512bf16.cvtneps2bf16.512", ir.VectorType(BFLOAT, 16), sums)
        write_stored(builder, builder.bitcast(rounded, ir.VectorType(ir.IntType(16), 16)), place, count)
    else:
        write(builder, dtype, sums, place, count)


def _write_line(builder: Any, dtype: DType, factors: Factors, cells: list[Any], line: Any, last: Any) -> None:
    """A tile's row, whose last vector has `last` lanes, or all of them for None."""
    sums, lanes = list(map(builder.load, cells)), cells[0].type.pointee.count
    paired = (len(sums) - (last is not None)) & -2 if factors == "pairs" and dtype is BF16 else 0
    for j in range(0, paired, 2):
        kind, halves = ir.VectorType(BFLOAT, 32), (sums[j + 1], sums[j])
        rounded = call_intrinsic(builder, "x86.avx512bf16.cvtne2ps2bf16.512", kind, *halves)
        write_stored(
            builder, builder.bitcast(rounded, ir.VectorType(ir.IntType(16), 32)), moved(builder, line, j * lanes)
        )
    for j in range(paired, len(sums)):
        _write_sums(
            builder, dtype, factors, sums[j], moved(builder, line, j * lanes), last if j == len(sums) - 1 else None
        )


def zeros(builder: Any, vector: Any, height: int, count: int) -> _Tile:
    return [[cgutils.alloca_once_value(builder, vector(None)) for _ in range(count)] for _ in range(height)]


def _step(builder: Any, tile: _Tile, starts: Sequence[Any], offset: Any, line: Any, factors: Factors) -> None:
    """Add the outer product of each row's factor at an offset with a line of the panel."""
    vector = tile[0][0].type.pointee
    terms = [load(builder, vector, moved(builder, line, j * vector.count)) for j in range(len(tile[0]))]
    for start, cells in zip(starts, tile, strict=True):
        factor = splat(builder, builder.load(moved(builder, start, offset)), vector.count)
        for cell, term in zip(cells, terms, strict=True):
            builder.store(multiply_add(builder, factor, term, builder.load(cell), factors), cell)


def cases(builder: Any, value: Any, choices: Sequence[int]) -> Iterator[int]:
    """A loop over this writes its body once for each choice, of which the value picks one."""
    done = builder.append_basic_block()
    switch = builder.switch(value, done)
    for choice in choices:
        switch.add_case(LONG(choice), block := builder.append_basic_block())
        builder.position_at_end(block)
        yield choice
        builder.branch(done)
    builder.position_at_end(done)


def _vectors_for(builder: Any, columns: Any, lanes: int) -> Any:
    return builder.udiv(builder.add(columns, LONG(lanes - 1)), LONG(lanes))


def clamped(builder: Any, first: Any, height: int, rows: Any) -> list[Any]:
    """Rows past the last repeat it."""
    return [smaller(builder, builder.add(first, LONG(i)), builder.sub(rows, LONG(1))) for i in range(height)]


@intrinsic
def multiply_panel(
    _: Any, c: Any, a: Any, rows: Any, row_stride: Any, step: Any, b: Any, depth: Any, columns: Any, scale: Any
) -> Any:
    """c = c·scale + a·b, where c is ROWS × panel, a is rows × depth with any strides, and b is depth × panel.

    c, b and the one-row `scale` are packed and aligned; a scale of None starts from zero. Rows past `rows` may
    repeat the last, and vectors past `columns` are left alone. All strides count elements.
    """

    def emit_tile(builder: Any, vector: Any, height: int, count: int, values: Any) -> None:
        (c, a, rows, row_stride, step, b, depth, _, scales), tile = values, zeros(builder, vector, height, count)
        c, scales = (builder.bitcast(x, vector.as_pointer()) for x in (c, scales))
        homes = [(tile[i][j], moved(builder, c, i * VECTORS + j), j) for i in range(height) for j in range(count)]
        for cell, home, j in homes if scale is not types.none else ():
            builder.store(builder.fmul(builder.load(home), builder.load(moved(builder, scales, j))), cell)
        starts = [moved(builder, a, builder.mul(row, row_stride)) for row in clamped(builder, LONG(0), height, rows)]
        with stepping(builder, LONG(0), depth, 1) as k:
            line = moved(builder, b, builder.mul(k, LONG(VECTORS * vector.count)))
            _step(builder, tile, starts, builder.mul(k, step), line, "plain")
        for cell, home, _ in homes:
            builder.store(builder.load(cell), home)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = vector_of(context, c)
        needed = _vectors_for(builder, values[7], vector.count)
        is_full = builder.icmp_signed("==", needed, LONG(VECTORS))
        with builder.if_else(builder.and_(is_full, builder.icmp_signed("<=", values[2], LONG(FEW_ROWS)))) as (
            low,
            tall,
        ):
            with low:
                emit_tile(builder, vector, FEW_ROWS, VECTORS, values)
            with tall:
                for count in cases(builder, needed, range(1, VECTORS + 1)):
                    emit_tile(builder, vector, ROWS, count, values)
        return context.get_dummy_value()

    return types.void(c, a, *[types.intp] * 3, b, types.intp, types.intp, scale), emit


def _sums(builder: Any, vector: Any, height: int, count: int, depth: Any, step: Callable[..., None]) -> _Tile:
    """Two steps at a time. A narrow tile has separate sums for them, or each would wait for the last."""
    tile = zeros(builder, vector, height, count)
    other = zeros(builder, vector, height, count) if count == 1 else tile
    even = builder.and_(depth, LONG(-2))
    with stepping(builder, LONG(0), even, 2) as k:
        step(tile, k, True)
        step(other, builder.add(k, LONG(1)), False)
    with builder.if_then(builder.icmp_signed("<", even, depth)):
        step(tile, even, False)
    for (cell,), (spare,) in zip(tile, other, strict=True) if other is not tile else ():
        builder.store(builder.fadd(builder.load(cell), builder.load(spare)), cell)
    return tile


def multiply_rows(
    builder: Any,
    dtype: DType,
    factors: Factors,
    target: Any,
    pitch: Any,
    added: Any,
    added_pitch: Any,
    biases: Any,
    left: Any,
    origins: Any,
    rows: Any,
    depths: Any,
    depth: Any,
    panel: Any,
    columns: Any,
    ahead: Any,
) -> None:
    """A routine: target[i, j] = Σ left[origins[i] + depths[d]] · panel[d, j] + added[i, j] + biases[i].

    The target has the dtype, and the rest its compute type. Either of the last two may be left out, with the address 0.
    A line of the panel has as many vectors as its columns need. With each tile of rows, it fetches `ahead` elements
    at each step, from the next tile's origin on.
    """
    vector, has_added, has_biases = (
        vector_type(dtype),
        *(builder.icmp_signed("!=", x, LONG(0)) for x in (added, biases)),
    )
    target = pointer(builder, target, dtype)
    added, biases, left, panel = (pointer(builder, x, dtype.compute) for x in (added, biases, left, panel))
    lanes, done = vector.count, cgutils.alloca_once_value(builder, LONG(0))

    def emit_tile(first: Any, height: int, count: int, looks_ahead: bool = True) -> None:
        own = clamped(builder, first, height, rows)
        starts = [moved(builder, left, entry(builder, origins, row)) for row in own]
        coming = moved(builder, left, entry(builder, origins, builder.add(first, LONG(height))))

        def step(tile: _Tile, k: Any, fetches: bool) -> None:
            if fetches and looks_ahead:
                fetch(builder, moved(builder, coming, builder.mul(k, ahead)), 2)
            line = moved(builder, panel, builder.mul(k, LONG(count * lanes)))
            _step(builder, tile, starts, entry(builder, depths, k), line, factors)

        tile = _sums(builder, vector, height, count, depth, step)
        rest = builder.sub(columns, LONG((count - 1) * lanes))

        with builder.if_then(has_biases):
            for row, cells in zip(own, tile, strict=True):
                bias = splat(builder, builder.load(moved(builder, biases, row)), lanes)
                for cell in cells:
                    builder.store(builder.fadd(builder.load(cell), bias), cell)

        def placed(corner: Any, stride: Any, last: Any) -> Iterator[tuple[Any, Any, Any]]:
            for row, cells in zip(own, tile, strict=True):
                line = moved(builder, corner, builder.mul(row, stride))
                for j, cell in enumerate(cells):
                    yield cell, moved(builder, line, j * lanes), last if j == count - 1 else None

        # Everything is read before anything is written, since a row that repeats would otherwise be added twice.
        with builder.if_then(has_added):
            for cell, place, width in placed(added, added_pitch, rest):
                builder.store(builder.fadd(builder.load(cell), read(builder, dtype.compute, place, width)), cell)

        with builder.if_else(builder.icmp_signed("==", rest, LONG(lanes)), likely=True) as branches:
            for branch, width in zip(branches, (None, rest), strict=True):
                with branch:
                    for row, cells in zip(own, tile, strict=True):
                        _write_line(
                            builder, dtype, factors, cells, moved(builder, target, builder.mul(row, pitch)), width
                        )

    with advancing(builder, done, rows) as first:
        height, heights = LONG(ROWS), [ROWS]
        if factors != "tiny pairs":  # With 7 or 8 rows to go, two low tiles waste less.
            to_go = builder.sub(rows, first)
            fits = builder.icmp_unsigned("<=", builder.sub(to_go, LONG(FEW_ROWS + 1)), LONG(ROWS - FEW_ROWS - 1))
            is_tall = builder.or_(fits, builder.icmp_signed(">", to_go, LONG(2 * FEW_ROWS)))
            height, heights = builder.select(is_tall, height, LONG(FEW_ROWS)), [ROWS, FEW_ROWS]
        for count in cases(builder, _vectors_for(builder, columns, lanes), range(1, VECTORS + 1)):
            for own in cases(builder, height, heights):
                if (own, count) != (ROWS, 1):
                    emit_tile(first, own, count)
                    continue
                # This tile waits for its loads, so it fetches nothing in vain.
                for looks_ahead in cases(builder, smaller(builder, ahead, LONG(1)), range(2)):
                    emit_tile(first, own, count, bool(looks_ahead))
        builder.store(builder.add(first, height), done)
