"""The instructions that tensor-core kernels add to those of ../machine.py: a GPU's, or the simulator's.

Their warps have 32 lanes on the simulator too, since the hardware fixes which lane holds which element. With
`group, place = divmod(lane, 4)`, the PTX manual gives these layouts:

- A *patch* is a warp's f32 sums, as a bundle [rows][tiles][2]. A lane's element [i][j][k] is in row 8i + group and
  column 8j + 2·place + k.
- A *fragment* is a 16×16 piece of an operand, in four words. Each word has the two steps of depth from 2·place, on line
  `group` of an 8×8 quarter. The quarters of a left operand go along its lines first, and those of a right one along
  the depth first.
"""

from importlib import import_module
from typing import Any

from opgold.fast.cuda.machine import SIMULATED

_set: Any = import_module("opgold.fast.cuda.tensor_cores." + ("simulated" if SIMULATED else "instructions"))

LANES = 32
GROUP = 4 * LANES  # The threads of a warpgroup.

copy_async, commit_copies, copy_waiter = _set.copy_async, _set.commit_copies, _set.copy_waiter
fragment_loader, fragment_packer, warp_product = _set.fragment_loader, _set.fragment_packer, _set.warp_product
shared_address, group_product, product_waiter = _set.shared_address, _set.group_product, _set.product_waiter
power_of_two = _set.power_of_two
