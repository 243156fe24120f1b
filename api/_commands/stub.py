"""`opgold stub`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from opgold._commands import app
from opgold.oracle.cases.plan.planner import checked_dtypes
from opgold.spec.errors import UsageError
from opgold.spec.gradients.signature import GRADIENTS
from opgold.spec.registry import find_op

_OPENING = '''\
"""An adapter for opgold. Fill it in, then run: opgold check op {names} --backend THIS_FILE.py"""

ARRAYS = "numpy"  # Or "torch", or "torch:cuda".
VALIDATES = False  # True if invalid calls are refused with an exception.
'''
_CLAIM = """\
    # "{name}": {{
    #     "dtypes": {dtypes},
    #     "layouts": ["contiguous"],
    # }},"""


def _function(name: str) -> Iterator[str]:
    op = find_op(name)
    # Backends get the required tensors by position, and the rest by keyword.
    order = sorted(op.params, key=lambda key: not (op.params[key].required and op.params[key].takes_tensors))
    written = [output.into for output in op.outputs.values() if output.into]
    returned = op.returns if op.is_composite else [key for key, output in op.outputs.items() if not output.into]
    order = [key for key in order if not (op.forward and key == GRADIENTS)]
    yield f"def {name.rpartition('.')[2]}({', '.join(order)}):"
    yield from (f"    # {line}" for line in (op.summary, op.formula))
    if name == op.in_place:
        yield f"    # Write the result into {order[0]}."
    else:
        yield from [f"    # Update {', '.join(written)} in place."] * bool(written)
        yield from [f"    # Return {', '.join(returned)}."] * bool(returned)
    if op.forward:
        yield "    # Leave out the gradient of a tensor that is not given, or return None for it."
    if optional := [
        f"{key}={param.default!r}" for key, param in op.params.items() if key in order and not param.required
    ]:
        yield f"    # Remove a parameter that the kernel lacks, and it stays at its default: {', '.join(optional)}."
    yield "    raise NotImplementedError"


@app.command()
def stub(names: Annotated[list[str], typer.Argument(metavar="NAME...")]) -> None:
    """Print a Python backend for some ops, to fill in."""
    names = list(dict.fromkeys(names))
    dialect, *others = {find_op(name).dialect for name in names}
    if others:
        raise UsageError("a backend speaks one dialect, so give ops of only one")
    print(_OPENING.format(names=" ".join(names)) + f'DIALECT = "{dialect}"\n' * bool(dialect))
    print("# Cases are drawn inside what is claimed here. A claim may also give rank, attrs, last_axis and finite.")
    claims = (_CLAIM.format(name=name, dtypes=str(checked_dtypes(name)).replace("'", '"')) for name in names)
    print("SUPPORTS = {", *claims, "}", sep="\n")
    for name in names:
        print("", "", *_function(name), sep="\n")
