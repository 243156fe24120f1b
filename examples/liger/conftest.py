"""Triton's interpreter has no libdevice, and passes a float argument as a plain number. These fill the two gaps."""

import numpy as np
import pytest
import torch
import triton.language as tl
from liger_kernel.ops import geglu, layer_norm, rms_norm
from triton.runtime import interpreter


def tanh(x):
    return tl.tensor(interpreter.TensorHandle(np.tanh(x.handle.data), x.handle.dtype), x.type)


@pytest.fixture(autouse=True)
def complete_interpreter(monkeypatch):
    if torch.cuda.is_available():
        return
    convert = interpreter._implicit_cvt

    def with_floats(value):
        if isinstance(value, float):
            return tl.tensor(interpreter.TensorHandle(np.float32([value]), tl.float32), tl.float32)
        return convert(value)

    monkeypatch.setattr(interpreter, "_implicit_cvt", with_floats)
    monkeypatch.setattr(geglu, "tanh", tanh)
    for module in (layer_norm, rms_norm):
        monkeypatch.setattr(module, "rsqrt", lambda x: tl.rsqrt(x))
