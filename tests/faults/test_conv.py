import numpy as np


def accumulator(x):
    return x.astype(np.promote_types(x.dtype, "f4"))


def conv1d(
    x, weight, bias, stride, padding, dilation, groups,
    *, read=accumulator, group_of=lambda o, per_group, _: o // per_group, pad=np.pad, spacing=lambda d: d,
    channel=lambda o: o, bias_times=lambda _: 1,
):  # fmt: skip
    (outputs, inputs, size), (step,), (margin,), (gap,) = weight.shape, stride, padding, dilation
    lines = pad(accumulator(x if x.ndim == 3 else x[None]), [(0, 0), (0, 0), (margin, margin)])
    starts = np.arange(0, lines.shape[-1] - (size - 1) * gap, step)
    y = np.zeros((len(lines), outputs, len(starts)), lines.dtype)
    filters, owner = read(weight)[channel(np.arange(outputs))], group_of(np.arange(outputs), outputs // groups, groups)
    for tap in range(size):
        taps = lines[..., starts + tap * spacing(gap)]
        if groups == 1:
            y += filters[..., tap] @ taps
        else:
            y += (taps.reshape(len(lines), groups, inputs, len(starts))[:, owner] * filters[..., tap, None]).sum(2)
    y = y if bias is None else y + accumulator(bias)[:, None] * bias_times(size)
    return (y if x.ndim == 3 else y[0]).astype(x.dtype)


def from_the_old_offset(weight):
    """A packed copy that is then indexed as if it were still the view."""
    offset = (weight.ctypes.data - np.frombuffer(memoryview(root_of(weight)), "u1").ctypes.data) // weight.itemsize
    return np.roll(accumulator(weight).reshape(-1), 0 if weight.flags.c_contiguous else -offset).reshape(weight.shape)


def root_of(array):
    return root_of(array.base) if isinstance(array.base, np.ndarray) else array


def conv_transpose1d(
    x, weight, bias, stride, padding, output_padding, groups, dilation,
    *, merge=np.add, start=lambda crop, _: crop, taps=lambda w: w,
):  # fmt: skip
    lines, (channels, outputs, size) = accumulator(x if x.ndim == 3 else x[None]), weight.shape
    (step,), (crop,), (extra,), (gap,), (batch, _, length) = stride, padding, output_padding, dilation, lines.shape
    whole = (length - 1) * step + (size - 1) * gap + 1 + extra
    y = np.zeros((batch, groups, outputs, whole), lines.dtype)
    filters = taps(accumulator(weight)).reshape(groups, -1, outputs, size)
    for tap in range(size):
        target = y[..., tap * gap :: step][..., :length]
        target[...] = merge(target, filters[..., tap].mT @ lines.reshape(batch, groups, channels // groups, length))
    y = np.roll(y.reshape(batch, groups * outputs, whole), -start(crop, extra), -1)[..., : whole - 2 * crop]
    y = y if bias is None else y + accumulator(bias)[:, None]
    return (y if x.ndim == 3 else y[0]).astype(x.dtype)


FAULTS = {
    (conv1d, "f32"): {
        "packed copy indexed from the old offset": ("value", {"read": from_the_old_offset}),
        "16-bit channel index": ("value", {"channel": lambda o: o.astype("u2")}),
        "kernel flipped": ("value", {"read": lambda w: accumulator(w)[..., ::-1]}),
        "groups interleaved": ("value", {"group_of": lambda o, _, groups: o % groups}),
        "edge repeated in the padding": ("value", {"pad": lambda x, widths: np.pad(x, widths, "edge")}),
        "dilation ignored": ("value", {"spacing": lambda _: 1}),
        "bias added for every tap": ("value", {"bias_times": lambda size: size}),
        "weights rounded to TF32": ("value", {"read": lambda w: (w.copy().view("u4") + 0x1000 >> 13 << 13).view("f4")}),
    },
    (conv_transpose1d, "f32"): {
        "overlaps overwritten": ("value", {"merge": lambda _, new: new}),
        "output padding at the start": ("value", {"start": lambda crop, extra: crop - extra}),
        "kernel flipped": ("value", {"taps": lambda w: w[..., ::-1]}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_kernel_that_is_a_view_with_gaps_and_an_offset(evaluate):
    weight = np.array([[1, 2, 3], [4, 5, 6]], "f4")[:, 1:, None, None]
    assert evaluate("conv2d", np.ones((1, 2, 1, 1), "f4"), weight).ravel().tolist() == [5, 11]


def test_a_channel_past_a_16_bit_index(evaluate):
    weight = np.arange(65537, dtype="f4").reshape(-1, 1, 1)
    assert evaluate("conv1d", np.ones((1, 1, 1), "f4"), weight)[0, -1, 0] == 65536
