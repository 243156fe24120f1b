import numpy as np


def taps_of(length, size, step, margin, gap, ceil_mode, last_start):
    room = length + 2 * margin - (size - 1) * gap - 1
    starts = np.arange((-(-room // step) if ceil_mode else room // step) + 1) * step - margin
    starts = starts[starts < last_start(length, margin)] if ceil_mode else starts
    positions = starts[:, None] + np.arange(size) * gap
    return positions, (positions >= 0) & (positions < length)


def avg_pool1d(
    x, kernel_size, stride, padding, ceil_mode, count_include_pad,
    *, padded_count=lambda within: within.sum(1), flag=bool, last_start=lambda length, _: length, total="f4",
):  # fmt: skip
    positions, inside = taps_of(x.shape[-1], *kernel_size, *stride, *padding, 1, ceil_mode, last_start)
    count = padded_count(positions < x.shape[-1] + padding[0]) if flag(count_include_pad) else inside.sum(1)
    taps = np.where(inside, x.take(positions, -1, mode="clip"), 0)
    return (taps.cumsum(-1, total)[..., -1] / count.astype("f4")).astype(x.dtype)


def max_pool1d_with_indices(
    x, kernel_size, stride, padding, dilation, ceil_mode,
    *, fill=-np.inf, best=lambda taps: taps.argmax(-1), index=lambda position, _: position,
):  # fmt: skip
    positions, inside = taps_of(x.shape[-1], *kernel_size, *stride, *padding, *dilation, ceil_mode, lambda n, _: n)
    taps = np.where(inside, x.take(positions, -1, mode="clip"), x.dtype.type(fill))
    tap = np.maximum(best(taps), inside.argmax(1) if fill else 0)
    values = np.take_along_axis(taps, tap[..., None], -1)[..., 0]
    return values, index(positions[np.arange(len(positions)), tap], padding[0])


FAULTS = {
    (avg_pool1d, "f16"): {
        "overhanging window divided by the full size": ("value", {"padded_count": lambda w: np.int64(w.shape[1])}),
        "count_include_pad ignored": ("value", {"flag": lambda _: True}),
        "a last window that starts in the padding": ("shape", {"last_start": lambda n, margin: n + margin + 9}),
        "f16 total": ("value", {"total": "f2"}),
    },
    (max_pool1d_with_indices, "f32"): {
        "padded with zeros": ("value", {"fill": 0}),
        "last of equals": ("value", {"best": lambda taps: taps.shape[-1] - 1 - taps[..., ::-1].argmax(-1)}),
        "NaN skipped": ("nan", {"best": lambda taps: np.where(np.isnan(taps), -np.inf, taps).argmax(-1)}),
        "index counted in the padded axis": ("value", {"index": lambda position, margin: position + margin}),
        "16-bit index": ("value", {"index": lambda position, _: position.astype("u2").astype("i8")}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_an_overhanging_window_is_divided_by_what_it_holds(evaluate):
    y = evaluate("avg_pool1d", np.float32([[1, 2, 3, 4, 5]]), 2, 2, ceil_mode=True, count_include_pad=True)
    assert y.tolist() == [[1.5, 3.5, 5]]
