"""Follow each guide as its reader would. Triton's part is run by `make triton`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import opgold
from onnx_models import encoder

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w*)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("guide", ["for-kernel-authors", "for-runtimes", "for-graders", "tutorial"])
def test_a_guides_commands_end_as_it_says(guide, tmp_path, write):
    write("backend", f'#!/bin/sh\nexec "{sys.executable}" "{ROOT / "tests/oracle/goldens/server.py"}"\n').chmod(0o755)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    page = (ROOT / f"docs/{guide}.md").read_text(encoding="utf-8").partition("## Triton")[0]
    encoder().save(tmp_path / "model.onnx")
    printed = []
    for name, language, text in BLOCK.findall(page):
        if language == "text":
            assert [line for line in text.splitlines() if line.strip() != "..." and line not in printed] == []
        elif language != "sh":
            write(name, text)
        for command in text.replace("\\\n", "").splitlines() if language == "sh" else ():
            run = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
            stated = re.search(r"# exits with (\d)", command)
            assert run.returncode == (int(stated[1]) if stated else 0), f"{command}\n{run.stdout}{run.stderr}"
            printed += run.stdout.splitlines()
    assert printed


def test_the_references_claim_and_cases_can_be_used(write):
    blocks = BLOCK.findall((ROOT / "docs/backends.md").read_text(encoding="utf-8"))
    names = {}
    exec(next(text for _, _, text in blocks if text.startswith("SUPPORTS")), names)
    assert opgold.cases("softmax", "f16", supports=names["SUPPORTS"], depth="quick")
    listed = write("cases.yaml", next(text for _, _, text in blocks if text.startswith("- {op:")))
    assert {case.dtype for case in opgold.cases("rms_norm", cases=listed, depth="quick")} == {"f16", "bf16"}
