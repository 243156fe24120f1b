"""Reductions, scans, orderings, products, factorizations and transforms."""

from functools import partial
from itertools import pairwise
from math import sqrt
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.aten.table import Graph, alike, same, translates, unless
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of

alike(
    """
    amax amin aminmax argmax argmin count_nonzero cummax cummin cumprod cumsum diff logsumexp mean nanmean nansum prod
    sum trace argsort bincount bucketize kthvalue nanquantile quantile sort topk
    bmm cross dot inner kron matmul mm mv outer tensordot linear cosine_similarity pdist renorm cholesky
    """,
    cross="linalg_cross",
    logcumsumexp="logcumsumexp _logcumsumexp",
    pdist="_pdist_forward",
    norm="linalg_vector_norm",
    cholesky="linalg_cholesky",
    qr="linalg_qr",
    eig="linalg_eig",
    eigh="linalg_eigh",
    solve_triangular="linalg_solve_triangular",
)


def _extreme(name: str, g: Graph, x: Symbol, along: Any = None, keepdim: bool = False) -> Any:
    """Over all elements it gives no indices. `max` and `min` also take a second tensor."""
    if isinstance(along, Symbol):
        return g.call(f"{name}imum", x, along)
    return g.call(name, x)[0] if along is None else g.call(name, x, along, keepdim)


def _truth(name: str, g: Graph, x: Symbol, dims: Any = None, keepdim: bool = False) -> Symbol:
    y = g.typed(x, "bool") if dims == [] else g.call(name, x, dims, keepdim)
    return g.typed(y, "u8") if dtype_of(x.dtype) == "u8" else y


def _moment(name: str, g: Graph, x: Symbol, *rest: Any, correction: Any = None, keepdim: Any = False) -> Any:
    if rest and isinstance(rest[0], bool):
        rest = None, *rest, False
    dims, correction, keepdim = rest if len(rest) == 3 else (*rest, 1 if correction is None else correction, keepdim)
    unless(correction != int(correction), "its correction is no whole number")
    y = g.call(name.removesuffix("_mean"), x, dims, int(correction), keepdim)
    return (y, g.mean(x, dims, keepdim)) if name.endswith("_mean") else y


for _names, _translation in {
    "max min median nanmedian": _extreme,
    "any all": _truth,
    "var std var_mean std_mean": _moment,
}.items():
    for _name in _names.split():
        translates(_name)(partial(_translation, _name))


@translates("searchsorted")
def searchsorted(g: Graph, x: Symbol, values: Any, *, side: str | None, **options: Any) -> Symbol:
    sides: dict[Any, bool] = {"left": False, "right": True}
    return same("searchsorted", g, x, values, side=sides.get(side, side), **options)


@translates("norm")
def norm(g: Graph, x: Symbol, p: Any, dims: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Symbol:
    return same("norm", g, x, p, dims, keepdim, dtype=dtype)


def _distinct(name: str, g: Graph, x: Symbol, inverse: bool, counts: bool, dim: int | None) -> Any:
    found = g.call(name, x, return_inverse=inverse, return_counts=counts, dim=dim)
    values, *rest = found if isinstance(found, list) else [found]
    return values, rest[0] if inverse else None, rest[-1] if counts else None


@translates("_unique2")
def unique(g: Graph, x: Symbol, _sorted: bool, inverse: bool, counts: bool) -> Any:
    return _distinct("unique", g, x, inverse, counts, None)


@translates("unique_dim")
def unique_dim(g: Graph, x: Symbol, dim: int, _sorted: bool, inverse: bool, counts: bool) -> Any:
    return _distinct("unique", g, x, inverse, counts, dim)


translates("unique_consecutive")(partial(_distinct, "unique_consecutive"))


@translates("einsum")
def einsum(g: Graph, equation: str, tensors: list[Symbol], *, path: Any) -> Symbol:  # noqa: ARG001
    return g.einsum(equation, tensors)


def _factors(x: Symbol, *numbers: Any) -> tuple[Any, ...]:
    """For a product of integers, PyTorch drops their fractions."""
    return numbers if dtype_of(x.dtype).inexact else tuple(map(int, numbers))


def _with_bias(name: str, g: Graph, bias: Symbol, x: Symbol, other: Symbol, *, beta: Any, alpha: Any) -> Symbol:
    beta, alpha = _factors(x, beta, alpha)
    if beta == 0:  # A NaN in the bias is then ignored.
        return g.scaled(g.call(name, x, other), alpha)
    if alpha == 1:
        return g.call(name, x, other, g.scaled(bias, beta))
    return g.add(g.scaled(bias, beta), g.call(name, x, other), alpha)


for _name, _product in {"addmm": "mm", "addmv": "mv", "baddbmm": "bmm"}.items():
    translates(_name)(partial(_with_bias, _product))


@translates("addbmm")
def addbmm(g: Graph, bias: Symbol, x: Symbol, other: Symbol, *, beta: Any, alpha: Any) -> Symbol:
    beta, alpha = _factors(x, beta, alpha)
    y = g.scaled(g.einsum("bik,bkj->ij", [x, other]), alpha)
    return g.add(y, bias, beta) if beta else y


@translates("_grouped_mm")
def grouped_mm(g: Graph, x: Symbol, weights: Symbol, offsets: Symbol | None, bias: Symbol | None, dtype: Any) -> Symbol:
    """Each group of rows has a matrix of its own, as each expert of a mixture does."""
    unless(bias or weights.ndim != 3, "only a stack of matrices without a bias is supported")
    if offsets is None:
        return g.typed(g.bmm(x, weights), dtype)
    ends = g.folded(offsets)
    unless(ends is None or x.ndim != 2 or ends[-1] != x.shape[0], "its groups must be known, and cover every row")
    groups = enumerate(pairwise([0, *np.asarray(ends).tolist()]))
    parts = [g.mm(g.slice_dim(x, 0, *rows), g.select(weights, 0, n)) for n, rows in groups if rows[0] < rows[1]]
    return g.typed(g.concat(parts), dtype)


@translates("histogram.bin_ct")
def histogram(g: Graph, x: Symbol, bins: int, *, range: Any, **options: Any) -> Any:
    return g.histogram(x, bins, range and constant(np.array(range, np.float64)), **options)


@translates("histc")
def histc(g: Graph, x: Symbol, bins: int, low: float, high: float) -> Symbol:
    floats = g.widened(x) if dtype_of(x.dtype).inexact else g.cast(x, "f64")
    return g.typed(histogram(g, floats, bins, range=None if low == high else [low, high])[0], x.dtype)


@translates("bilinear")
def bilinear(g: Graph, x: Symbol, other: Symbol, weight: Symbol, bias: Symbol | None) -> Symbol:
    y = g.einsum("...i,oij,...j->...o", [x, weight, other])
    return g.add(y, bias) if bias else y


@translates("_cdist_forward")
def cdist(g: Graph, x: Symbol, other: Symbol, p: float, _mode: int | None) -> Symbol:
    return g.norm(g.sub(g.unsqueeze(x, -2), g.unsqueeze(other, -3)), p, [-1])


@translates("linalg_svd")
def svd(g: Graph, x: Symbol, full_matrices: bool, *, driver: str | None) -> Any:  # noqa: ARG001
    return g.svd(x, full_matrices)


@translates("_linalg_svd")
def inner_svd(g: Graph, x: Symbol, full_matrices: bool, vectors: bool, *, driver: str | None) -> Any:  # noqa: ARG001
    unless(not vectors, "singular values alone")
    return g.svd(x, full_matrices)


@translates("_linalg_eigh")
def inner_eigh(g: Graph, x: Symbol, uplo: str, vectors: bool) -> Any:
    unless(not vectors, "eigenvalues alone")
    return g.eigh(x, uplo)


@translates("linalg_cholesky_ex")
def cholesky_ex(g: Graph, x: Symbol, *, upper: bool, check_errors: bool) -> Any:  # noqa: ARG001
    return g.cholesky(x, upper), g.zeros(x.shape[:-2], "i32")


@translates("linalg_lu")
def lu(g: Graph, x: Symbol, *, pivot: bool) -> Any:
    unless(not pivot, "lu always pivots")
    return g.lu(x)


@translates("fft_rfft")
def rfft(g: Graph, x: Symbol, n: int | None, dim: int, norm: str | None) -> Any:
    if dim not in (-1, x.ndim - 1) or norm == "forward" or not dtype_of(x.dtype).inexact:
        return NotImplemented
    return g.rfft(x, n, norm == "ortho")


@translates("_fft_r2c")
def real_transform(g: Graph, x: Symbol, dims: list[int], normalization: int, onesided: bool) -> Symbol:
    unless(len(dims) != 1 or not onesided, "only the one-sided transform along one axis is supported")
    dim, length = dims[0], x.shape[dims[0]]
    y = g.rfft(x) if dim == x.ndim - 1 else g.transpose(g.rfft(g.transpose(x, dim, -1)), dim, -1)
    return g.scaled(y, (1, 1 / sqrt(length), 1 / length)[normalization])


@translates("stft.default")
def stft(
    g: Graph, x: Symbol, n_fft: int, hop: int | None, length: int | None, window: Symbol | None, normalized: bool,
    onesided: bool | None, as_complex: bool | None, align_to_window: bool | None,
) -> Any:  # fmt: skip
    if align_to_window or as_complex is None:
        return NotImplemented
    y = g.stft(x, n_fft, hop, length, window, False, normalized=normalized, onesided=onesided)
    return y if as_complex else g.stack([g.real(y), g.imag(y)], -1)
