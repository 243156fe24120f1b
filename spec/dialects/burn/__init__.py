"""The methods of burn's backend traits that are more than one core op."""

from opgold.spec.dialects.burn.convolution import *  # noqa: F403
from opgold.spec.dialects.burn.ctc import *  # noqa: F403
from opgold.spec.dialects.burn.float_tensor import *  # noqa: F403
from opgold.spec.dialects.burn.int_tensor import *  # noqa: F403
from opgold.spec.dialects.burn.layers import *  # noqa: F403
from opgold.spec.dialects.burn.movement import *  # noqa: F403
from opgold.spec.dialects.burn.pooling import *  # noqa: F403
