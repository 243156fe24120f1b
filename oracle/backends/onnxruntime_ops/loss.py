from collections.abc import Callable

from opgold.oracle.backends.onnxruntime_ops import node
from opgold.spec.dtypes import Array


def _of_classes(kind: str) -> Callable[..., Array]:
    def loss(x: Array, target: Array, weight: Array | None, ignore_index: int, reduction: str) -> Array:
        if x.ndim < 2 or target.dtype.kind != "i":
            raise NotImplementedError("ONNX takes a batch, with classes as integers")
        weights = [] if weight is None else [weight]
        return node(kind, x, target, *weights, ignore_index=ignore_index, reduction=reduction)

    return loss


nll_loss, cross_entropy = map(_of_classes, ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"))
