"""What PyTorch lacks, against ONNX."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from onnx_nodes import assert_agrees, run_node
from seeded import assert_matches, normal

import opgold


def test_nms_agrees_with_onnx_runtime():
    def outside(call):
        limits = [call[name] for name in ("iou_threshold", "score_threshold")]
        limits = [None if limit is None else np.array(limit, "f4").reshape(1) for limit in limits]
        inputs = [call["x"], call["scores"], np.array([call["max_output_boxes_per_class"]]), *limits]
        return run_node("NonMaxSuppression", inputs, center_point_box=int(call["center_point_box"]))

    assert_agrees("nms", outside, at_least=30)


@pytest.mark.parametrize("mode", ["crd", "dcr"])
def test_pixel_shuffle_agrees_with_onnx_runtime_and_unshuffle_undoes_it(mode):
    x = np.arange(2 * 18 * 2 * 5, dtype="f4").reshape(2, 18, 2, 5)
    y = run_node("DepthToSpace", [x], blocksize=3, mode=mode.upper())
    opgold.assert_conforms("pixel_shuffle", y, x, 3, mode)
    opgold.assert_conforms("pixel_unshuffle", x, y, 3, mode)


@pytest.mark.parametrize(("shape", "sizes", "mode"), [((11,), (4,), "linear"), ((7, 3, 9), (3, 5, 4), "trilinear")])
def test_antialiasing_off_two_axes_agrees_with_onnx(shape, sizes, mode):
    x = np.random.default_rng(0).standard_normal((1, 2, *shape)).astype("f4")
    inputs = [x, None, None, np.array([1, 2, *sizes])]
    y = run_node("Resize", inputs, runtime=False, mode="linear", antialias=1, exclude_outside=1)
    opgold.assert_conforms("interpolate", y, x, sizes, mode=mode, antialias=True)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("shape", "mode"), [((5,), "bilinear"), ((3, 4, 5), "bicubic")])
def test_grid_sample_off_two_axes_agrees_with_onnx(shape, mode, padding_mode):
    random, rank = np.random.default_rng(0), len(shape)
    x = random.standard_normal((1, 1, *shape)).astype("f4")
    grid = random.uniform(-1, 1, (1, 6, *[1] * (rank - 1), rank)).astype("f4")
    y = run_node("GridSample", [x, grid], runtime=False, mode=mode[2:], padding_mode=padding_mode)
    opgold.assert_conforms("grid_sample", y, x, grid, mode, padding_mode)


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_an_axis_that_grows_beside_one_that_shrinks_needs_no_memory_for_both(mode):
    (x,) = normal(0, (1, 1, 1500, 1))
    tracemalloc.start()
    y = opgold.evaluate("interpolate", x, sizes=[1, 3000], mode=mode, backend="reference")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * 3000 * 4
    np.testing.assert_allclose(y, np.full((1, 1, 1, 3000), x.flat[0] if mode == "nearest" else x.flat[749:751].mean()))


def test_a_kernel_may_still_round_the_long_intermediate():
    """Each row is nearly the opposite of the next, so the roundings of the rows are far larger than the result."""
    (x,) = normal(1, (1, 1, 66, 2), dtype="f2")
    x[:, :, 33] = -x[:, :, 32] * np.float16(1.1)
    rows = opgold.evaluate("interpolate", x, sizes=[66, 200], mode="bilinear", backend="cpu")
    y = rows[:, :, 32:34].astype("f4").mean(2, keepdims=True).astype("f2")
    assert_matches("interpolate", y, x, sizes=[1, 200], mode="bilinear")


def test_a_sample_whose_16_bit_coordinate_may_be_far_off_is_not_judged(tmp_path):
    (profile := tmp_path / "half.yaml").write_text("compute: io")
    (x,) = normal(2, (1, 1, 3000), dtype=ml_dtypes.bfloat16)
    tracemalloc.start()
    expectation = opgold.expect("interpolate", x, sizes=[6000], mode="linear", profile=profile)
    widths = (expectation.hi.astype("f8") - expectation.lo.astype("f8")).ravel()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(widths[:200]).all() and np.isinf(widths[3000:]).all()
    assert peak < 6000 * 4000
