"""Views, copies, padding and indexing."""

from functools import partial
from math import prod
from typing import Any

from opgold.oracle.programs.importers.aten.table import Graph, alike, same, translates, unless
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of
from opgold.spec.promotion import promote

alike(
    """
    reshape reshape_as unsqueeze expand expand_as broadcast_to transpose permute flip fliplr flipud rot90 roll select
    chunk split_with_sizes stack repeat tile diagonal diag_embed diag tril triu pixel_shuffle pixel_unshuffle clone
    gather take take_along_dim index_select put scatter_add scatter_reduce index_copy index_fill masked_scatter
    masked_select nonzero one_hot pad fill_diagonal
    """,
    flatten="flatten.using_ints",
    unflatten="unflatten.int",
    narrow="narrow.default narrow_copy",
    reshape="view.default _unsafe_view view_copy.default",
    reshape_as="view_as",
    slice_dim="slice",
    split_by_size="split.Tensor unsafe_split",
    split_with_sizes="unsafe_split_with_sizes",
    constant_pad="constant_pad_nd",
    reflect_pad="reflection_pad1d reflection_pad2d reflection_pad3d",
    replicate_pad="replication_pad1d replication_pad2d replication_pad3d",
    repeat_interleave="repeat_interleave.self_int repeat_interleave.self_Tensor",
    atleast_1d="atleast_1d.default",
    atleast_2d="atleast_2d.default",
    atleast_3d="atleast_3d.default",
    unfold="im2col",
    fold="col2im",
)


@translates("alias detach lift_fresh lift_fresh_copy")
def alias(_: Graph, x: Symbol) -> Symbol:
    return x


@translates("_reshape_alias")
def reshape_alias(g: Graph, x: Symbol, shape: list[int], _strides: list[int]) -> Symbol:
    return g.reshape(x, shape)


@translates("t")
def t(g: Graph, x: Symbol) -> Symbol:
    return g.transpose(x, 0, -1)


@translates("squeeze")
def squeeze(g: Graph, x: Symbol, dim: Any = None) -> Symbol:
    return x if dim == [] else g.squeeze(x, dim)


@translates("unbind")
def unbind(g: Graph, x: Symbol, dim: int) -> list[Symbol]:
    return [g.select(x, dim, position) for position in range(x.shape[dim])]


@translates("cat")
def cat(g: Graph, tensors: list[Symbol], dim: int) -> Symbol:
    """PyTorch leaves out a tensor of shape [0], whatever the others' rank. Caches start so."""
    kept = [x for x in tensors if x.shape != (0,)] or tensors
    y = g.concat(kept, dim)
    return g.typed(y, promote(tensors))


def _positions(g: Graph, shape: list[int], strides: list[int], offset: int) -> Symbol:
    positions = g.full([], offset, "i64")
    for length, stride in zip(shape, strides, strict=True):
        positions = g.add(g.unsqueeze(positions, -1), g.mul(g.arange(0, length), stride))
    return positions


@translates("as_strided")
def as_strided(g: Graph, memory: Symbol, shape: list[int], strides: list[int], offset: int) -> Symbol:
    """The tracer gives it the whole storage, in the order of its addresses."""
    return g.take(memory, _positions(g, shape, strides, offset))


@translates("unfold")
def unfold(g: Graph, x: Symbol, dim: int, size: int, step: int) -> Symbol:
    if not x.ndim:
        return g.narrow(g.reshape(x, [1]), 0, 0, size)
    dim %= x.ndim
    count = (x.shape[dim] - size) // step + 1
    picked = g.index_select(x, dim, g.reshape(_positions(g, [count, size], [step, 1], 0), [count * size]))
    windows = g.reshape(picked, [*x.shape[:dim], count, size, *x.shape[dim + 1 :]])
    return g.permute(windows, [*range(dim + 1), *range(dim + 2, x.ndim + 1), dim + 1])


def written_through(g: Graph, x: Symbol, view: Any, source: Symbol) -> Symbol:
    """`x` with `source` in the elements that the function `view` picks. Only positions are scattered."""
    size, count = prod(x.shape), prod(source.shape)
    own = g.arange(0, size)
    picked = g.reshape(view(g.reshape(own, x.shape)), [count])
    chosen = g.scatter_reduce(own, 0, picked, g.arange(size, size + count), "amax")
    return g.reshape(g.index_select(g.concat([g.reshape(x, [size]), g.reshape(source, [count])]), 0, chosen), x.shape)


@translates("slice_scatter")
def slice_scatter(g: Graph, x: Symbol, source: Symbol, dim: int, start: Any, end: Any, step: int) -> Symbol:
    source = g.typed(source, x.dtype)
    if step != 1:
        return written_through(g, x, lambda whole: g.slice_dim(whole, dim, start, end, step), source)
    first = slice(start, end).indices(x.shape[dim])[0]
    parts = g.slice_dim(x, dim, 0, first), source, g.slice_dim(x, dim, first + source.shape[dim])
    kept = [part for part in parts if part.shape[dim]] or [source]
    return kept[0] if len(kept) == 1 else g.concat(kept, dim)


@translates("select_scatter")
def select_scatter(g: Graph, x: Symbol, source: Symbol, dim: int, index: int) -> Symbol:
    dim, index = dim % x.ndim, index % x.shape[dim]
    return slice_scatter(g, x, g.unsqueeze(source, dim), dim, index, index + 1, 1)


@translates("diagonal_scatter")
def diagonal_scatter(g: Graph, x: Symbol, source: Symbol, offset: int, dim1: int, dim2: int) -> Symbol:
    return written_through(g, x, lambda whole: g.diagonal(whole, offset, dim1, dim2), g.typed(source, x.dtype))


def _brackets(indices: list[Symbol | None]) -> list[Any]:
    return [slice(None) if index is None else index for index in indices]


@translates("index _unsafe_index")
def index(g: Graph, x: Symbol, indices: list[Symbol | None]) -> Symbol:
    return g.index(x, _brackets(indices))


@translates("index_put _unsafe_index_put _index_put_impl")
def index_put(
    g: Graph, x: Symbol, indices: list[Any], values: Symbol, accumulate: bool, _unsafe: bool = False
) -> Symbol:
    mask = indices[0] if len(indices) == 1 and dtype_of(indices[0].dtype) == "bool" else None
    if mask and not values.ndim and not accumulate and mask.shape == x.shape[: mask.ndim]:
        return g.masked_fill(x, g.shaped(mask, mask.shape + (1,) * (x.ndim - mask.ndim)), values)
    return g.index_put(x, _brackets(indices), values, accumulate)


@translates("scatter")
def scatter(g: Graph, x: Symbol, dim: int, index: Symbol, source: Any, *, reduce: str | None = None) -> Symbol:
    if reduce is None:
        return g.scatter(x, dim, index, source)
    source = source if isinstance(source, Symbol) else g.full(index.shape, source, x.dtype)
    return g.scatter_reduce(x, dim, index, source, {"add": "sum", "multiply": "prod"}.get(reduce, reduce))


@translates("index_add")
def index_add(g: Graph, x: Symbol, dim: int, index: Symbol, source: Symbol, *, alpha: Any) -> Symbol:
    return g.index_add(x, dim, index, source if alpha == 1 else g.typed(g.mul(source, alpha), source.dtype))


@translates("repeat_interleave.Tensor")
def repeated_positions(g: Graph, repeats: Symbol, *, output_size: int | None) -> Symbol:
    return g.repeat_interleave(g.arange(0, repeats.shape[0], dtype=repeats.dtype), repeats, 0, output_size)


@translates("embedding")
def embedding(g: Graph, weight: Symbol, indices: Symbol, padding: int, by_frequency: bool, _sparse: bool) -> Symbol:
    y = through = g.embedding(indices, weight)
    if not g.varies(weight):
        return y
    column = g.unsqueeze(indices, -1)
    if by_frequency:
        flat = g.flatten(indices)
        counts = g.index_add(g.zeros(weight.shape[:1], indices.dtype), 0, flat, g.ones_like(flat))
        through = g.div(through, g.embedding(indices, g.unsqueeze(counts, 1)))
    if padding >= 0:
        through = g.masked_fill(through, g.eq(column, padding), 0)
    return y if through is y else g.detach(y, through)


@translates("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    g: Graph, weight: Symbol, indices: Symbol, offsets: Symbol, _by_frequency: bool, mode: int, _sparse: bool,
    scales: Symbol | None, ends_with_total: bool, padding: int,
) -> Any:  # fmt: skip
    unless(indices.ndim != 1, "its indices must have one axis")
    count, width = offsets.shape[0] - ends_with_total, weight.shape[1]
    rows = g.embedding(indices, weight)
    rows = g.mul(rows, g.unsqueeze(scales, 1)) if scales else rows
    bags = g.sub(g.searchsorted(offsets, g.arange(0, indices.shape[0], dtype=offsets.dtype), right=True), 1)
    # Padding goes to a further bag, which is dropped.
    bags = g.broadcast_to(g.unsqueeze(g.where(g.eq(indices, padding), count, bags), 1), rows.shape)
    reduce = ("sum", "mean", "amax")[mode]
    y = g.scatter_reduce(g.zeros([count + 1, width], weight.dtype), 0, bags, rows, reduce, False)
    return g.narrow(y, 0, 0, count), None, None, None


for _name in ("expand", "permute", "transpose", "unsqueeze", "diagonal", "select", "split_with_sizes"):
    translates(f"{_name}_copy")(partial(same, _name))
