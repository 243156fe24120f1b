from opgold.oracle.backends.torch_ops import Tensor, torch


def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    return x.transpose(dim0, dim1)


def concat(tensors: list[Tensor], dim: int) -> Tensor:
    return torch.cat(tensors, dim)
