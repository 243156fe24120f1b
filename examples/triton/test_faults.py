"""What opgold says of a planted fault, and of Triton's interpreter."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import kernels
import pytest
import torch

import opgold

ROOT = Path(__file__).parents[2]


def test_the_tail_mask_fault_is_caught_and_shrunk_as_the_docs_show():
    section = (ROOT / "docs/for-kernel-authors.md").read_text(encoding="utf-8").partition("## Triton")[2]
    command = [sys.executable, "-m", *shlex.split(re.search(r"opgold check .*", section)[0])]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 1 and "smallest   x: f32[1, 3]" in run.stdout
    assert re.search(r"  pattern .*", section)[0] in run.stdout


@pytest.mark.skipif(kernels.ON_GPU, reason="it is about the interpreter")
def test_the_interpreter_truncates_to_bf16_and_only_the_relaxed_profile_allows_it():
    x = torch.linspace(-2, 2, 64).bfloat16()[None]
    got, wide = kernels.softmax(x, -1), kernels.softmax(x.float(), -1)
    assert torch.equal(got.view(torch.int16).int(), wide.view(torch.int32) >> 16)
    with pytest.raises(opgold.ConformanceError, match="the relaxed profile would accept it"):
        opgold.assert_conforms("softmax", got, x)
    opgold.assert_conforms("softmax", wide.bfloat16(), x)
