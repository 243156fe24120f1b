"""Which of PyTorch's core ATen ops import. tests/suites and tests/api check what they mean."""

import re
from pathlib import Path

import torch

from opgold.oracle.programs.importers.aten.table import translation_of

PAGE = Path(__file__).parents[4] / "docs/pytorch.md"


def core_forward_ops():
    names = (name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    ops = (
        getattr(getattr(torch.ops.aten, name), own or "default") for name, _, own in (n.partition(".") for n in names)
    )
    return [op for op in ops if torch.Tag.core in op.tags and not re.search(r"backward|\.sym_", str(op))]


def test_the_manual_lists_the_core_ops_that_do_not_import():
    ops = core_forward_ops()
    missing = [op.overloadpacket.__name__ for op in ops if not translation_of(op)]
    (sentence,) = re.findall(r"Of PyTorch's .*?\n\n", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert f"{len(ops)} core ATen ops" in sentence and f"{len(ops) - len(missing)} import" in sentence, (
        len(ops),
        missing,
    )
    assert set(re.findall(r"`(\w+)`", sentence)) == set(missing)
    assert len(missing) < len(ops) / 10
