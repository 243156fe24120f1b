"""Follow what goes between a tensor's square brackets."""

from math import prod
from typing import Any, NamedTuple

from opgold.fast.algorithms.gathering import repeated_positions
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import scalar, select
from opgold.spec.dtypes import I64, Shape
from opgold.spec.rules.ops.brackets import axes_taken, is_mask, is_position, spelled_out


class Addressed(NamedTuple):
    """Positions along the axes of a view from `first` to `last`, counted through them in row-major order."""

    view: Tensor
    first: int
    last: int
    positions: Tensor

    def shape_with(self, middle: Shape) -> Shape:
        return (*self.view.shape[: self.first], *middle, *self.view.shape[self.last + 1 :])


@scalar
def _within(outer: Any, position: Any, length: Any) -> Any:
    return outer * length + select(position < 0, position + length, position)


def from_front(device: Device, positions: Tensor, length: int, outer: Tensor | None = None) -> Tensor:
    """As i64, with none negative. `outer` counts whole lengths that come before."""
    return device.map(_within, device.constant(0, I64) if outer is None else outer, positions, length)


def addressed(device: Device, x: Tensor, entries: list[Any]) -> Tensor | Addressed:
    """Without index tensors, masks and bools, the selection is a plain view."""
    axis, positions = 0, None
    picked: list[int] = []
    for entry in spelled_out(entries, x.ndim):
        if is_position(entry):
            x = x.select(axis, entry if isinstance(entry, int) else device.download(entry).item())
            continue
        x, span = x if axes_taken(entry) else x.unsqueeze(axis), max(axes_taken(entry), 1)
        if isinstance(entry, slice):
            x = x.sliced(axis, entry.start, entry.stop, entry.step or 1)
        elif entry is not None:
            if isinstance(entry, bool):
                entry = device.arange(int(entry))
            elif is_mask(entry):
                entry = repeated_positions(device, entry)
            positions = from_front(device, entry, prod(x.shape[axis : axis + span]), positions)
            picked += range(axis, axis + span)
        axis += span
    if positions is None:
        return x
    if picked[-1] - picked[0] < len(picked):
        return Addressed(x, picked[0], picked[-1], positions)
    return Addressed(x.permute(picked + [i for i in range(x.ndim) if i not in picked]), 0, len(picked) - 1, positions)
