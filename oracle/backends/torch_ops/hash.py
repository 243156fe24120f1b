from opgold.oracle.backends.torch_ops import Tensor, torch


def hash_tensor(x: Tensor, dims: tuple[int, ...], keepdim: bool) -> Tensor:
    if not x.numel():
        raise NotImplementedError("PyTorch does not hash an empty axis")
    return torch.hash_tensor(x, dims, keepdim=keepdim)
