"""Every way in which PyTorch fails our cases, by family."""

from importlib import import_module
from pkgutil import iter_modules

TITLE, PACKAGE = "PyTorch", "torch"
PRELUDE = """\
import subprocess, sys
import torch
import torch.nn.functional as F
from torch import inf, nan, ones, tensor
"""

FAULTS = [fault for family in iter_modules(__path__) for fault in import_module(f"{__name__}.{family.name}").FAULTS]
