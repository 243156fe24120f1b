"""Every way in which a suite differs from opgold, with its cause. Numbers were settled with mpmath."""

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


DIFFERENCES = [
    Difference(
        "OpInfo", "add sub mul div true_divide floor_divide", r"\(x=[^\[]*, other=[^\[]*\): dtype",
        "Both operands are Python numbers. opgold reads one given for a tensor as NumPy does, so a float is f64",
    ),
    Difference(
        "OpInfo", "", r"error input \d+: \w+\((x=\w+\[3\], \w+=2|x=2, \w+=(\w+\[3\]|2))\): accepted",
        "A Python number stands for a tensor of rank 0, where PyTorch has no such overload",
    ),
    Difference(
        "OpInfo", "arange", r"refused: .* must be a finite number.* but is False",
        "Bools are not numbers here",
    ),
    Difference(
        "OpInfo", "group_norm layer_norm rms_norm", r"eps must be at least 0",
        "A negative eps is refused",
    ),
    Difference(
        "OpInfo", "scaled_dot_product_attention", r"key must have the rank of x",
        "PyTorch broadcasts a query of lower rank over the keys' batch. opgold wants equal ranks",
    ),
    Difference(
        "OpInfo", "batch_norm", r"x must have rank 2 or more, but has shape \[0\]",
        "PyTorch returns an empty tensor before it looks for a channel axis",
    ),
    Difference(
        "OpInfo", "gather", r"index=uint8\[0\]\): refused",
        "PyTorch does not check the dtype of an empty index",
    ),
    Difference(
        "OpInfo", "rand_like", r"must be in \[0.0, 1.0\)",
        "A slip in the suite: its entry for `rand_like` calls `randn_like`",
    ),
    Difference(
        "OpInfo", "cat", r"tensors=\[\w+\[0\], .*refused",
        "For the sake of old code, PyTorch leaves out a tensor of shape `[0]` whatever the others' rank",
    ),
    Difference(
        "OpInfo", "squeeze", r"dim=\[\]\): shape",
        "An empty list of axes means every axis in all of opgold's ops, and none in PyTorch's `squeeze`",
    ),
    Difference(
        "ONNX", "Attention", r"x=b?float16.*the relaxed profile accepts it",
        "The stored output was computed in 16-bit arithmetic, which the `relaxed` profile allows and accepts",
    ),
    Difference(
        "ONNX", "AveragePool MaxPool", r"padding must be at most half",
        "As in PyTorch, padding is at most half the kernel",
    ),
    Difference(
        "ONNX", "AveragePool GridSample", r"got -?0\.\d{4}, expected",
        "The stored output was typed in with four digits",
    ),
    Difference(
        "ONNX", "Clip", r"min or max must be given",
        "As in PyTorch, `clamp` needs a bound",
    ),
    Difference(
        "ONNX", "ReduceMax ReduceMin", r"must not be empty",
        "As in PyTorch, an empty set has no extreme. ONNX gives the dtype's other end",
    ),
    Difference(
        "ONNX", "Resize", r"pytorch_half_pixel: .*sizes=\[3, 1\]",
        "For an axis resized to 1, ONNX's `pytorch_half_pixel` reads the first element, and PyTorch the middle",
    ),
    Difference(
        "ONNX", "Resize", r"antialias=True.*: value: \[0, 0, 0, 0\]",
        "With antialiasing ONNX repeats the edge, where PyTorch and opgold drop the taps outside",
    ),
]  # fmt: skip


def cause_of(outcome):
    return next((each for each in DIFFERENCES if each.explains(outcome)), None)
