import numpy as np
import pytest
import torch

import opgold

CLAIM = {"rank": [2], "attrs": {"dim": [-1]}, "last_axis": {"max": 9}, "layouts": ["strided"]}


@pytest.mark.parametrize("case", opgold.cases("softmax", ["bf16"], supports=CLAIM, arrays="torch", depth="quick")[:12])
def test_a_kernel_on_torch_tensors(case, request):
    assert case.id in request.node.name
    assert case.args[0].dtype == torch.bfloat16
    case.assert_conforms(torch.softmax(*case.args, **case.kwargs).requires_grad_())


@pytest.mark.parametrize("op", ["gather", "rms_norm", "add_", "arange", "chunk", "burn.int_scatter"])
def test_the_arguments_suit_evaluate(op):
    for case in opgold.cases(op, "i64" if "int" in op else "f32", depth="quick")[::7]:
        case.assert_conforms(opgold.evaluate(op, *case.args, **case.kwargs))


def test_a_failure_names_its_case_and_the_inputs_are_made_anew():
    case = opgold.cases("neg", "f32", depth="quick")[0]
    (x,) = case.args
    with pytest.raises(opgold.ConformanceError, match=f"(?s)changed its input x.*{case.id}"):
        case.assert_conforms(np.negative(x, out=x))
    case.assert_conforms(-case.args[0])


@pytest.mark.parametrize("names", [["softmax", "add_", "gather", "ssd_update"], ["burn.int_scatter"]])
def test_a_stub_is_a_backend_that_supports_nothing_yet(cli, write, names):
    write("mine.py", cli("stub", *names).stdout)
    run = cli("check", "op", *names, "--backend", "mine.py", "--depth", "quick", "--dtype", "f32", "--dtype", "i64")
    assert run.returncode == 3 and "raised NotImplementedError" in run.stdout and "no function" not in run.stdout
