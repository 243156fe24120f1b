from opgold.reference.ball import Axes, Ball


def sum(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return x.sum(dims, keepdim)


def mean(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return x.mean(dims, keepdim)


def centred(x: Ball, dims: Axes) -> Ball:
    return x - x.mean(dims, keepdim=True, running=True)


def var(x: Ball, dims: Axes, correction: int, keepdim: bool) -> Ball:
    return centred(x, dims).squared_modulus().sum(dims, keepdim, running=True) / max(x.count(dims) - correction, 0)
