"""Write calls as the entries that `--cases` reads."""

from pathlib import Path
from typing import Any

import numpy as np

from opgold.oracle.atomic import write_whole
from opgold.oracle.cases.data.layouts import CONTIGUOUS, layout_like
from opgold.oracle.cases.listed import load_listed
from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import DType, dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.yamlfile import yaml_text


def _tensor(x: Any, dtype: str) -> Any:
    own = dtype_of(x.dtype).name
    layout = (
        layout_like(x.shape, tuple(n // x.itemsize for n in x.strides)) if isinstance(x, np.ndarray) else CONTIGUOUS
    )
    further = ({"dtype": own} if own != dtype else {}) | ({"layout": layout} if layout != CONTIGUOUS else {})
    return {"shape": list(x.shape), **further} if further else list(x.shape)


def _entry(call: Call) -> dict[str, Any]:
    """Its dtype is that of its first tensor of data."""
    data = [x for name, x in call.tensors() if call.op.params[name].promoted]
    dtype = dtype_of(next((x.dtype for x in (*data, *(x for _, x in call.tensors()))), call.dtype)).name
    shapes, attrs = {}, {}
    for name, value in call.written.items():
        if is_tensor(value):
            shapes[name] = _tensor(value, dtype)
        elif call.op.params[name].type == "tensors":
            shapes[name] = [_tensor(x, dtype) for x in value]
        elif name in call.chosen and value is not None:
            attrs[name] = value.name if isinstance(value, DType) else list(value) if type(value) is tuple else value
    return {"op": call.name, "dtype": dtype, "shapes": shapes} | ({"attrs": attrs} if attrs else {})


class Listed:
    """Distinct calls, without their data."""

    def __init__(self) -> None:
        self._entries: dict[str, dict[str, Any]] = {}
        self._unlisted: dict[str, None] = {}

    def add(self, call: Call) -> None:
        if any(param.type == "index" for param in call.op.params.values()):
            self._unlisted[f"{call.name}: an entry cannot hold an index"] = None
        elif not call.op.view:
            entry = _entry(call)
            self._entries[repr(entry)] = entry

    def save(self, path: Path) -> None:
        """A call that `--cases` would refuse is named in a comment."""
        lines, unlisted = [], dict(self._unlisted)
        for entry in self._entries.values():
            try:
                load_listed([entry])
                lines.append(f"- {yaml_text(entry, one_line=True).strip()}")
            except UsageError as error:
                unlisted[f"{entry['op']}: {str(error).partition('entry 1: ')[2]}"] = None
        if not lines:
            raise UsageError(f"cannot write {path}: no call was judged that a case can describe")
        write_whole(path, "".join(f"{line}\n" for line in (*lines, *(f"# Left out: {why}" for why in unlisted))))
