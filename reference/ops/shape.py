from opgold.reference.ball import Ball, concatenate


def transpose(x: Ball, dim0: int, dim1: int) -> Ball:
    return x.swapaxes(dim0, dim1)


def concat(tensors: list[Ball], dim: int) -> Ball:
    return concatenate(tensors, dim)
