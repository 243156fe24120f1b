from opgold.oracle.backends.torch_ops import F, Tensor, activated, method, torch
from opgold.spec.dtypes import Shape


def _finished(y: Tensor, activation: str | None) -> Tensor:
    if activation == "situ":
        raise NotImplementedError("PyTorch has no situ")
    return activated(y, activation)


def matmul(
    x: Tensor, other: Tensor, bias: Tensor, activation: str | None, transpose_a: bool, transpose_b: bool
) -> Tensor:
    y = (x.mT if transpose_a else x) @ (other.mT if transpose_b else other)
    return _finished(y if bias is None else y.add_(bias), activation)


def linear(x: Tensor, weight: Tensor, bias: Tensor, activation: str | None) -> Tensor:
    return _finished(F.linear(x, weight, bias), activation)


def mm(x: Tensor, other: Tensor, bias: Tensor, activation: str | None) -> Tensor:
    return activated(x.mm(other) if bias is None else bias.addmm(x, other), activation)


def bmm(x: Tensor, other: Tensor, bias: Tensor, activation: str | None) -> Tensor:
    return activated(x.bmm(other) if bias is None else bias.baddbmm(x, other), activation)


def mv(x: Tensor, vec: Tensor, bias: Tensor, activation: str | None) -> Tensor:
    return activated(x.mv(vec) if bias is None else bias.addmv(x, vec), activation)


dot, inner, outer, kron = map(method, ("dot", "inner", "outer", "kron"))


def tensordot(x: Tensor, b: Tensor, dims_a: Shape, dims_b: Shape) -> Tensor:
    return torch.tensordot(x, b, (list(dims_a), list(dims_b)))


def einsum(equation: str, tensors: list[Tensor]) -> Tensor:
    return torch.einsum(equation, *tensors)


def cross(x: Tensor, other: Tensor, dim: int | None) -> Tensor:
    return x.cross(other, dim)


def cosine_similarity(x: Tensor, x2: Tensor, dim: int, eps: float) -> Tensor:
    return F.cosine_similarity(x, x2, dim, eps)


def pdist(x: Tensor, p: float) -> Tensor:
    return F.pdist(x, p)
