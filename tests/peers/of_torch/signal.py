from peers.fault import Fault

FAULTS = [
    Fault(
        "rfft stft",
        lambda call, v: not call.outputs[0].size and v.kind == "error",
        "Its padding and its FFT library refuse it",
        "torch.fft.rfft(ones(0, 4))",
    ),
]  # fmt: skip
