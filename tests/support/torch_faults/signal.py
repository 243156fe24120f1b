from torch_faults import Fault

FAULTS = [
    Fault(
        "rfft stft",
        lambda call, v: not call.outputs[0].size and v.kind == "error",
        "an empty batch", "An error", "An empty result", "Its padding and its FFT library refuse it",
    ),
]  # fmt: skip
