from opgold.oracle.backends.torch_ops import Tensor, torch


def cholesky(x: Tensor, upper: bool) -> Tensor:
    return torch.linalg.cholesky(x, upper=upper)


def qr(x: Tensor, mode: str) -> Tensor:
    return torch.linalg.qr(x, mode)


def lu(x: Tensor) -> Tensor:
    return torch.linalg.lu(x)


def svd(x: Tensor, full_matrices: bool) -> Tensor:
    return torch.linalg.svd(x, full_matrices)


def eigh(x: Tensor, uplo: str) -> Tensor:
    return torch.linalg.eigh(x, uplo.upper())


def eig(x: Tensor) -> Tensor:
    return torch.linalg.eig(x)


def solve_triangular(x: Tensor, other: Tensor, upper: bool, left: bool, unitriangular: bool) -> Tensor:
    return torch.linalg.solve_triangular(x, other, upper=upper, left=left, unitriangular=unitriangular)
