import sys
from unittest.mock import MagicMock

import pytest
import torch
from onnx_nodes import assert_agrees


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_resample_agrees_with_torchaudio(dtype, monkeypatch):
    # Its compiled part needs a CUDA build of PyTorch, and resample does not use it.
    monkeypatch.setitem(sys.modules, "torchaudio._extension", MagicMock(_IS_TORCHAUDIO_EXT_AVAILABLE=False))
    from torchaudio.functional import resample

    def outside(call):
        x, beta = torch.from_numpy(call["x"].copy()), call["beta"]
        method = "sinc_interp_hann" if beta is None else "sinc_interp_kaiser"
        rates = call["orig_freq"], call["new_freq"]
        if beta is not None and dtype == "f64":
            raise NotImplementedError("It computes the window's peak in f32")
        return resample(x, *rates, call["lowpass_filter_width"], call["rolloff"], method, beta).numpy()

    assert_agrees("resample", outside, at_least=100, dtype=dtype, depth="standard")
