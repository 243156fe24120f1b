from opgold.oracle.backends.torch_ops import Tensor


def topk(x: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Tensor, Tensor]:
    return tuple(x.topk(k, dim, largest, sorted))
