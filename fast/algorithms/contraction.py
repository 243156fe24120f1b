"""Carry out a planned contraction as batched matrix products."""

from collections.abc import Sequence

from opgold.fast.algorithms import rows
from opgold.fast.core.device import Device, Pass
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import multiply
from opgold.spec.dtypes import DType
from opgold.spec.equations import Contraction, Labels, Operand


def _prepared(device: Device, x: Tensor, operand: Operand, plan: Contraction, dtype: DType) -> Tensor:
    strides = [stride for length, stride in zip(x.shape, x.strides, strict=True) if length != 1]
    labels = operand.kept + operand.summed
    # A step along a diagonal is a step along each of its axes.
    steps = [sum(s for own, s in zip(operand.axes, strides, strict=True) if own == label) for label in labels]
    view = x.restrided(plan.shape_of(labels), steps)
    if not operand.summed:
        return device.cast(view, dtype)
    total = rows.reduce(device, (Pass("sum"),), view, tuple(range(len(operand.kept), len(labels))), dtype)
    return device.reshape(total, plan.shape_of(operand.kept))


def _grouped(device: Device, plan: Contraction, x: Tensor, own: Labels, *groups: Labels) -> Tensor:
    """With one axis for each group of labels."""
    order = [own.index(label) for group in groups for label in group]
    return device.reshape(x.permute(order), [plan.size(group) for group in groups])


def contract(device: Device, tensors: Sequence[Tensor], plan: Contraction) -> Tensor:
    stages = len(plan.steps) + sum(bool(operand.summed) for operand in plan.operands)
    dtype = tensors[0].dtype.compute if stages > 1 else tensors[0].dtype
    held = [
        (_prepared(device, x, each, plan, dtype), each.kept) for x, each in zip(tensors, plan.operands, strict=True)
    ]
    for step in plan.steps:
        a = _grouped(device, plan, *held[step.first], step.batch, step.left, step.inner)
        b = _grouped(device, plan, *held[step.second], step.batch, step.inner, step.right)
        if step.inner:
            y = device.produce((*a.shape[:2], b.shape[2]), dtype, device.matmul_into, a, b)
        else:
            y = device.map(multiply, a, b)
        held.append((device.reshape(y, plan.shape_of(step.labels)), step.labels))
    y = _grouped(device, plan, *held[-1], plan.output)
    return y if stages else device.copy(y)
