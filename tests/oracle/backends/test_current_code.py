"""The code that is judged is the code on disk now."""

import os
import py_compile
import shlex
import sys

import numpy as np
import pytest

import opgold

RIGHT, WRONG = "def neg(x): return -x\n", "def neg(x): return +x\n"
# The file that holds the kernel, and the other files of the backend.
LAYOUTS = {
    "the backend": ("kernels.py", {}),
    "a module beside it": ("signs.py", {"kernels.py": "from signs import neg"}),
    "a package beside it": ("signing/inner.py", {"kernels.py": "from signing.inner import neg"}),
    "a late import": ("late_signs.py", {"kernels.py": "def neg(x):\n import late_signs\n return late_signs.neg(x)"}),
}


@pytest.fixture(params=LAYOUTS)
def kernel(request, tmp_path, monkeypatch):
    """A right kernel, with its bytecode."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    name, others = LAYOUTS[request.param]
    for each, text in {name: RIGHT, **others}.items():
        (tmp_path / each).parent.mkdir(exist_ok=True)
        (tmp_path / each).write_text(text)
    py_compile.compile(tmp_path / name, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    return tmp_path / name


def edit_within_the_second(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def conforms(backend):
    return opgold.check(backend, ["neg"], ["f32"], cases=[{"op": "neg", "shapes": [[5]]}], depth="quick").ok


def test_a_worker_ignores_old_bytecode(kernel, tmp_path):
    edit_within_the_second(kernel, WRONG)
    assert not conforms(tmp_path / "kernels.py")
    edit_within_the_second(kernel, RIGHT)
    assert conforms(tmp_path / "kernels.py")


def test_so_does_a_backend_that_is_named_as_a_module(cli, write):
    path = write("kernels.py", RIGHT)
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    edit_within_the_second(path, WRONG)
    assert cli("check", "op", "neg", "--dtype", "f32", "--depth", "quick", "--backend", "kernels").returncode == 1


def test_this_process_sees_an_edit_between_two_calls(kernel, tmp_path):
    x, backend = np.ones(1), tmp_path / "kernels.py"
    assert opgold.evaluate("neg", x, backend=backend) == -1
    edit_within_the_second(kernel, WRONG)
    assert opgold.evaluate("neg", x, backend=backend) == 1


def test_two_backends_each_get_the_module_beside_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name, text in (("right", RIGHT), ("wrong", WRONG)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "twin.py").write_text(text)
        (tmp_path / name / "kernels.py").write_text("from twin import neg")
    backends = [tmp_path / name / "kernels.py" for name in ("right", "wrong", "right")]
    assert [opgold.evaluate("neg", np.ones(1), backend=backend) for backend in backends] == [-1, 1, -1]


def test_a_command_leaves_no_bytecode_for_the_next_run(write, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    words = write("words.py", "WHY = 'old'")
    program = write("main.py", "import json, words\ninput()\nprint(json.dumps({'unsupported': words.WHY}), flush=True)")
    backend = "exec:" + shlex.join([sys.executable, "-S", str(program)])
    for why in ("old", "new"):
        edit_within_the_second(words, f"WHY = {why!r}")
        with pytest.raises(NotImplementedError, match=why):
            opgold.evaluate("zeros", [1], backend=backend)
