from opgold.oracle.backends.torch_ops import Tensor, activated


def matmul(
    x: Tensor, other: Tensor, bias: Tensor, activation: str | None, transpose_a: bool, transpose_b: bool
) -> Tensor:
    if activation == "situ":
        raise NotImplementedError("PyTorch has no situ")
    y = (x.mT if transpose_a else x) @ (other.mT if transpose_b else other)
    return activated(y if bias is None else y.add_(bias), activation)
