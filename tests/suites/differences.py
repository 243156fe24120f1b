"""Every way in which a suite differs from opgold, with its cause."""

import re
from typing import NamedTuple


class Difference(NamedTuple):
    suite: str
    entries: str  # Separated by spaces. Empty for any.
    pattern: str  # Searched for in the outcome's text: its case, call, kind and detail.
    cause: str

    def explains(self, outcome):
        chosen = not self.entries or outcome.entry in self.entries.split()
        return self.suite == outcome.suite and chosen and re.search(self.pattern, str(outcome))


IN_16_BITS = """
    _batch_norm_with_update _native_batch_norm_legit adaptive_avg_pool3d addbmm addr arange batch_norm
    binary_cross_entropy binary_cross_entropy_with_logits conv_transpose1d conv_transpose2d conv_transpose3d
    cosine_similarity cross div erf floor_divide grid_sampler_2d grid_sampler_3d histc huber_loss instance_norm
    interpolate kl_div linalg.cross linspace log_softmax logit logsumexp mse_loss nanmean nansum native_batch_norm prod
    rsqrt soft_margin_loss softmax softmin softsign special.entr tensordot
"""
DIFFERENCES = [
    Difference(
        "OpInfo", "", r"error input \d+: \w+\((x=\w+\[3\], \w+=2|x=2, \w+=(\w+\[3\]|3))\): accepted",
        "A Python number stands for a tensor of rank 0, where PyTorch has no such overload",
    ),
    Difference(
        "OpInfo", IN_16_BITS, r" bf16 sample .*: value: .*its 64-bit result passes",
        "PyTorch rounds intermediates to bf16. Its own f64 result on the same inputs passes",
    ),
    Difference(
        "OpInfo", "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
        r" complex64 sample .*: value: .*imag.*its 64-bit result passes",
        "PyTorch takes the imaginary part as a difference of three real convolutions. Its complex128 result passes",
    ),
    Difference(
        "OpInfo", "abs", r"in place: .*accepted: In-place abs is not supported",
        "PyTorch has no `abs_` of complex data. The importer stores the real result there",
    ),
    Difference(
        "OpInfo", "multi_margin_loss", r"shape: y has shape \[\], expected \[1\]",
        "For a single row, PyTorch's decomposition keeps a batch axis that its kernel drops",
    ),
    Difference(
        "OpInfo", "neg", r" complex64 sample .*zero-sign",
        "PyTorch's vector path subtracts from zero, so it gives +0 for −(+0)",
    ),
    Difference(
        "OpInfo",
        "normal uniform rand_like randn randn_like stft logaddexp logsumexp normalize renorm softsign l1_loss linspace",
        r"refused: .* must (have one of the dtypes|be among).* complex64$",
        "opgold's op takes no complex data",
    ),
    Difference(
        "OpInfo", "avg_pool1d avg_pool2d avg_pool3d softsign fft.rfft linspace square",
        r"refused: .* must have one of the dtypes.* but has (i64|bool)$",
        "opgold's op takes no integers, or for `square` no bools",
    ),
    Difference(
        "OpInfo", "arange threshold hardtanh", r"refused: .*(must be a whole number for|when the op works in) i64",
        "A fraction is refused where the op works in integers. PyTorch accepts it",
    ),
    Difference(
        "OpInfo", "group_norm layer_norm rms_norm native_group_norm native_layer_norm", r"eps must be at least 0",
        "A negative eps is refused",
    ),
    Difference(
        "OpInfo", "batch_norm", r"x must have rank 2 or more, but has shape \[0\]",
        "PyTorch returns an empty tensor before it looks for a channel axis",
    ),
    Difference(
        "OpInfo", "gather", r"=uint8\[(2, )?0\]\): refused",
        "PyTorch does not check the dtype of an empty index",
    ),
    Difference(
        "Autograd", "hardsigmoid", r": value: ",
        "PyTorch rounds the slope 1/6 to f32, even for f64 data",
    ),
    Difference(
        "Autograd", "stft", r"refused: .* but has complex128",
        "The real result is a view of a complex one, and complex numbers have no gradient in opgold",
    ),
    Difference(
        "Autograd", "group_norm layer_norm rms_norm native_group_norm native_layer_norm", r"eps must be at least 0",
        "The forward op refuses a negative eps",
    ),
    Difference(
        "Autograd", "batch_norm", r"x must have rank 2 or more, but has shape \[0\]",
        "The forward op needs a channel axis, even in an empty tensor",
    ),
    Difference(
        "Autograd", "gather", r"=uint8\[(2, )?0\]\): refused",
        "The forward op checks the dtype of an empty index, which PyTorch does not",
    ),
    Difference(
        "ONNX", "Attention", r"Q=b?float16.*the relaxed profile accepts it",
        "The stored output was computed in 16-bit arithmetic, which the `relaxed` profile allows and accepts",
    ),
    Difference(
        "ONNX", "AveragePool GridSample", r"got -?0\.\d{4}, expected",
        "The stored output was typed in with four digits",
    ),
    Difference(
        "ONNX", "AveragePool", r"3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        "The stored output counts what a last window overhangs as padding. ONNX Runtime and PyTorch do not",
    ),
]  # fmt: skip


def cause_of(outcome):
    return next((each for each in DIFFERENCES if each.explains(outcome)), None)
