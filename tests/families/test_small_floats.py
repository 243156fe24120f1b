"""The floats of up to 8 bits, against ml_dtypes, PyTorch, safetensors and ONNX."""

import json

import numpy as np
import pytest
from ml_dtypes import finfo, iinfo
from onnx import helper
from onnx_nodes import run_node
from seeded import normal

import opgold
from opgold.oracle.programs.tensorfiles import read_tensors, write_tensors
from opgold.spec.dtypes import DTYPES, dtype_of

SMALL = [dtype for dtype in DTYPES.values() if dtype.is_minifloat]
BYTE_SIZED = [dtype for dtype in SMALL if dtype.bits == 8]
BACKENDS = pytest.mark.parametrize("backend", ["reference", pytest.param("cpu", marks=pytest.mark.one_in(8))])
PAIRS, NUMBERS = [[0x21, 0xF7], [0x0C, 0x50]], [[0.5, 1, 6, -6], [-2, 0, 0, 3]]


def every_code(dtype):
    return np.arange(1 << dtype.bits, dtype="u1").view(dtype)


def every_bf16():
    return (np.arange(1 << 16, dtype="u4") << 16).view("f4")


@BACKENDS
@pytest.mark.parametrize("dtype", SMALL, ids=str)
def test_every_code_reads_as_in_ml_dtypes(dtype, backend):
    codes = every_code(dtype)
    np.testing.assert_array_equal(opgold.evaluate("cast", codes, "f32", backend=backend), codes.astype("f4"))


@pytest.mark.parametrize("dtype", SMALL, ids=str)
@np.errstate(all="ignore")
def test_the_conversions_of_ml_dtypes_pass_and_their_neighbours_do_not(dtype):
    x = every_bf16()[np.isfinite(every_bf16())]
    opgold.assert_conforms("cast", x.astype(dtype), x, dtype)
    x = np.float32([1, 2, 4])
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("cast", (x.astype(dtype).view("u1") + 1).view(dtype), x, dtype)


@pytest.mark.parametrize("dtype", BYTE_SIZED, ids=str)
def test_pytorch_tensors_are_taken_and_its_conversions_pass(dtype):
    import torch

    x = torch.from_numpy(every_bf16())
    got = x.to(getattr(torch, dtype.dtype.name))
    opgold.assert_conforms("cast", got, x, got.dtype)
    assert opgold.Tensor.from_dlpack(got).dtype == dtype
    assert torch.from_dlpack(opgold.Tensor(got)).dtype is got.dtype


def test_pytorchs_pairs_of_fp4_are_read_along_the_dense_axis():
    import torch

    pairs = torch.tensor(PAIRS, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    assert opgold.evaluate("cast", pairs, "f32").tolist() == NUMBERS
    assert opgold.evaluate("cast", pairs.T, "f32").T.tolist() == NUMBERS
    assert opgold.Tensor(pairs).shape == (2, 4)
    opgold.assert_conforms("cast", pairs, np.float32(NUMBERS), pairs.dtype)


def test_safetensors_of_pytorch_are_read_and_written(tmp_path):
    import torch
    from safetensors.torch import load_file, save_file

    codes = torch.tensor(PAIRS, dtype=torch.uint8)
    names = [dtype.dtype.name for dtype in BYTE_SIZED] + ["float4_e2m1fn_x2"]
    save_file({name: codes.clone().view(getattr(torch, name)) for name in names}, tmp_path / "theirs.safetensors")
    found = read_tensors(tmp_path / "theirs.safetensors")
    assert {name: dtype_of(x.dtype) for name, x in found.items()} == {name: dtype_of(name) for name in names}
    assert found["float4_e2m1fn_x2"].astype("f4").tolist() == NUMBERS
    write_tensors(tmp_path / "ours.safetensors", found)
    for name, tensor in load_file(tmp_path / "ours.safetensors").items():
        assert (tensor.dtype, tensor.view(torch.uint8).tolist()) == (getattr(torch, name), PAIRS)


def test_safetensors_fp6_is_read_from_the_lowest_bits_up(tmp_path):
    header = json.dumps({"w": {"dtype": "F6_E2M3", "shape": [2, 2], "data_offsets": [0, 3]}}).encode()
    data = (0o01 | 0o10 << 6 | 0o37 << 12 | 0o54 << 18).to_bytes(3, "little")
    (tmp_path / "w.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    assert read_tensors(tmp_path / "w.safetensors")["w"].astype("f4").tolist() == [[0.125, 1], [7.5, -1.5]]


@BACKENDS
@pytest.mark.parametrize("saturate", [True, False])
@pytest.mark.parametrize("dtype", [dtype for dtype in BYTE_SIZED if dtype != "f8e8m0"], ids=str)
@np.errstate(all="ignore")
def test_overflow_is_that_of_onnx(dtype, saturate, backend):
    x, code = every_bf16(), helper.np_dtype_to_tensor_dtype(dtype.dtype)
    wanted = run_node("Cast", [x], runtime=False, opset=24, to=code, saturate=saturate).astype("f4")
    got = opgold.evaluate("cast_minifloat", x, dtype, saturate, backend=backend)
    np.testing.assert_array_equal(got.astype("f4"), wanted)


@BACKENDS
@pytest.mark.parametrize("round_mode", ["up", "down", "nearest"])
def test_exponents_round_as_in_onnx(round_mode, backend):
    x = np.concatenate([np.exp2(10 * normal(0, (200,))[0]), np.float32([1, 1.5, 3, 0.75])])
    code = helper.np_dtype_to_tensor_dtype(DTYPES["f8e8m0"].dtype)
    wanted = run_node("Cast", [x], runtime=False, opset=24, to=code, round_mode=round_mode)
    got = opgold.evaluate("cast_minifloat", x, "e8m0", round_mode=round_mode, backend=backend)
    assert got.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("dtype", [each for each in DTYPES.values() if each.real is each and each != "bool"], ids=str)
def test_a_type_has_the_bits_that_ml_dtypes_counts(dtype):
    assert dtype.bits == (finfo if dtype.inexact else iinfo)(dtype.dtype).bits
