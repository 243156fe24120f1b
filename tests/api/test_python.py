import ctypes
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch

import opgold

X = np.float32([[1, 2, 3], [0, 0, 0]])


def _loaded_by(code, modules):
    code = f"import sys; {code}; print(*{modules} & set(sys.modules))"
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_importing_loads_neither_numba_nor_a_peer():
    code = "from opgold import assert_conforms, assert_matches, cases, check, watch"
    assert _loaded_by(code, {"numba", "torch", "jax", "onnxruntime", "scipy", "mpmath"}) == []


def test_a_worker_loads_nothing_that_explains_or_reports():
    modules = {"opgold.oracle.failures", "opgold.oracle.reports", "opgold.oracle.programs", "typer"}
    assert _loaded_by("import opgold.oracle.running.worker", modules) == []


@pytest.mark.parametrize("backend", ["reference", "exact", "cpu", "torch"])
def test_evaluate(backend):
    np.testing.assert_allclose(opgold.evaluate("softmax", X, 1, backend=backend)[1], 1 / 3, rtol=1e-6)
    values, indices = opgold.evaluate("topk", X[0], k=1, backend=backend)
    assert (values.tolist(), indices.tolist()) == ([3], [2])


@pytest.mark.parametrize("backend", ["reference", "cpu", "torch"])
def test_an_in_place_op_writes_through_a_view(backend):
    x = X.copy()
    opgold.evaluate("add_", x[:, 1], 10, backend=backend)
    assert x.tolist() == [[1, 12, 3], [0, 10, 0]]


def test_an_expectation_keeps_the_inputs_as_they_were():
    x = X.copy()
    expectation = opgold.expect("exp", x)
    np.exp(x, out=x)
    expectation.assert_conforms(x)
    expectation.assert_conforms(x, profile="relaxed")
    assert (expectation.lo < expectation.value).all()
    assert (expectation.value < expectation.hi).all()
    with pytest.raises(AssertionError, match="FAIL exp f32"):
        expectation.assert_conforms(np.exp(x))


def test_several_outputs_come_as_tuples():
    expectation = opgold.expect("topk", X[0], 2)
    assert [array.tolist() for array in expectation.value] == [[3, 2], [2, 1]]
    assert len(expectation.lo) == len(expectation.hi) == 2


def test_torch_tensors_and_dlpack_objects_go_wherever_arrays_do():
    class Foreign:
        __dlpack__, __dlpack_device__ = X.__dlpack__, X.__dlpack_device__

    x = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    opgold.assert_conforms("softmax", x.softmax(-1), x)
    opgold.assert_conforms("transpose", x.T, x, 0, 1)
    assert opgold.evaluate("sum", Foreign()) == 6


class OnlyDLPack:
    def __init__(self, tensor, device=(1, 0)):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, lambda: device


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_narrow_floats_arrive_through_dlpack_alone(dtype):
    x = torch.tensor([[1.5, -2], [0.25, 3]]).to(dtype).T
    assert opgold.evaluate("cast", OnlyDLPack(x), "f32").tolist() == [[1.5, 0.25], [-2, 3]]
    opgold.assert_conforms("cast", OnlyDLPack(x), x.float(), str(dtype).removeprefix("torch."))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_a_dlpack_tensor_on_another_device_is_copied_or_refused():
    assert opgold.evaluate("sum", OnlyDLPack(torch.ones(3), (10, 0))) == 3
    older = OnlyDLPack(torch.ones(3), (10, 0))
    older.__dlpack__ = lambda: None
    with pytest.raises(opgold.OpError, match="offers no copy on the host"):
        opgold.evaluate("sum", older)
    with pytest.raises(opgold.OpError, match="cannot be read as a tensor"):
        opgold.evaluate("sum", OnlyDLPack(torch.empty(3, dtype=torch.complex32)))


@pytest.mark.parametrize(("copy", "flags"), [(None, 0), (False, 0), (True, 2)])
def test_a_dlpack_copy_says_that_it_is_one(copy, flags):
    capsule = opgold.Tensor(X.copy()).__dlpack__(max_version=(1, 0), copy=copy)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    assert struct.unpack("IIPPQ", ctypes.string_at(address, 32))[-1] == flags


def test_check_in_workers_and_in_this_process_agree():
    named = opgold.check("numpy", ops=["exp"], dtypes=["f32"], depth="quick")
    given = opgold.check({"exp": np.exp}, dtypes=[np.float32], depth="quick")
    assert named.ok
    assert named.summary == given.summary
