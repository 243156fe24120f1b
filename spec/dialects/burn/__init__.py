"""The methods of burn's backend traits that are more than one core op."""

from opgold.spec.dialects.burn.int_tensor import *  # noqa: F403
