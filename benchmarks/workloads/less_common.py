"""Ops and shapes that a backend tuned only for the common ones would leave behind."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from workloads import families as on
from workloads.workload import Node, Workload, mask, normal, places


def _flip(shape, axis):
    backwards = (np.array([number]) for number in (-1, np.iinfo(np.int64).min, axis, -1))
    node = Node("Slice", ("x", *backwards))
    return Workload("flip", {"x": shape}, lambda x: x.flip(axis), node, {"dims": [axis]}, f"axis {axis}")


def _searches():
    yield Workload("nonzero", {"x": mask(1000, 1000)}, torch.nonzero, Node("NonZero"))
    tensors = {"x": lambda random: np.sort(normal(10_000)(random)), "values": (200_000,)}
    yield Workload("searchsorted", tensors, torch.searchsorted, note="for 200000")
    yield Workload("unique", {"x": places(5000, 200_000)}, torch.unique, Node("Unique"), note="of 5000", dtype="i64")


def _movements():
    pads = Node("Pad", ("x", np.array([0, 0, 1, 1] * 2)), {"mode": "reflect"})
    reflected = partial(functional.pad, pad=[1] * 4, mode="reflect")
    yield Workload("reflect_pad", {"x": (4, 8, 56, 56)}, reflected, pads, {"pad": [1] * 4}, "by 1")
    classes, hot = {"num_classes": 100}, Node("OneHot", ("x", np.array(100), np.array([0, 1])))
    in_torch = partial(functional.one_hot, **classes)
    yield Workload("one_hot", {"x": places(100, 100)}, in_torch, hot, classes, "of 100", "i64")
    tensors, node = {"x": (100, 100), "index": places(100, 100)}, Node("Gather", ("x", "index"), {"axis": 1})
    yield Workload("index_select", tensors, lambda x, index: x.index_select(1, index), node, {"dim": 1}, "axis 1")
    runs = {"x": lambda random: np.sort(places(1000, 10_000)(random))}
    yield Workload("unique_consecutive", runs, torch.unique_consecutive, note="of 1000", dtype="i64")


def _shallow_products():
    for batch, rows, depth, columns in ((28, 256, 17, 320), (17, 1421, 48, 48)):
        yield on.matmul((batch, rows, depth), (batch, depth, columns)).narrowed("bf16")


def _rfft(shape):
    node = Node("DFT", ("x[..., None]",), {"onesided": 1})
    return Workload("rfft", {"x": shape}, torch.fft.rfft, node)


def _stft(shape, length, hop):
    return Workload(
        "stft",
        {"x": shape, "window": lambda _: np.hanning(length).astype(np.float32)},
        lambda x, window: torch.stft(x, length, hop, window=window, center=False, return_complex=True),
        Node("STFT", ("x[..., None]", np.array(hop), "window")),
        {"n_fft": length, "hop_length": hop, "center": False},
        f"frames of {length}, every {hop}",
    )


def _draws():
    for op, kind in (("rand_like", "RandomUniformLike"), ("randn_like", "RandomNormalLike")):
        yield Workload(op, {"x": (1 << 20,)}, getattr(torch, op), Node(kind, opset=21), has_one_answer=False)


def _positive_definite(count, n):
    def draw(random):
        x = normal(count, n, n)(random)
        return x @ x.swapaxes(1, 2) + np.eye(n, dtype=np.float32)

    return draw


def _factorizations():
    free = partial(Workload, has_one_answer=False)
    yield Workload("cholesky", {"x": _positive_definite(2000, 4)}, torch.linalg.cholesky)
    yield free("lu", {"x": (500, 8, 8)}, torch.linalg.lu)
    yield free("qr", {"x": (200, 16, 16)}, torch.linalg.qr)
    yield free("eigh", {"x": _positive_definite(1000, 3)}, torch.linalg.eigh)
    yield free("svd", {"x": (500, 4, 4)}, torch.linalg.svd)
    tensors = {"x": _positive_definite(1000, 6), "other": (1000, 6, 2)}
    yield Workload(
        "solve_triangular", tensors, partial(torch.linalg.solve_triangular, upper=True), None, {"upper": True}
    )


def workloads():
    flat, matrix = (1 << 20,), (1000, 1000)
    yield from (on.unary(op, flat) for op in ("sin", "cos", "tan"))
    yield from (on.binary(op, flat) for op in ("remainder", "fmod", "floor_divide"))
    yield from (on.reduction("norm", matrix, 1), on.reduction("norm", flat), _flip(matrix, 1), _flip(matrix, 0))
    yield from (on.binary("add", (65536, 16), (16,)), on.binary("mul", (50000, 17), (50000, 1)))
    yield from (on.conv((8, 512, 7, 7), (512, 1, 3, 3)), on.pool("max_pool2d_with_indices", (4, 32, 56, 56), 2, 2))
    yield from _searches()
    yield from _movements()
    yield from _shallow_products()
    yield from (_rfft((256, 1024)), _rfft((1, 65536)), _stft((4, 48000), 400, 160))
    yield from _draws()
    yield from _factorizations()
