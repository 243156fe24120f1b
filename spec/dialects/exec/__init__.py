"""The variants of tenferro's ExecOp that are more than one core op."""

from opgold.spec.dialects.exec.arithmetic import *  # noqa: F403
from opgold.spec.dialects.exec.blocks import *  # noqa: F403
from opgold.spec.dialects.exec.factorizations import *  # noqa: F403
from opgold.spec.dialects.exec.structure import *  # noqa: F403
